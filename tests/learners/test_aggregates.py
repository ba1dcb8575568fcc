import numpy as np
import pandas as pd
import pytest
import torch

from good_backbones import Graph
from good_backbones.api import mapped
from good_backbones.ops.streamed import StreamedFeatures
from good_backbones_plugins.backbones.aggregates import aggregates
from support.graphs import awkward_graph, dense_adjacency

COLUMNS = [0, 2, 3]


def by_dense_formula(graph):
    weights, counts = dense_adjacency(graph).numpy(), dense_adjacency(graph, weighted=False).numpy()
    inputs = []
    for own in [*graph.x.numpy().T[COLUMNS], counts.sum(axis=1)]:
        around = np.ma.masked_array(np.tile(own, (len(own), 1)), counts == 0)
        mean = np.ma.divide(weights @ own, weights.sum(axis=1))
        inputs += [own, *(one.filled(np.nan) for one in (mean, around.min(axis=1), around.max(axis=1)))]
    return np.column_stack(inputs)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("values_per_block", [7, 2**20])
def test_against_a_dense_formula(sparse, weighted, values_per_block, monkeypatch):
    monkeypatch.setattr(mapped, "VALUES_PER_BLOCK", values_per_block)
    graph = awkward_graph(weighted=weighted, sparse=sparse)
    expected = by_dense_formula(graph)
    assert np.isnan(expected[-1, 1:4]).all()
    np.testing.assert_allclose(aggregates(graph, COLUMNS), expected, rtol=1e-6)
    table = pd.DataFrame(expected.astype(np.float32))
    np.testing.assert_allclose(aggregates(graph, COLUMNS, ranks=True), (table.rank() - 0.5) / table.count(), rtol=1e-6)


def test_edge_features_against_a_group_by():
    plain = awkward_graph(weighted=True)
    attr = torch.randn(plain.num_edges, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    graph = Graph(plain.x, plain.edge_index, plain.edge_weight, attr)
    edges = pd.DataFrame(attr.numpy()).assign(weight=graph.edge_weight.numpy())
    expected = np.tile([0, np.nan, np.nan, np.nan], (graph.num_nodes, 2))
    for node, own in edges.groupby(graph.edge_index[1].numpy()):
        rows = [[own[k].sum(), np.average(own[k], weights=own["weight"]), own[k].min(), own[k].max()] for k in (0, 1)]
        expected[node] = np.ravel(rows)
    inputs = aggregates(graph, COLUMNS, edge_features=True)
    np.testing.assert_allclose(inputs, np.hstack([by_dense_formula(graph), expected]), rtol=1e-6)


def test_an_edge_of_weight_0_is_no_edge():
    graph = awkward_graph()
    kept = torch.arange(graph.num_edges) % 3 > 0
    zeroed = graph.with_edges(graph.edge_index, kept.double())
    np.testing.assert_array_equal(aggregates(zeroed, COLUMNS), aggregates(graph.keep_edges(kept), COLUMNS))


def test_a_graph_without_edges():
    inputs = aggregates(Graph(torch.tensor([[3.0], [1.0]]), torch.zeros(2, 0, dtype=torch.long)), [0], ranks=True)
    np.testing.assert_array_equal(inputs, [[own, *[np.nan] * 3, 0.5, *[np.nan] * 3] for own in (0.75, 0.25)])


def test_large_inputs_stay_on_disk_and_are_made_once(monkeypatch):
    monkeypatch.setattr(mapped, "ALWAYS_MAPPED", 100)
    plain = awkward_graph()
    graph = Graph(StreamedFeatures.mapped(plain.x.numpy()), plain.edge_index)
    inputs = aggregates(graph, COLUMNS)
    assert not inputs.flags.writeable and inputs is aggregates(graph, COLUMNS)
    np.testing.assert_allclose(inputs, by_dense_formula(plain), rtol=1e-6)
