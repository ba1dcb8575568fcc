"""The loss, the metric and the output width that go with a data set."""

from dataclasses import dataclass, field
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from ..registry import catalogue
from .metric import Metric, Predictions

_SMALLEST = 1e-30


@dataclass(frozen=True)
class Task:
    num_classes: int
    metric: str = "accuracy"
    one_logit: bool = False
    class_weights: tuple[float, ...] | None = None
    """The factor on the loss of each class's nodes."""
    scorer: Metric | None = field(default=None, compare=False)
    """By default the installed metric that `metric` names."""

    @property
    def out_channels(self) -> int:
        return 1 if self.one_logit else self.num_classes

    def losses(self, logits: Tensor, y: Tensor) -> Tensor:
        """One loss per node, for class indices `y`."""
        if self.one_logit:
            losses = F.binary_cross_entropy_with_logits(logits[:, 0], y.to(logits.dtype), reduction="none")
        elif (
            logits.is_cpu and logits.dim() == 2 and logits.shape[1] < 16
        ):  # with the classes first, several times faster
            losses = F.nll_loss(logits.T.contiguous().log_softmax(dim=0).T, y, reduction="none")
        else:
            losses = F.cross_entropy(logits, y, reduction="none")
        return (
            losses if self.class_weights is None else losses * _on(logits.device, logits.dtype, self.class_weights)[y]
        )

    def class_logits(self, logits: Tensor) -> Tensor:
        """`[nodes, classes]`, also with one logit."""
        return F.pad(logits, (1, 0)) if self.one_logit else logits

    def from_class_logits(self, logits: Tensor) -> Tensor:
        """The inverse of `class_logits`: what a predictor must return."""
        return logits[:, 1:] - logits[:, :1] if self.one_logit else logits

    def probabilities(self, logits: Tensor) -> Tensor:
        """`[nodes, classes]`, also with one logit."""
        return torch.cat([-logits, logits], dim=1).sigmoid() if self.one_logit else logits.softmax(dim=1)

    def decode(self, logits: Tensor) -> Tensor:
        """What the logits stand for, and what an ensemble averages: here the probabilities."""
        return self.probabilities(logits)

    def encode(self, values: Tensor) -> Tensor:
        """The inverse of `decode`."""
        return self.from_class_logits(values.clamp_min(_SMALLEST).log())

    def predictions(self, logits: Tensor) -> Tensor:
        return (logits[:, 0] > 0).long() if self.one_logit else logits.max(dim=1).indices

    def paired(self, logits: Tensor, y: Tensor) -> Predictions:
        """As a metric takes them."""
        return Predictions(self.class_logits(logits).detach().cpu().numpy(), y.cpu().numpy())

    def score(self, logits: Tensor, y: Tensor) -> float:
        scorer = self.scorer or catalogue().metric(self.metric)
        return float(scorer.score(self.paired(logits, y)))


@lru_cache(maxsize=16)
def _on(device: torch.device, dtype: torch.dtype, values: tuple[float, ...]) -> Tensor:
    """Kept, since copying them to a GPU would make every step wait."""
    return torch.tensor(values, dtype=dtype, device=device)
