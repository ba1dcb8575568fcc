"""Graph attention from one score per node and head."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from . import second_order
from .backend import array, empty, kernels_for, vector_kernels_for
from .pieces import by_entries
from .sparse import SparseMatrix
from .structure import Structure

_SLOPE = 0.2
_LARGEST_EXPONENT = 600
_SCATTERING_PARTS = 4


def edge_softmax(
    structure: Structure, source: Tensor, target: Tensor, negative_slope: float = _SLOPE, edge: Tensor | None = None
) -> Tensor:
    """For each entry (i, j) and head, the softmax over row i of `LeakyReLU(target[i] + source[j] + edge[entry])`.

    The nodes' scores are `[nodes, heads]`. `edge` and the result are `[entries, heads]`.
    """
    if source.dim() != 2 or len(source) != structure.num_cols or target.shape != (structure.num_rows, source.shape[1]):
        raise ValueError(f"scores of shapes {tuple(source.shape)} and {tuple(target.shape)} do not fit the structure")
    if not 0 <= negative_slope <= 1:
        raise ValueError(f"negative_slope must be between 0 and 1, and is {negative_slope}")
    if edge is None and (kernels := kernels_for(source)):
        return _EdgeSoftmax.apply(source.contiguous(), target.contiguous(), structure, negative_slope, kernels)
    return _portable(structure, negative_slope, source, target, edge)


def blended_attention(matrix: SparseMatrix, source: Tensor, target: Tensor, share: float) -> SparseMatrix:
    """(1 - `share`) times `matrix`, plus `share` times the mean over the heads of `edge_softmax` on its entries."""
    if (factors := _factors(matrix, source, target)) is not None:
        return matrix.with_values(_Blend.apply(source, target, matrix, share, factors))
    source = source.contiguous()
    return matrix.with_values(by_entries(lambda rows, target: _blend(rows, share, source, target), matrix, target))


def _blend(matrix: SparseMatrix, share: float, source: Tensor, target: Tensor) -> Tensor:
    return matrix.blended(edge_softmax(matrix.structure, source, target), share).values


def _factors(matrix: SparseMatrix, source: Tensor, target: Tensor) -> Tensor | None:
    """Each node's exponentials, if the kernels can make the attention from them without overflow."""
    fixed, (count, heads) = matrix.values, source.shape
    fits = matrix.shape == (count, count) and target.shape == source.shape and heads in (1, 2, 4, 8)
    is_constant = fixed.dim() == 1 and fixed.dtype == source.dtype == target.dtype and not fixed.requires_grad
    if not (fits and is_constant and (kernels := vector_kernels_for(source, matrix.structure.num_entries))):
        return None
    exponents = empty((count, 3, heads), source.new_empty(0, dtype=torch.float64))
    largest = kernels.attention_exponents(array(source), array(target), _SLOPE, exponents.numpy())
    return exponents.exp_() if largest < _LARGEST_EXPONENT else None


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, source: Tensor, target: Tensor, matrix: SparseMatrix, share: float, factors: Tensor
    ) -> Tensor:
        ctx.kernels = vector_kernels_for(source, matrix.structure.num_entries)
        ctx.matrix, ctx.share, ctx.factors, ctx.heads = matrix, float(share), factors.flatten(), (0,) * source.shape[1]
        ctx.save_for_backward(source, target)
        out = empty(matrix.values.shape, source)
        arguments = (array(matrix.values), array(ctx.factors), ctx.share, ctx.heads, out.numpy())
        ctx.kernels.blended_attention(*matrix.structure.kernel_arguments, *arguments)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        source, target = ctx.saved_tensors
        if second_order.is_recorded():
            formula = partial(_blend, ctx.matrix, ctx.share)
            return *second_order.gradients_of(formula, (source, target), grad, ctx.needs_input_grad), None, None, None
        bounds, rowptr, col = ctx.matrix.structure.kernel_arguments
        bounds = bounds[:: (len(bounds) - 1) // _SCATTERING_PARTS].copy()
        grads = empty((_SCATTERING_PARTS + 1, source.numel()), ctx.factors).zero_()
        arguments = (array(grad), array(ctx.factors), ctx.share, _SLOPE, ctx.heads, array(grads[1:]), array(grads[0]))
        ctx.kernels.blended_attention_backward(bounds, rowptr, col, *arguments)
        return grads[1:].sum(dim=0).float().view(source.shape), grads[0].float().view(source.shape), None, None, None


def _portable(structure: Structure, slope: float, source: Tensor, target: Tensor, edge: Tensor | None = None) -> Tensor:
    row = structure.row
    scores = source.index_select(0, structure.col) + target.index_select(0, row)
    scores = F.leaky_relu(scores if edge is None else scores + edge, slope)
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
