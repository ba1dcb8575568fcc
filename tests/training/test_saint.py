import pytest
import torch

from good_backbones import Batch, Graph, Task, ops
from good_backbones.ops import backend
from good_backbones_plugins.samplers.saint import SaintSampler
from support.graphs import awkward_graph, trainer_for


@pytest.mark.parametrize("steps", [1, 10])
def test_the_weighted_loss_averages_to_the_training_share_of_the_mean(steps):
    whole = trainer_for().batch
    # Losses that grow with the degree, as the chance of being sampled does.
    losses = torch.bincount(whole.graph.edge_index[0], minlength=300)[whole.nodes]
    whole = Batch(whole.graph, whole.task, whole.nodes, losses, whole.env)
    sampler = SaintSampler(whole.graph, roots=30, walk_length=2, coverage=400)
    batches = [batch for seed in range(1, 1 + 500 // steps) for batch in sampler.batches(whole, steps, seed)]
    expected = len(whole.nodes) / 300 * losses.float().mean().item()
    assert torch.stack([b.weighted(b.y).mean() for b in batches]).mean().item() == pytest.approx(expected, rel=0.02)
    assert torch.stack([b.y.float().mean() for b in batches]).mean() > 1.1 * losses.float().mean()


def test_a_sample_is_the_subgraph_that_its_nodes_induce():
    graph = awkward_graph(nodes=40, weighted=True, sparse=True)
    sampler = SaintSampler(graph, roots=4, walk_length=2, coverage=5)
    nodes, edge_index, edges = sampler.sample(torch.Generator().manual_seed(1))
    assert nodes[edge_index].equal(graph.edge_index[:, edges])
    assert sorted(edges.tolist()) == torch.isin(graph.edge_index, nodes).all(dim=0).nonzero()[:, 0].tolist() != []
    everyone = torch.arange(40)
    (batch,) = sampler.batches(Batch(graph, Task(40), everyone, everyone, everyone % 2), 1, seed=1)
    assert batch.y.equal(nodes) and batch.graph.x.equal(graph.x[nodes])


def test_walks_follow_out_edges_and_stop_at_dead_ends():
    path = Graph(torch.ones(50, 1), torch.stack([torch.arange(49), torch.arange(1, 50)]))
    sampler, generator = SaintSampler(path, roots=1, walk_length=3, coverage=1), torch.Generator().manual_seed(0)
    walks = [sampler.sample(generator).nodes.tolist() for _ in range(200)]
    assert all(walk == list(range(walk[0], min(walk[0] + 4, 50))) for walk in walks) and [49] in walks


def test_the_weights_are_those_of_pygs_sampler():
    pytest.importorskip("torch_sparse", reason="PyG's sampler needs torch_sparse")
    from torch_geometric.data import Data
    from torch_geometric.loader import GraphSAINTRandomWalkSampler

    graph = trainer_for().batch.graph
    data = Data(edge_index=graph.edge_index, num_nodes=300)
    theirs = GraphSAINTRandomWalkSampler(
        data, batch_size=60, walk_length=2, num_steps=5, sample_coverage=2000, log=False
    )
    ours = SaintSampler(graph, roots=60, walk_length=2, coverage=2000)
    assert (ours.node_weight / theirs.node_norm - 1).abs().mean() < 0.04
    assert (ours.edge_weight / theirs.edge_norm - 1).abs().mean() < 0.04


def test_the_weights_count_what_the_samples_hold_on_both_paths(monkeypatch):
    monkeypatch.setattr(backend, "_VECTOR_WORK", 1)
    graph = Graph(torch.zeros(12, 1), awkward_graph().edge_index)
    sampler, generator = SaintSampler(graph, 5, 2, 20), torch.Generator().manual_seed(0)
    nodes, edges = torch.zeros(graph.num_nodes), torch.zeros(graph.num_edges)
    while nodes.sum() < 20 * graph.num_nodes:
        sample = sampler.sample(generator)
        nodes[sample.nodes] += 1
        edges[sample.edges] += 1
    seen = edges > 0
    with ops.portable():
        portable = SaintSampler(graph, 5, 2, 20)
    for one in (sampler, portable):
        assert one.edge_weight[seen].equal((nodes[graph.edge_index[0]] / edges)[seen])
