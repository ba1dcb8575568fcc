"""Edge features through every edit, and in the equations that use them."""

import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn
from torch.testing import assert_close
from torch_geometric.utils import scatter

from good_backbones import Graph, UsageError, ops
from good_backbones.nn import GATLayer, NoNorm, SAGELayer
from good_backbones.nn.adapter import PlainModule
from good_backbones.nn.model import Model
from good_backbones_plugins.algorithms.graph_editors import flip_edges
from good_backbones_plugins.algorithms.two_branch import TwoBranch, check_two_branch
from good_backbones_plugins.backbones.coupled import gat, graph_sage
from good_backbones_plugins.backbones.dgat import DGAT
from good_backbones_plugins.regularizers.drop_edge import DropEdge
from good_backbones_plugins.samplers.saint import Saint
from support.graphs import awkward_graph, dense_normalized, full_batch, randomise


def featured(nodes=12, weighted=True):
    made = awkward_graph(nodes, weighted=weighted)
    attr = torch.randn(made.num_edges, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
    return Graph(made.x, made.edge_index, made.edge_weight, attr)


def self_naming():
    """A node's feature is its number, and an edge's are the numbers of its ends. They count from 1."""
    edges, x = awkward_graph(30).edge_index.unique(dim=1), torch.arange(1.0, 31).unsqueeze(1)
    return Graph(x, edges, torch.linspace(0.5, 2, edges.shape[1]), edges.T + 1.0)


EDITS = {
    "keep_edges": lambda graph: graph.keep_edges(torch.randperm(graph.num_edges)[:40]),
    "with_edges": lambda graph: graph.with_edges(graph.edge_index[:, torch.randperm(graph.num_edges)[:40]]),
    "with_features": lambda graph: graph.with_features(graph.x.clone()),
    "subgraph": lambda graph: graph.subgraph(torch.randperm(30)[:20]),
    "to": lambda graph: graph.to(torch.device("cpu")),
    "excerpt": lambda graph: graph.excerpt,
    "around": lambda graph: graph.around(torch.tensor([7, 3, 20]), [2, 2], keep_degrees=False),
    "DropEdge": lambda graph: DropEdge(0.5).edit(graph),
    "saint": lambda graph: next(iter(Saint(8, 1, 2, 2).batches(full_batch(graph), 0))).graph,
}


@pytest.mark.parametrize("edit", EDITS)
def test_features_stay_with_their_edges(monkeypatch, edit):
    monkeypatch.setenv("GOODB_MEMORY_GB", "1e-5")
    torch.manual_seed(0)
    edited = EDITS[edit](self_naming())
    assert edited.num_edges > 5
    assert edited.edge_attr.equal(edited.x[edited.edge_index, 0].T)


@pytest.mark.parametrize("edit", [flip_edges, Graph.with_edges])
def test_invented_edges_have_zeros(edit):
    graph = self_naming()
    edited = edit(graph, torch.cat([graph.edge_index[:, :3], torch.tensor([[29, 29], [0, 1]])], dim=1))
    is_new = edited.edge_index[0] == 29
    assert is_new.sum() == 2
    assert edited.edge_attr.equal((edited.edge_index.T + 1.0) * ~is_new[:, None])


def test_what_would_misalign_them_is_refused():
    graph = featured()
    with pytest.raises(UsageError, match="cannot tell whose features"):
        graph.with_edges(graph.edge_index.flip(1))
    with pytest.raises(UsageError, match="expected"):
        graph.with_edges(graph.edge_index[:, 1:], edge_attr=graph.edge_attr)


def mean_of_edges(graph):
    weight, target = graph.edge_weight[:, None], graph.edge_index[1]
    totals = [scatter(one, target, dim_size=graph.num_nodes) for one in (weight * graph.edge_attr, weight)]
    return totals[0] / totals[1].clamp_min(1e-30)


def test_a_sampled_neighbourhood_has_each_nodes_mean():
    made = self_naming()
    piece = made.around(torch.tensor([7, 3]), [-1])
    assert_close(piece.mean_edge_attr, mean_of_edges(made)[piece.x[:, 0].long() - 1])
    drawn = made.around(torch.tensor([7, 3, 20]), [1, 2], seed=4)
    between = drawn.edge_index[0] != drawn.edge_index[1]
    assert drawn.edge_attr[between].equal(drawn.x[drawn.edge_index[:, between], 0].T)


def looped(graph):
    """Each node has one self-loop, with zeros unless it is the node's own."""
    lacking = torch.tensor([node for node in range(graph.num_nodes) if node not in (0, 3)])
    zeros = graph.edge_attr.new_zeros(len(lacking), 3)
    return torch.cat([graph.edge_index, lacking.expand(2, -1)], dim=1), torch.cat([graph.edge_attr, zeros])


def gat_conv(attention, x, graph):
    """The output, the edges, their attention and their W_e e."""
    _, heads, width = attention.vectors.shape
    conv = pyg.GATConv(x.shape[1], width, heads, bias=False, edge_dim=3, add_self_loops=False).double()
    (getattr(conv, "lin", None) or conv.lin_src).weight.data = attention.linear.weight.T
    conv.att_src.data, conv.att_dst.data = attention.vectors[:, None]
    conv.lin_edge.weight.data, conv.att_edge.data = attention.edge_linear.weight.T, attention.edge_vectors[None]
    edges, attr = looped(graph)
    out, (_, alpha) = conv(x, edges, attr, return_attention_weights=True)
    return out, edges, alpha, conv.lin_edge(attr).view(-1, heads, width)


def test_gat_is_pygs_with_the_edges_in_its_messages(both_paths):
    graph, layer = featured(), randomise(GATLayer(5, 8, heads=2, edge_dim=3))
    out, edges, alpha, of_edges = gat_conv(layer.attention, graph.x, graph)
    assert_close(layer(graph.x, graph), out + scatter(alpha[:, :, None] * of_edges, edges[1]).flatten(1))


def test_sage_takes_the_mean_of_nodes_and_edges(both_paths):
    graph, layer = featured(), randomise(SAGELayer(5, 4, edge_dim=3))
    messages = graph.x[graph.edge_index[0]] @ layer.neighbours.weight + graph.edge_attr @ layer.edges.weight
    expected = mean_of_edges(graph.with_edges(graph.edge_index, graph.edge_weight, edge_attr=messages))
    assert_close(layer(graph.x, graph), graph.x @ layer.root.weight + expected)


def test_dgat(both_paths):
    graph, model = featured(), randomise(DGAT(5, 2, 8, 1, norm=NoNorm, beta=0.3, gamma=0.4, edge_dim=3)).eval()
    z = (graph.x @ model.first.weight + mean_of_edges(graph) @ model.edges.weight + model.finish.bias).relu()
    _, (source, target), alpha, _ = gat_conv(model.attention, z, graph)
    p = torch.zeros(12, 12).double().index_put((target, source), alpha.mean(dim=1), accumulate=True)
    h = z @ model.second.weight + model.second.bias
    assert_close(model(graph)[0], 0.7 * (0.6 * p + 0.4 * dense_normalized(graph)) @ h + 0.3 * h)


@pytest.mark.parametrize("factory", [DGAT, gat, graph_sage, lambda *a, **k: gat(*a, **k, message_dropout=0.1)])
def test_in_pieces_under_mixup_and_without_edges(factory):
    graph, model = featured(40), Model(randomise(factory(5, 2, 8, edge_dim=3)))
    expected = model.eval()(graph).logits.detach()
    with ops.in_pieces(7):
        assert_close(model.evaluate_logits(graph), expected)
    check_two_branch(model, graph, torch.arange(0, 40, 3))
    model.train()(graph, TwoBranch(torch.arange(5), torch.arange(5, 10), 0.3)).logits.square().sum().backward()
    assert all(one.grad.any() for name, one in model.named_parameters() if "edge" in name)
    assert_close(model.evaluate(graph.keep_edges(torch.arange(0))).logits[-1], model.evaluate(graph).logits[-1])
    with pytest.raises(UsageError, match="takes 3 edge features, and this graph has none"):
        model.evaluate(Graph(graph.x, graph.edge_index))


class Optional(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = pyg.TransformerConv(5, 2, edge_dim=3).double()

    def forward(self, x, edge_index, edge_weight=None, edge_attr=None):
        return self.conv(x, edge_index, edge_attr)


class Required(Optional):
    def forward(self, x, edge_index, edge_attr):
        return self.conv(x, edge_index, edge_attr)


class OfData(Optional):
    def forward(self, data):
        return self.conv(data.x, data.edge_index, data.edge_attr)


class PassesUp(Optional):
    def forward(self, *inputs):
        return super().forward(*inputs)


@pytest.mark.parametrize("kind", [Optional, Required, OfData, PassesUp])
def test_a_plain_module_gets_them_also_in_pieces(monkeypatch, kind):
    graph, module = featured(200, weighted=False), kind()
    expected = module.conv(graph.x, graph.edge_index, graph.edge_attr).detach()
    model = Model(PlainModule(module, graph))
    assert_close(model.evaluate(graph).logits, expected)
    monkeypatch.setenv("GOODB_MEMORY_GB", "4e-5")
    assert_close(model.evaluate_logits(graph), expected)
