"""The dense product of a tall matrix and a small one."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .backend import empty


def dense_product(x: Tensor, weight: Tensor) -> Tensor:
    """`x @ weight`, with the tall results in memory that is cheap to get."""
    return _Product.apply(x, weight)


def multiply(x: Tensor, weight: Tensor) -> Tensor:
    """The product, outside autograd."""
    return torch.mm(x.detach(), weight.detach(), out=empty((len(x), weight.shape[1]), x))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return multiply(x, weight)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        x, weight = ctx.saved_tensors
        needs_x, needs_weight = ctx.needs_input_grad
        return multiply(grad, weight.T) if needs_x else None, x.T @ grad if needs_weight else None
