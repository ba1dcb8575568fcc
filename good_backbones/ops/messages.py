"""GIN's sum over the neighbours, for edges with features. It makes no message for each edge."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import second_order
from .backend import array, kernels_for


def edge_message_sum(x: Tensor, edge_index: Tensor, attr: Tensor, table: Tensor, weight: Tensor | None) -> Tensor:
    """x_v + Σ_u w_uv ReLU(x_u + attr_uv @ table)."""
    if attr.shape != (edge_index.shape[1], len(table)) or table.shape[1] != x.shape[1]:  # the kernels do not check
        raise ValueError(f"cannot embed edge features {tuple(attr.shape)} by {tuple(table.shape)} for {tuple(x.shape)}")
    attr, weight = attr.to(x.dtype), None if weight is None else weight.to(x.dtype)
    if attr.requires_grad or not kernels_for(x):
        return _formula(x, table, weight, edge_index, attr)
    edges = array(edge_index)
    if edges.size and not 0 <= edges.min() <= edges.max() < len(x):
        raise IndexError(f"an edge names a node beyond the {len(x)} that there are")
    return _EdgeMessageSum.apply(x, table, x.new_ones(len(attr)) if weight is None else weight, edge_index, attr)


def _formula(x: Tensor, table: Tensor, weight: Tensor | None, edge_index: Tensor, attr: Tensor) -> Tensor:
    messages = torch.addmm(x.index_select(0, edge_index[0]), attr, table).relu()
    return x.index_add(0, edge_index[1], messages if weight is None else messages * weight.unsqueeze(1))


class _EdgeMessageSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        ctx.kernels, out = kernels_for(inputs[0]), array(inputs[0]).copy()
        ctx.kernels.edge_message_sum(*map(array, inputs), out)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        if second_order.is_recorded():
            return tuple(second_order.gradients_of(_formula, ctx.saved_tensors, grad, ctx.needs_input_grad))
        inputs = list(map(array, ctx.saved_tensors))
        found = array(grad).copy(), np.zeros_like(inputs[1]), np.zeros_like(inputs[2])
        ctx.kernels.edge_message_sum_backward(*inputs, array(grad), *found)
        return *map(torch.from_numpy, found), None, None
