"""How much a state differs along the edges: the Dirichlet and Mahalanobis energies."""

from typing import Any, Protocol, runtime_checkable

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..api.graph import Graph

DEFAULT_RIDGE = 1e-3


@runtime_checkable
class HasMetric(Protocol):
    """A regularizer whose M the diagnostics should report."""

    def metric_of(self, layer: int, state: Tensor) -> Tensor | None: ...


def energy(state: Tensor, graph: Graph, metric: Tensor | None = None) -> Tensor:
    """√tr(XᵀLXM) with L = D - A on the undirected graph. Without `metric`, M = I."""
    return _root(_squared_energy(state, graph, metric))


def scale_free_energy(state: Tensor, graph: Graph, metric: Tensor | None = None) -> Tensor:
    """The energy over √tr(XᵀDXM): between 0 and √2, and unchanged when X or M is scaled."""
    size = _QuadraticForm.apply(state, metric, _degrees(graph) * state.detach())
    return _root(_squared_energy(state, graph, metric) / torch.where(size <= 0, 1, size))


def inverse_covariance(state: Tensor, ridge: float = DEFAULT_RIDGE) -> Tensor:
    """(C + ridge · I)⁻¹, where C is the covariance of the rows."""
    centred = (state - state.mean(dim=0)).double()  # C is often singular, and rounding must stay below the ridge
    identity = torch.eye(state.shape[1], dtype=centred.dtype, device=state.device)
    covariance = centred.T @ centred / max(len(state) - 1, 1)
    return torch.linalg.inv_ex(covariance + ridge * identity).inverse.to(state.dtype)


def _squared_energy(state: Tensor, graph: Graph, metric: Tensor | None) -> Tensor:
    """L ignores what all rows share. Taking the first row away keeps precision as the rows converge."""
    state = state - state[:1].detach()
    with torch.no_grad():
        applied = (graph.undirected_adjacency @ state).addcmul_(_degrees(graph), state, value=-1).neg_()
    return _QuadraticForm.apply(state, metric, applied)


class _QuadraticForm(torch.autograd.Function):
    """tr(XᵀSXM), given SX for a symmetric S. That product then serves the backward pass too."""

    @staticmethod
    def forward(ctx: Any, state: Tensor, metric: Tensor | None, applied: Tensor) -> Tensor:
        gram = None if metric is None else state.T @ applied
        ctx.save_for_backward(metric, applied, gram)
        return (state * applied).sum() if gram is None or metric is None else (gram * metric).sum()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        metric, applied, gram = ctx.saved_tensors
        grad_metric = None if metric is None else grad * gram
        if grad.is_cpu and grad == 0:  # as under a floor that is not reached; asking would make a GPU wait
            return grad.new_zeros(()).expand_as(applied), grad_metric, None
        return 2 * grad * applied if metric is None else applied @ (grad * (metric + metric.T)), grad_metric, None


def _degrees(graph: Graph) -> Tensor:
    adjacency = graph.undirected_adjacency
    return graph.cached("undirected degrees", lambda: adjacency.structure.row_sums(adjacency.values).unsqueeze(1))


def _root(square: Tensor) -> Tensor:
    """A square root whose gradient at 0 is 0. NaN stays NaN."""
    is_zero = square <= 0
    return torch.where(is_zero, 0, torch.where(is_zero, 1, square).sqrt())
