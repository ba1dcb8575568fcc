"""What is derived from a tensor follows it when it is updated in place."""

import pytest
import torch
from torch.testing import assert_close

from good_backbones import Graph
from good_backbones.nn import GCNLayer
from good_backbones.ops import Features, SparseMatrix, Structure
from good_backbones.ops.features import keeping_products
from support.graphs import awkward_graph, dense_normalized


def sparse(shape, entries, trained):
    torch.manual_seed(0)
    structure, _ = Structure.from_entries(*(torch.randint(side, (entries,)) for side in shape), shape)
    return SparseMatrix(structure, torch.randn(entries, dtype=torch.float64, requires_grad=trained))


def update(values):
    """`.data` counts no version, as in hand-written optimisers."""
    (values.data if values.requires_grad else values).mul_(torch.rand_like(values) + 0.5)


@pytest.mark.parametrize("trained", [True, False])
@pytest.mark.parametrize(("shape", "entries"), [((7, 7), 30), ((17_000, 5), 2000)], ids=["whole", "in blocks"])
def test_the_gradient_of_a_product(both_paths, shape, entries, trained):
    matrix = sparse(shape, entries, trained)
    for _ in range(2):
        x, grad = torch.randn(shape[1], 3).double().requires_grad_(), torch.randn(shape[0], 3).double()
        (matrix @ x).backward(grad)
        assert_close(x.grad, matrix.to_dense().T @ grad)
        update(matrix.values)


@pytest.mark.parametrize("trained", [True, False])
def test_features(trained):
    features, weight = Features(matrix := sparse((7, 5), 20, trained)), torch.randn(5, 2).double()
    for _ in range(2):
        assert_close(features.dense, matrix.to_dense())
        assert_close(features @ weight, matrix.to_dense() @ weight)
        with torch.no_grad(), keeping_products():
            features @ weight
        update(matrix.values)


@pytest.mark.parametrize("trained", [True, False])
def test_a_graphs_weights(trained):
    made = awkward_graph(weighted=True)
    graph = Graph(made.x, made.edge_index, made.edge_weight.clone().requires_grad_(trained))
    layer = GCNLayer(graph.x.shape[1], 32).double()
    for _ in range(2):
        with torch.no_grad():
            assert_close(layer(graph.features, graph), dense_normalized(graph) @ graph.x @ layer.linear.weight)
        assert graph.normalized_adjacency.values.requires_grad == trained
        update(graph.edge_weight)
