"""Cha, Chun, Lee, Cho, Park, Lee and Park: SWAD: Domain Generalization by Seeking Flat Minima. NeurIPS 2021."""

from statistics import fmean
from typing import Annotated, Any

from pydantic import Field
from torch import Tensor

from good_backbones import Regularizer
from good_backbones.api.options import Few


class SWAD(Regularizer):
    """Averages the weights across the valley of the ID validation loss (Cha et al. 2021)."""

    def __init__(
        self,
        start_patience: Few = 3,
        end_patience: Few = 6,
        tolerance: Annotated[float, Field(ge=1, allow_inf_nan=False)] = 1.3,
    ) -> None:
        super().__init__()
        self.start_patience, self.end_patience, self.tolerance = start_patience, end_patience, tolerance

    def after_epoch(self, weights: Tensor, validation_loss: float, memory: dict[str, Any]) -> Tensor | None:
        if memory.get("ended"):
            return None
        waiting = memory["waiting"] = [*memory.get("waiting", []), (validation_loss, weights)]
        losses = [loss for loss, _ in waiting]
        if "threshold" not in memory:
            if len(waiting) < self.start_patience:
                return None
            if losses[0] > min(losses):
                del waiting[0]
                return None
            memory.update(threshold=self.tolerance * fmean(losses), total=0, count=0)
        # Epochs above the threshold wait: they are inside the valley only if the loss comes down again in time.
        inside = max((index + 1 for index, loss in enumerate(losses) if loss <= memory["threshold"]), default=0)
        memory["total"] += sum(one for _, one in waiting[:inside])
        memory["count"] += inside
        del waiting[:inside]
        memory["ended"] = len(waiting) >= self.end_patience
        return memory["total"] / memory["count"] if inside else None
