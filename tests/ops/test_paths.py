"""The other ways to multiply: torch's CSR products, and bfloat16."""

import pytest
import torch
from torch import nn

from good_backbones import Graph, ops
from good_backbones.ops.precision import precision, reaching_linear_layers
from support.graphs import awkward_graph, dense_normalized, flat_weights, trained


@pytest.mark.parametrize("heads", [1, 3])
def test_csr_products_match_the_dense_formula(heads):
    structure = awkward_graph().neighbourhoods  # its rows are unsorted, and repeat entries
    values = torch.rand(structure.num_entries, heads, dtype=torch.float64, requires_grad=True)
    x = torch.rand(12, 2 * heads, dtype=torch.float64, requires_grad=True)
    matrix = ops.SparseMatrix(structure, values)
    expected = torch.einsum("ijh,jhf->ihf", matrix.to_dense(), x.view(12, heads, 2)).flatten(1)
    with ops.portable(), ops.sparse_path("csr"), torch.profiler.profile() as profile:
        results = [(out, *torch.autograd.grad(out.square().sum(), (values, x))) for out in (matrix @ x, expected)]
    torch.testing.assert_close(*results)
    used = {event.name for event in profile.events()}
    assert "aten::sparse_sampled_addmm" in used and "aten::embedding_bag" not in used


@pytest.mark.parametrize("weighted", [False, True])
def test_both_paths_normalise_alike(weighted):
    graph = awkward_graph(weighted=weighted)
    twice = graph.keep_edges(torch.tensor([*range(graph.num_edges), -1]))  # a repeated self-loop counts once
    with ops.portable():
        portable = Graph(twice.x, twice.edge_index, twice.edge_weight).normalized_adjacency
    assert portable.structure.col.equal(twice.normalized_adjacency.structure.col)
    torch.testing.assert_close(portable.values, twice.normalized_adjacency.values)
    torch.testing.assert_close(portable.to_dense(), dense_normalized(graph))


@pytest.mark.parametrize("plain", [False, True], ids=["ours", "torch's linear"])
def test_bf16_rounds_the_factors_and_gives_float32(plain):
    x, weight = torch.randn(2100, 128, requires_grad=True), torch.randn(128, 96, requires_grad=True)
    with precision("bf16"):
        with reaching_linear_layers():
            out = nn.functional.linear(x, weight.T, None) if plain else ops.dense_product(x, weight)
        found = out, *torch.autograd.grad(out.square().sum(), (x, weight))
    exact = x @ weight, *torch.autograd.grad((x @ weight).square().sum(), (x, weight))
    for one, expected in zip(found, exact, strict=True):
        assert one.dtype == torch.float32 and 1e-4 < (one - expected).norm() / expected.norm() < 1e-2


def test_bf16_changes_training_a_little_and_ends_with_the_epoch():
    exact, reduced = (trained(precision=name) for name in ("float32", "bf16"))
    assert not flat_weights(exact).equal(flat_weights(reduced))
    assert reduced.history[-1]["losses"] == pytest.approx(exact.history[-1]["losses"], rel=0.02)
    x = torch.randn(40, 8)
    assert ops.dense_product(x, x.T).equal(x @ x.T)
