"""How much a state differs along the edges: the Dirichlet and Mahalanobis energies."""

from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from ..api.graph import Graph
from ..ops.quadratic import quadratic_form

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
    size = quadratic_form(state, _degrees(graph).mul, metric)
    return _root(_squared_energy(state, graph, metric) / torch.where(size <= 0, 1, size))


def inverse_covariance(state: Tensor, ridge: float = DEFAULT_RIDGE) -> Tensor:
    """(C + ridge · I)⁻¹, where C is the covariance of the rows."""
    centred = (state - state.mean(dim=0)).double()  # C is often singular, and rounding must stay below the ridge
    identity = torch.eye(state.shape[1], dtype=centred.dtype, device=state.device)
    covariance = centred.T @ centred / max(len(state) - 1, 1)
    return torch.linalg.inv_ex(covariance + ridge * identity).inverse.to(state.dtype)


def _squared_energy(state: Tensor, graph: Graph, metric: Tensor | None) -> Tensor:
    """L ignores what all rows share. Taking the first row away keeps precision as the rows converge."""

    def laplacian(x: Tensor) -> Tensor:
        return (graph.undirected_adjacency @ x).addcmul_(_degrees(graph), x, value=-1).neg_()

    return quadratic_form(state - state[:1].detach(), laplacian, metric)


def _degrees(graph: Graph) -> Tensor:
    adjacency = graph.undirected_adjacency
    return graph.cached("undirected degrees", lambda: adjacency.structure.row_sums(adjacency.values).unsqueeze(1))


def _root(square: Tensor) -> Tensor:
    """A square root whose gradient at 0 is 0. NaN stays NaN."""
    is_zero = square <= 0
    return torch.where(is_zero, 0, torch.where(is_zero, 1, square).sqrt())
