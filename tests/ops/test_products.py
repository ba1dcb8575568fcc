import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import gradcheck
from torch.testing import assert_close

from good_backbones import ops
from good_backbones.ops import Features, SparseMatrix, Structure
from good_backbones.ops.features import keeping_products


def random_matrix(rows, cols, entries, heads=None, dtype=torch.float64):
    row, col = torch.randint(rows, (entries,)), torch.randint(cols, (entries,))
    values = torch.randn(entries, *[heads] * bool(heads), dtype=dtype)
    return SparseMatrix.from_entries(row, col, values, (rows, cols)), (row, col, values)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 60), st.integers(1, 3), st.integers(1, 20), st.booleans())
def test_sparse_product_matches_a_loop_over_the_entries(rows, cols, entries, heads, width, portable):
    torch.manual_seed(entries)
    x = torch.randn(cols, heads, width, dtype=torch.float64)
    with ops.portable() if portable else torch.enable_grad():
        matrix, given_entries = random_matrix(rows, cols, entries, heads)
        product = matrix @ x.flatten(1)
    expected = torch.zeros(rows, heads, width, dtype=torch.float64)
    for row, col, values in zip(*given_entries, strict=True):
        expected[row] += values[:, None] * x[col]
    assert_close(product, expected.flatten(1))


@pytest.mark.parametrize("heads", [None, 1, 3])
def test_sparse_product_gradients(both_paths, heads):
    torch.manual_seed(0)
    matrix, _ = random_matrix(7, 5, 30, heads)
    x = torch.randn(5, 6, dtype=torch.float64, requires_grad=True)
    assert gradcheck(lambda values, x: matrix.with_values(values) @ x, (matrix.values.requires_grad_(), x))


def test_products_large_enough_to_be_blocked_match_scipy():
    torch.manual_seed(0)
    matrix, (row, col, values) = random_matrix(20_000, 50, 60_000, dtype=torch.float32)
    reference = sp.csr_matrix((values.double().numpy(), (row.numpy(), col.numpy())), shape=matrix.shape)
    weight, grad = torch.randn(50, 220, requires_grad=True), torch.randn(20_000, 220)
    for features in (Features(matrix), Features(matrix.to_dense())):
        product = features @ weight
        (got,) = torch.autograd.grad(product, weight, grad)
        np.testing.assert_allclose(product.detach(), reference @ weight.detach().numpy(), atol=1e-4)
        np.testing.assert_allclose(got, reference.T @ grad.numpy(), atol=2e-3)


@pytest.mark.parametrize(("before", "after"), [(3, 7), (7, 3)])
def test_dense_product(before, after):
    x, weight = (
        torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((9, before), (before, after))
    )
    assert_close(ops.dense_product(x, weight), x @ weight)
    assert gradcheck(ops.dense_product, (x, weight))


def test_shapes_that_do_not_fit_never_reach_a_kernel():
    matrix, _ = random_matrix(4, 5, 9, heads=2)
    with pytest.raises(ValueError, match="cannot multiply"):
        matrix @ torch.ones(4, 2, dtype=torch.float64)
    with pytest.raises(ValueError, match="expected 9 values"):
        matrix.with_values(matrix.values[:3]) @ torch.ones(5, 2, dtype=torch.float64)
    with pytest.raises(IndexError, match="outside"):
        Structure.from_entries(torch.tensor([0]), torch.tensor([5]), (4, 5))


def test_a_bag_of_words_is_sparse_however_it_is_stored():
    words = sp.random(30, 100, density=0.05, format="csr", dtype=np.float32, random_state=0)
    for stored in (words, words.toarray()):
        features = Features.from_array(stored)
        assert features.is_sparse
        np.testing.assert_array_equal(features.dense, words.toarray())
    assert not Features.from_array(sp.csr_matrix(np.ones((3, 3)))).is_sparse


@pytest.mark.parametrize("change", ["nothing", "weight", "product"])
def test_the_evaluations_product_is_reused_only_while_it_is_right(change):
    features, weight = Features(torch.randn(6, 4)), torch.nn.Parameter(torch.randn(4, 3))
    with torch.no_grad(), keeping_products():
        evaluated = features @ weight
    if change == "weight":
        weight.data.add_(1)  # as a fused optimiser may: without counting a version
    if change == "product":
        evaluated.zero_()
    product = features @ weight
    assert (product.data_ptr() == evaluated.data_ptr()) == (change == "nothing")
    assert_close(product, features.dense @ weight)
    assert_close(torch.autograd.grad(product.sum(), weight)[0], features.dense.T @ torch.ones(6, 3))


@pytest.mark.parametrize("widths", [(96, 128), (300, 40)])
def test_wide_dense_products_in_blocks(widths):
    x, weight = (torch.randn(*shape, requires_grad=True) for shape in ((2100, widths[0]), widths))
    pull = torch.randn(widths[1], 2100).T
    ours, exact = ops.dense_product(x, weight), x.double() @ weight.double()
    torch.testing.assert_close(ours, exact.float(), atol=1e-3, rtol=1e-4)
    gradients = [torch.autograd.grad((one * pull).sum(), (x, weight)) for one in (ours, exact)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)
