"""Regularizers on the energy of the hidden states. MGAT is GAT with `Mahalanobis`.

"Rethinking Graph Attention Networks: A New Robust Approach" (anonymous) numbers no equation, so these are counted in
the order of its section 4.2:

    (1) L = L_task + λ R                               Definition 4.5
    (3) μ_M(X) = ‖L^½ X M^½‖_F = √tr(XᵀLXM)            the Mahalanobis energy; M = I gives Dirichlet's
    (6) L = L_task + λ Σ_ℓ μ_M(X^ℓ)                    the loss of MGAT, with M learned and positive semi-definite
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from good_backbones import Graph, Regularizer
from good_backbones.api.options import NonNegative, Positive
from good_backbones.nn import DEFAULT_RIDGE, inverse_covariance, mahalanobis_energy, scale_free_energy

Objective = Literal["penalty", "floor"]
Bound = Annotated[float, Field(gt=0, le=2**0.5)]


class Dirichlet(Regularizer):
    """`weight` times the sum of the layers' Dirichlet energies, or of how far they fall below `bound`."""

    def __init__(self, weight: NonNegative = 1e-4, objective: Objective = "penalty", bound: Bound = 0.3) -> None:
        super().__init__()
        self.weight = weight
        self.objective = objective
        self.bound = bound

    @property
    def has_penalty(self) -> bool:
        return self.weight > 0

    def penalty(self, layers: Sequence[Tensor], graph: Graph) -> Tensor:
        pairs = [(x, self.metric_of(layer, x)) for layer, x in enumerate(layers)]
        if self.objective == "penalty":
            energies = torch.stack([mahalanobis_energy(x, graph, m) for x, m in pairs])  # (3)
            return self.weight * energies.sum()  # (6), with λ = weight; the trainer adds L_task as in (1)
        # Ours: (6) lowers the energy, which is oversmoothing. The floor keeps it up instead.
        energies = torch.stack([scale_free_energy(x, graph, m) for x, m in pairs])
        return self.weight * (self.bound - energies).relu().sum()

    def metric_of(self, layer: int, state: Tensor) -> Tensor | None:
        return None


class Mahalanobis(Dirichlet):
    """The energy √tr(XᵀLXM), with a matrix M for each layer. With the defaults, the MGAT paper's loss as printed."""

    def __init__(
        self,
        widths: Sequence[int],
        weight: NonNegative = 1e-4,
        objective: Objective = "penalty",
        bound: Bound = 0.3,
        metric: Literal["learned", "free", "covariance"] = "learned",
        ridge: Positive = DEFAULT_RIDGE,
    ) -> None:
        super().__init__(weight, objective, bound)
        self.metric = metric
        self.ridge = ridge
        diagonal = 1.0 if metric == "free" else 0.0  # `learned` stores its logarithm, so either way M starts as I
        self.factors = nn.ParameterList(diagonal * torch.eye(width) for width in widths if metric != "covariance")

    def metric_of(self, layer: int, state: Tensor) -> Tensor:
        if self.metric == "covariance":
            return inverse_covariance(state, self.ridge)
        factor = self.factors[layer]
        if self.metric == "learned":  # a Cholesky factor whose diagonal multiplies to 1
            logs = factor.diagonal()
            factor = factor.tril(-1) + (logs - logs.mean()).exp().diag()
        return factor @ factor.T  # M of (3), positive semi-definite by construction

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters()), "weight_decay": 0.0}]
