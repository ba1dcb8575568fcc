from torch import Tensor

from good_backbones import ANY_LEVEL, ANY_TASK, Algorithm, Batch, Run
from good_backbones.api.options import DropRate, NonNegative


class VREx(Algorithm):
    """Penalises the variance of the environments' risks (Krueger et al. 2021)."""

    tasks = ANY_TASK
    task_levels = ANY_LEVEL
    needs_environments = True

    def __init__(self, ood_param: NonNegative = 10.0, warmup: DropRate = 0.0) -> None:
        super().__init__()
        self.strength = ood_param
        self.warmup = warmup

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        losses = batch.losses(run(batch.graph).logits)
        if progress < self.warmup or len(batch.envs) < 2:
            return {"task": losses.mean()}
        return {"task": losses.mean(), "vrex": self.strength * batch.risks(losses).var()}
