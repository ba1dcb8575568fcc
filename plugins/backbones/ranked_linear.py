"""A linear model on ranked aggregates, which holds where two graphs differ in scale."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from good_backbones import Batch
from good_backbones.api.options import Count, Positive

from .tabular import OnAggregates, Rows, for_loss


class RankedLinear(OnAggregates):
    """A regularised linear model on the inputs of Trees, each replaced by its rank within its own graph."""

    def __init__(self, in_channels: int, l2: Positive = 1.0, max_features: Count = 256) -> None:
        """It minimises the sum of the training losses and `l2` / 2 times the squared weights."""
        super().__init__(in_channels, True, max_features)
        self.l2 = l2

    def fit_rows(self, train: Batch, x: np.ndarray, validation: Rows, seed: int) -> dict[str, Any]:
        inputs, y, shape = self._centred(x), for_loss(train.y), (x.shape[1] + 1, train.task.out_channels)

        @torch.enable_grad()
        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights = torch.tensor(flat.reshape(shape), requires_grad=True)
            losses = train.task.losses(inputs @ weights[1:] + weights[0], y)
            total = (losses.sum() + self.l2 / 2 * weights[1:].square().sum()) / len(y)
            return total.item(), torch.autograd.grad(total, weights)[0].numpy().ravel()

        best = minimize(objective, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 500})
        weights = torch.from_numpy(best.x.reshape(shape))
        return {"bias": weights[0], "weights": weights[1:]}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.bias, self.weights = state["bias"].cpu(), state["weights"].cpu()

    def logits_of_rows(self, x: np.ndarray) -> Tensor:
        return self._centred(x) @ self.weights + self.bias

    def _centred(self, x: np.ndarray) -> Tensor:
        return self.filled(x).sub_(self.means).double()
