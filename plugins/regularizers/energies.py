"""Regularizers on the energy of the hidden states."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from good_backbones import Graph, Regularizer
from good_backbones.api.options import NonNegative, Positive
from good_backbones.nn.energy import DEFAULT_RIDGE, energy, inverse_covariance, scale_free_energy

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
        measure = energy if self.objective == "penalty" else scale_free_energy
        values = torch.stack([measure(x, graph, self.metric_of(layer, x)) for layer, x in enumerate(layers)])
        return self.weight * (values if self.objective == "penalty" else (self.bound - values).relu()).sum()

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
        return factor @ factor.T

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters()), "weight_decay": 0.0}]
