import torch.nn.functional as F

from good_backbones import Regression, UsageError, hookimpl


class Counts(Regression):
    """Whole numbers, with a Poisson loss."""

    @classmethod
    def check_labels(cls, y, names):
        if (y < 0).any():
            raise UsageError("A count cannot be negative.")

    def cell_losses(self, outputs, y):
        return F.poisson_nll_loss(outputs, y, reduction="none")

    def decode(self, logits):
        return logits.exp()

    def encode(self, values):
        return values.log()


@hookimpl
def register_tasks(register):
    register("counts", Counts)
