from torch import Tensor

from good_backbones import ANY_LEVEL, ANY_TASK, Algorithm, Batch, Run


class ERM(Algorithm):
    """Empirical risk minimisation: the mean loss."""

    tasks = ANY_TASK
    task_levels = ANY_LEVEL

    def losses(self, run: Run, batch: Batch, progress: float) -> dict[str, Tensor]:
        return {"task": batch.losses(run(batch.graph).logits).mean()}
