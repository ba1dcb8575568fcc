import torch
from torch import Tensor

from good_backbones import ANY_LEVEL, ANY_TASK, Algorithm, Batch, Run
from good_backbones.api.options import NonNegative


class GroupDRO(Algorithm):
    """Weights the environments toward the worst one (Sagawa et al. 2020)."""

    tasks = ANY_TASK
    task_levels = ANY_LEVEL
    needs_environments = True
    log_weights: Tensor

    def __init__(self, num_envs: int, ood_param: NonNegative = 1.0, running: bool = False) -> None:
        super().__init__()
        self.step_size = ood_param
        self.running = running
        self.register_buffer("log_weights", torch.zeros(num_envs))

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        risks = batch.risks(batch.losses(run(batch.graph).logits))
        log_weights = self.step_size * risks.detach()
        if self.running:
            log_weights = self.log_weights.index_add_(0, batch.envs, log_weights)[batch.envs]
        return {"task": log_weights.softmax(dim=0) @ risks}
