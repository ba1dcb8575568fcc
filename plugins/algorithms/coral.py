from typing import Literal

import torch
from torch import Tensor

from good_backbones import ANY_LEVEL, ANY_TASK, Algorithm, Batch, Run
from good_backbones.api.options import NonNegative


class Coral(Algorithm):
    """Pulls the environments' feature covariances together (Sun and Saenko 2016)."""

    tasks = ANY_TASK
    task_levels = ANY_LEVEL
    needs_environments = True

    def __init__(self, ood_param: NonNegative = 1.0, covariance: Literal["sample", "good"] = "sample") -> None:
        super().__init__()
        self.strength = ood_param
        self.covariance = covariance

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits, features = run(batch.graph)
        terms = {"task": batch.losses(logits).mean()}
        groups = [features.index_select(0, batch.nodes[members]) for members in batch.members if len(members) > 1]
        if len(groups) > 1:
            # The mean squared difference over all pairs is twice the unbiased variance.
            spread = 2 * torch.stack([self._covariance(group) for group in groups]).var(dim=0).mean()
            terms["coral"] = self.strength * spread / 4
        return terms

    def _covariance(self, x: Tensor) -> Tensor:
        mean = x.mean(dim=0)
        if self.covariance == "good":
            return (x.T @ x - mean.outer(mean)) / (len(x) - 1)
        return (x - mean).T @ (x - mean) / (len(x) - 1)
