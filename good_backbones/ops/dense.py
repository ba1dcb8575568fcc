"""The dense product of a tall matrix and a small one."""

from functools import reduce
from typing import Any

import torch
from torch import Tensor

from . import second_order
from .backend import NARROW, empty, flat, has_onednn, vector_kernels_for
from .precision import is_reduced

_BLOCK_ROWS = 256
_CACHED_ELEMENTS = 1 << 20
_ONEDNN_ROWS = 1024
"""oneDNN compiles a kernel for each shape, so it gets blocks of one size."""
_ONEDNN_WEIGHTS = 8192
"""With fewer, its cost for each call eats the gain."""
_BATCH_ROWS, _BATCH_WEIGHTS, _BATCH_STEP = 8192, 32_768, 32
"""A batch of graphs has another size each time. With so many weights, it pays to have a kernel for each 32 rows."""


def dense_product(x: Tensor, weight: Tensor) -> Tensor:
    """`x @ weight`, with the tall results in memory that is cheap to get."""
    return _DenseProduct.apply(x, weight)


def dense_products(x: Tensor, *weights: Tensor) -> tuple[Tensor, ...]:
    """`x @ weight` for each of several narrow weights, in one pass over `x`."""
    return dense_product(x, torch.cat(weights, dim=1)).split([weight.shape[1] for weight in weights], dim=1)


def lerp_(x: Tensor, end: Tensor, share: float) -> Tensor:
    """`x.lerp_(end, share)`, with large gradients in memory that is cheap to get."""
    is_large = x.is_cpu and x.numel() > _CACHED_ELEMENTS and x.shape == end.shape
    return _Lerp.apply(x, end, share) if is_large and torch.is_grad_enabled() else x.lerp_(end, share)


def gather(x: Tensor, rows: Tensor) -> Tensor:
    if x.requires_grad or not x.is_cpu:
        return x.index_select(0, rows)
    return torch.index_select(x, 0, rows, out=empty((len(rows), x.shape[1]), x))


def multiply(x: Tensor, weight: Tensor, out: Tensor | None = None) -> Tensor:
    """`x @ weight`, outside autograd."""
    if x.dim() != 2 or x.shape[1] != weight.shape[0] or x.dtype != weight.dtype:  # the kernels do not check
        raise RuntimeError(f"cannot multiply {x.dtype} {tuple(x.shape)} by {weight.dtype} {tuple(weight.shape)}")
    x, weight = x.detach(), weight.detach()
    out = empty((len(x), weight.shape[1]), x) if out is None else out
    if (
        0 < out.shape[1] <= NARROW
        and out.is_contiguous()
        and not is_reduced(x)
        and (kernels := vector_kernels_for(x, len(x)))
    ):
        kernels.dense_product(flat(x), flat(weight), out.shape[1], flat(out))
        return out
    if is_reduced(x):
        rows, weight = _ONEDNN_ROWS if x.is_cpu else max(len(x), 1), weight.bfloat16()
        for block, part in zip(x.split(rows), out.split(rows), strict=True):
            part.copy_(block.bfloat16() @ weight)
        return out
    if whole := _batch_rows(x, weight.numel()):
        out[:whole] = _onednn_product(x[:whole], weight)
        torch.mm(x[whole:], weight, out=out[whole:])
        return out
    if whole := _onednn_rows(x, weight.numel()):
        for rows, part in zip(x[:whole].split(_ONEDNN_ROWS), out.split(_ONEDNN_ROWS), strict=False):
            part.copy_(_onednn_product(rows, weight))
        torch.mm(x[whole:], weight, out=out[whole:])
        return out
    if not (x.is_cpu and x.shape[1] <= out.shape[1] and out.numel() > _CACHED_ELEMENTS):
        return torch.mm(x, weight, out=out)
    # BLAS passes over its output more than once. In small blocks it does that in the cache: up to twice as fast.
    whole = len(x) - len(x) % _BLOCK_ROWS
    x_blocks, out_blocks = (side[:whole].unflatten(0, (-1, _BLOCK_ROWS)) for side in (x, out))
    torch.bmm(x_blocks, weight.contiguous().expand(len(x_blocks), -1, -1), out=out_blocks)
    torch.mm(x[whole:], weight, out=out[whole:])
    return out


class Lasting:
    """A constant that is multiplied in every epoch. With its transpose at hand, the gradient takes half the time."""

    def __init__(self, x: Tensor) -> None:
        self.x, self._transposed = x, (-1, x)

    def multiply(self, weight: Tensor) -> Tensor:
        if self._suits(weight) and len(self.x) * weight.shape[1] <= 2 * _CACHED_ELEMENTS:
            return _onednn_product(self.x, weight.detach())
        return multiply(self.x, weight)

    def multiply_transposed(self, grad: Tensor) -> Tensor:
        if not self._suits(grad) or second_order.is_recorded():
            return multiply_transposed(self.x, grad)
        if self._transposed[0] != self.x._version:
            self._transposed = self.x._version, self.x.T.contiguous()
        return _onednn_product(self._transposed[1], grad.contiguous())

    def _suits(self, other: Tensor) -> bool:
        is_wide = other.dim() == 2 and other.shape[1] > NARROW and other.dtype == self.x.dtype
        return is_wide and not is_reduced(self.x) and _onednn_rows(self.x, self.x.shape[1] * other.shape[1]) > 0


def multiply_transposed(x: Tensor, other: Tensor) -> Tensor:
    """`x.T @ other`, with the narrow one on the left, where BLAS is several times faster."""
    if not (second_order.is_recorded() or is_reduced(x)) and (whole := _batch_rows(x, x.shape[1] * other.shape[1])):
        return _onednn_product(x[:whole].T, other[:whole]).addmm_(x[whole:].T, other[whole:])
    if x.shape[1] <= other.shape[1]:
        return _narrow_transposed(x, other)
    # Not `contiguous`, which leaves one column with strides that fused Adam refuses on CUDA before torch 2.5.
    return _narrow_transposed(other, x).T.clone(memory_format=torch.contiguous_format)


def _narrow_transposed(narrow: Tensor, wide: Tensor) -> Tensor:
    if is_reduced(wide):
        rows = _ONEDNN_ROWS if wide.is_cpu else max(len(wide), 1)
        blocks = zip(narrow.split(rows), wide.split(rows), strict=True)
        return reduce(Tensor.add_, ((left.bfloat16().T @ right.bfloat16()).float() for left, right in blocks))
    whole = 0 if second_order.is_recorded() else _onednn_rows(wide, narrow.shape[1] * wide.shape[1])
    total = narrow[whole:].T @ wide[whole:]
    for start in range(0, whole, _ONEDNN_ROWS):
        total += _onednn_product(narrow[start : start + _ONEDNN_ROWS].T, wide[start : start + _ONEDNN_ROWS])
    return total


def _onednn_rows(x: Tensor, weights: int) -> int:
    return len(x) - len(x) % _ONEDNN_ROWS if weights >= _ONEDNN_WEIGHTS and has_onednn(x) else 0


def _batch_rows(x: Tensor, weights: int) -> int:
    rows = x.shape[0]
    return rows - rows % _BATCH_STEP if weights >= _BATCH_WEIGHTS and rows <= _BATCH_ROWS and has_onednn(x) else 0


def _onednn_product(left: Tensor, right: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")


class _DenseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return multiply(x, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        x, weight = ctx.saved_tensors
        needs_x, needs_weight = ctx.needs_input_grad
        product = torch.mm if second_order.is_recorded() else multiply
        return product(grad, weight.T) if needs_x else None, multiply_transposed(x, grad) if needs_weight else None


class _Lerp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, end: Tensor, share: float) -> Tensor:
        ctx.shares = 1 - share, share
        ctx.mark_dirty(x)
        return x.lerp_(end, share)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        if second_order.is_recorded():
            return *(grad * share for share in ctx.shares), None
        return *(torch.mul(grad, share, out=empty(grad.shape, grad)) for share in ctx.shares), None
