"""A linear model on ranked aggregates, which holds where two graphs differ in scale."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from good_backbones import Batch
from good_backbones.api.options import Count, Positive

from .tabular import OnAggregates, Rows, fit_linear


class RankedLinear(OnAggregates):
    """A regularised linear model on the inputs of Trees, each replaced by its rank within its own graph."""

    def __init__(self, in_channels: int, edge_dim: int = 0, l2: Positive = 1.0, max_features: Count = 256) -> None:
        super().__init__(in_channels, edge_dim, True, max_features)
        self.l2 = l2

    def fit_rows(self, train: Batch, x: np.ndarray, validation: Rows, seed: int) -> dict[str, Any]:
        weights = fit_linear(train.task, self._centred(x), train.y, self.l2)
        return {"bias": weights[0], "weights": weights[1:]}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.bias, self.weights = state["bias"].cpu(), state["weights"].cpu()

    def logits_of_rows(self, x: np.ndarray) -> Tensor:
        return self._centred(x) @ self.weights + self.bias

    def _centred(self, x: np.ndarray) -> Tensor:
        return self.filled(x).sub_(self.means).double()
