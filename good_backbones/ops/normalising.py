"""GCN's normalised adjacency."""

from collections.abc import Callable

import torch
from torch import Tensor

from .backend import array, empty, host_kernels, kernels_for
from .sparse import SparseMatrix
from .structure import Structure, check_entries, check_size


def normalized(
    edge_index: Tensor, weights: Tensor | None, like: Tensor, count: int, has_loops: Callable[[], bool]
) -> SparseMatrix:
    """D^-½ (A + I) D^-½, with values of the type of `like`. `has_loops` is asked only if need be: a GPU waits."""
    if kernels_for(like) and not (weights is not None and weights.requires_grad):
        return _compiled(edge_index, weights, like, count)
    source, target = edge_index.int()
    weights, loop_weights = like.new_ones(len(source)) if weights is None else weights, like.new_ones(count)
    if has_loops():
        is_loop = source == target
        loop_weights.scatter_reduce_(0, source[is_loop].long(), weights[is_loop], "amax", include_self=False)
        source, target, weights = source[~is_loop], target[~is_loop], weights[~is_loop]
    nodes = torch.arange(count, device=like.device, dtype=torch.int32)
    looped = SparseMatrix.from_entries(
        torch.cat([target, nodes]), torch.cat([source, nodes]), torch.cat([weights, loop_weights]), (count, count)
    )
    structure = looped.structure
    scale = inverse_power(structure.row_sums(looped.values), 0.5)
    return looped.with_values(
        scale.index_select(0, structure.row) * looped.values * scale.index_select(0, structure.col)
    )


def inverse_power(degree: Tensor, exponent: float) -> Tensor:
    return degree.pow(-exponent).masked_fill(degree == 0, 0)


def _compiled(edge_index: Tensor, weights: Tensor | None, like: Tensor, count: int) -> SparseMatrix:
    """It allocates nothing of the edges' length but its result."""
    kernels, (source, target) = host_kernels(), array(edge_index)
    check_size(len(source) + count)
    check_entries(target, source, (count, count))
    rowptr = torch.zeros(count + 1, dtype=torch.int32)
    kernels.count_rows(source, target, True, rowptr.numpy())
    col, values = empty((int(rowptr[-1]),), rowptr), empty((int(rowptr[-1]),), like).fill_(1)
    given, rows = None if weights is None else array(weights), (rowptr.numpy(), col.numpy())
    kernels.fill_rows(source, target, given, True, *rows, values.numpy())
    degree = like.new_empty(2, count)
    kernels.degrees(*rows, values.numpy(), *degree.numpy())
    kernels.scale_entries(*rows, inverse_power(degree[0], 0.5).numpy(), values.numpy())
    return SparseMatrix(Structure(rowptr, col, count), values)
