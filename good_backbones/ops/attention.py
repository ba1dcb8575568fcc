"""Graph attention from one score per node and head."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from . import second_order
from .backend import array, empty, kernels_for
from .pieces import by_entries
from .sparse import SparseMatrix
from .structure import Structure


def edge_softmax(structure: Structure, source: Tensor, target: Tensor, negative_slope: float = 0.2) -> Tensor:
    """For each entry (i, j) and head, the softmax over row i of `LeakyReLU(target[i] + source[j])`.

    The scores are `[nodes, heads]`, and the result is `[entries, heads]`.
    """
    if source.dim() != 2 or len(source) != structure.num_cols or target.shape != (structure.num_rows, source.shape[1]):
        raise ValueError(f"scores of shapes {tuple(source.shape)} and {tuple(target.shape)} do not fit the structure")
    if not 0 <= negative_slope <= 1:
        raise ValueError(f"negative_slope must be between 0 and 1, and is {negative_slope}")
    if kernels := kernels_for(source):
        return _EdgeSoftmax.apply(source.contiguous(), target.contiguous(), structure, negative_slope, kernels)
    return _portable(structure, negative_slope, source, target)


def blended_attention(matrix: SparseMatrix, source: Tensor, target: Tensor, share: float) -> SparseMatrix:
    """(1 - `share`) times `matrix`, plus `share` times the mean over the heads of `edge_softmax` on its entries."""
    source = source.contiguous()

    def blend(rows: SparseMatrix, target: Tensor) -> Tensor:
        return rows.blended(edge_softmax(rows.structure, source, target), share).values

    return matrix.with_values(by_entries(blend, matrix, target))


def _portable(structure: Structure, negative_slope: float, source: Tensor, target: Tensor) -> Tensor:
    row = structure.row
    scores = F.leaky_relu(source.index_select(0, structure.col) + target.index_select(0, row), negative_slope)
    cells = row.long().unsqueeze(1).expand_as(scores)
    largest = torch.zeros_like(target).scatter_reduce(0, cells, scores.detach(), "amax", include_self=False)
    weights = (scores - largest.index_select(0, row)).exp()
    return weights / structure.row_sums(weights).index_select(0, row)


class _EdgeSoftmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, source: Tensor, target: Tensor, structure: Structure, slope: float, kernels: Any) -> Tensor:
        attention = empty((structure.num_entries, source.shape[1]), source)
        ctx.structure, ctx.slope, ctx.kernels = structure, array(source).dtype.type(slope), kernels
        bounds, rowptr, col = structure.kernel_arguments
        kernels.edge_scores(bounds, rowptr, col, array(source), array(target), ctx.slope, attention.numpy())
        attention.exp_()  # torch's is vectorised, and numba's is not
        kernels.normalise_rows(bounds, rowptr, attention.numpy())
        ctx.save_for_backward(source, target, attention)
        return attention

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        source, target, attention = ctx.saved_tensors
        if second_order.is_recorded():
            formula = partial(_portable, ctx.structure, float(ctx.slope))
            return *second_order.gradients_of(formula, (source, target), grad, ctx.needs_input_grad), None, None, None
        grad_source, grad_target = (side.new_zeros(side.shape[::-1]) for side in (source, target))
        _, rowptr, col = ctx.structure.kernel_arguments
        rest = map(array, (attention, grad, grad_source, grad_target))
        ctx.kernels.edge_softmax_backward(rowptr, col, array(source), array(target), ctx.slope, *rest)
        return grad_source.T, grad_target.T, None, None, None
