import torch
from torch import Tensor

from good_backbones import ANY_LEVEL, ANY_TASK, Algorithm, Batch, Run
from good_backbones.api.options import DropRate, NonNegative


class IRM(Algorithm):
    """Penalises the squared gradient of each environment's risk in a scale on the logits (Arjovsky et al. 2019)."""

    tasks = ANY_TASK
    task_levels = ANY_LEVEL
    needs_environments = True

    def __init__(self, ood_param: NonNegative = 10.0, warmup: DropRate = 0.0) -> None:
        super().__init__()
        self.strength = ood_param
        self.warmup = warmup

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        logits = run(batch.graph).logits.index_select(0, batch.nodes)
        # One scale per node: its gradients then average to dR_e/dw in every environment at once.
        scale = logits.new_ones(len(logits), 1, requires_grad=True)
        losses = batch.weighted(batch.task.losses(logits * scale, batch.y))
        if progress < self.warmup or len(batch.envs) < 2:
            return {"task": losses.mean()}
        (slopes,) = torch.autograd.grad(losses.sum(), scale, create_graph=True)
        return {"task": losses.mean(), "irm": self.strength * batch.risks(slopes[:, 0]).square().mean()}
