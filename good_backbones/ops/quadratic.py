"""The quadratic form behind the energies, with one sparse product for both passes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from . import second_order

Operator = Callable[[Tensor], Tensor]


def quadratic_form(x: Tensor, symmetric: Operator, metric: Tensor | None = None) -> Tensor:
    """tr(XᵀSXM), where `symmetric(X)` is SX for a constant, symmetric S. Without `metric`, M = I."""
    return _QuadraticForm.apply(x, metric, symmetric)


def _formula(symmetric: Operator, x: Tensor, metric: Tensor | None) -> Tensor:
    return (x * symmetric(x)).sum() if metric is None else (x.T @ symmetric(x) * metric).sum()


class _QuadraticForm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, metric: Tensor | None, symmetric: Operator) -> Tensor:
        ctx.symmetric, applied = symmetric, symmetric(x)
        gram = None if metric is None else x.T @ applied
        ctx.save_for_backward(x, metric, applied, gram)
        return (x * applied).sum() if gram is None or metric is None else (gram * metric).sum()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, metric, applied, gram = ctx.saved_tensors
        if second_order.is_recorded():
            formula = partial(_formula, ctx.symmetric)
            return *second_order.gradients_of(formula, (x, metric), grad, ctx.needs_input_grad), None
        grad_metric = None if metric is None else grad * gram
        if grad.is_cpu and grad == 0:  # as under a floor that is not reached; asking would make a GPU wait
            return grad.new_zeros(()).expand_as(applied), grad_metric, None
        return 2 * grad * applied if metric is None else applied @ (grad * (metric + metric.T)), grad_metric, None
