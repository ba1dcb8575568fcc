import copy
import os
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.autograd import gradcheck
from torch.testing import assert_close
from torch_geometric.utils import softmax

from good_backbones import ops
from support.graphs import awkward_graph, randomise


def scores(heads=2, scale=1.0):
    torch.manual_seed(0)
    return [(scale * torch.randn(12, heads, dtype=torch.float64)).requires_grad_() for _ in range(2)]


@pytest.mark.parametrize("scale", [1, 1000])
def test_edge_softmax_matches_pyg(both_paths, scale):
    structure = awkward_graph().adjacency.structure
    source, target = scores(scale=scale)
    row, col = structure.row.long(), structure.col.long()
    expected = softmax(F.leaky_relu(source[col] + target[row], 0.2), row, num_nodes=12)
    assert_close(ops.edge_softmax(structure, source, target), expected)


@pytest.mark.parametrize("heads", [1, 3])
def test_edge_softmax_gradients(both_paths, heads):
    structure = awkward_graph().neighbourhoods
    assert gradcheck(lambda source, target: ops.edge_softmax(structure, source, target), scores(heads))


@pytest.mark.parametrize("momentum", [0.1, None])
@pytest.mark.parametrize("relu", [False, True])
def test_batch_norm_matches_torch_in_training_and_evaluation(both_paths, relu, momentum):
    theirs = randomise(nn.BatchNorm1d(5, momentum=momentum))
    ours = copy.deepcopy(theirs)
    for training in (True, True, False):
        x = (torch.randn(600, 5, dtype=torch.float64) * 3 + 2).requires_grad_()
        expected = theirs.train(training)(x).relu() if relu else theirs.train(training)(x)
        got = ops.batch_norm(x, ours.train(training), relu=relu)
        grad = torch.randn_like(x)
        assert_close(got, expected)
        assert_close(
            torch.autograd.grad(got, [x, *ours.parameters()], grad),
            torch.autograd.grad(expected, [x, *theirs.parameters()], grad),
        )
        assert_close(ours.state_dict(), theirs.state_dict())


def test_batch_norm_keeps_precision_far_from_zero():
    x = torch.randn(5000, 4) + 1000
    expected = nn.BatchNorm1d(4).double()(x.double()).float()
    assert_close(ops.batch_norm(x, nn.BatchNorm1d(4)), expected, atol=1e-3, rtol=0)


def test_batch_norm_keeps_precision_where_the_first_row_is_an_outlier():
    x = torch.randn(200_000, 4, generator=torch.Generator().manual_seed(0))
    x[0, 1:] = torch.tensor([300, -1e4, 1e7])
    ours, theirs = nn.BatchNorm1d(4, momentum=1), nn.BatchNorm1d(4, momentum=1).double()
    assert_close(ops.batch_norm(x, ours), theirs(x.double()).float(), atol=1e-5, rtol=1e-4)
    assert_close(ours.running_var, theirs.running_var.float(), atol=0, rtol=1e-4)


@pytest.mark.parametrize("relu", [False, True])
def test_infinities_pass_as_in_torch(both_paths, relu):
    x, bias = torch.tensor([[-torch.inf, torch.inf, -2, 1]] * 3, requires_grad=True), torch.ones(4, requires_grad=True)
    got, expected = ops.activate(x, bias, relu=relu), (x + bias).relu() if relu else x + bias
    assert_close(got, expected)
    for recorded in (False, True):
        grads = (torch.autograd.grad(out, (x, bias), torch.ones(3, 4), True, recorded) for out in (got, expected))
        assert_close(*grads)


def test_batch_norm_takes_statistics_from_the_first_rows_only(both_paths):
    norm, x = randomise(nn.BatchNorm1d(3)), torch.randn(10, 3, dtype=torch.float64, requires_grad=True)
    assert_close(ops.batch_norm(x, norm, statistics_rows=6)[:6], norm(x[:6]))

    def with_dropout(x, *_parameters):
        torch.manual_seed(0)
        return ops.batch_norm(x, norm, relu=True, rate=0.3, statistics_rows=6)

    assert gradcheck(with_dropout, (x, *norm.parameters()))


def test_bias_relu_dropout(both_paths):
    x, bias = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((20, 4), (4,)))

    def fused(x, bias):
        torch.manual_seed(0)
        return ops.activate(x, bias, relu=True, rate=0.25)

    out = fused(x, bias)
    assert_close(ops.activate(x, bias, relu=True), (x + bias).relu())
    assert_close(out[out != 0], ((x + bias) / 0.75)[out != 0])
    assert gradcheck(fused, (x, bias))


@pytest.mark.parametrize("changed_in_place", [False, True])
def test_product_of_activated_with_a_second_use_of_its_input(both_paths, changed_in_place):
    norm = randomise(nn.BatchNorm1d(4))
    x, weight = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((10, 4), (4, 2)))

    def fused(x, weight, *_parameters):
        torch.manual_seed(0)
        activated = ops.batch_norm(x, norm, relu=True, rate=0.3)
        activated = activated.mul_(2) if changed_in_place else activated
        product = ops.product_of_activated(activated, weight)
        assert_close(product, activated @ weight)
        return product + activated[:, :2]

    assert gradcheck(fused, (x, weight, *norm.parameters()))


@pytest.mark.parametrize("shape", [(2000, 200), (200_000, 2), (400_000,)])
def test_dropout_is_unbiased_and_independent(both_paths, shape):
    torch.manual_seed(0)
    first, second = (ops.dropout(torch.ones(shape), 0.3).view(2000, 200) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert first.mean() == pytest.approx(1, abs=0.005)
    for one, other in ((first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])):
        assert abs(torch.corrcoef(torch.stack([one.flatten(), other.flatten()]))[0, 1]) < 0.008
    assert first.mean(dim=0).std() == pytest.approx((0.3 / 0.7 / 2000) ** 0.5, rel=0.2)


def test_nan_is_never_turned_into_a_number(both_paths):
    x = torch.full((40, 3), torch.nan)
    assert ops.activate(x, relu=True, rate=0.5).isnan().all()
    assert ops.batch_norm(x, nn.BatchNorm1d(3), relu=True).isnan().all()
    assert ops.edge_softmax(awkward_graph().neighbourhoods, x[:12], x[:12]).isnan().all()


def test_kernels_obey_the_thread_setting_and_come_from_the_disk_cache():
    ops.batch_norm(torch.randn(9, 3), nn.BatchNorm1d(3))
    script = """
import numba, torch
from good_backbones import ops
x, results = torch.randn(3000, 8), []
for threads in (1, 2, 1):
    torch.set_num_threads(threads)
    results.append(ops.batch_norm(x, torch.nn.BatchNorm1d(8)))
    print(torch.get_num_threads(), numba.get_num_threads())
from good_backbones.ops import kernels
print(results[0].equal(results[1]), len(kernels.activate.stats.cache_hits), len(kernels.activate.stats.cache_misses))
"""
    environment = {**os.environ, "NUMBA_NUM_THREADS": "2", "OMP_NUM_THREADS": "2"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.splitlines() == ["1 1", "2 2", "1 1", "True 1 0"]
