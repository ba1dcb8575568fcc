"""The loss, the metric and the output width that go with a data set."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .dataset import Metric


@dataclass(frozen=True)
class Task:
    num_classes: int
    metric: Metric = "accuracy"
    one_logit: bool = False

    @property
    def out_channels(self) -> int:
        return 1 if self.one_logit else self.num_classes

    def losses(self, logits: Tensor, y: Tensor) -> Tensor:
        """One loss per node, for class indices `y`."""
        if self.one_logit:
            return F.binary_cross_entropy_with_logits(logits[:, 0], y.to(logits.dtype), reduction="none")
        return F.cross_entropy(logits, y, reduction="none")

    def probabilities(self, logits: Tensor) -> Tensor:
        """`[nodes, classes]`, also with one logit."""
        return torch.cat([-logits, logits], dim=1).sigmoid() if self.one_logit else logits.softmax(dim=1)

    def predictions(self, logits: Tensor) -> Tensor:
        return (logits[:, 0] > 0).long() if self.one_logit else logits.max(dim=1).indices

    def score(self, logits: Tensor, y: Tensor) -> float:
        if self.metric == "accuracy":
            return int((self.predictions(logits) == y).sum()) / len(y)
        if self.metric == "macro_f1":
            from sklearn.metrics import f1_score  # slow to import

            return float(f1_score(y.cpu().numpy(), self.predictions(logits).cpu().numpy(), average="macro"))
        # Ranked by margin: probabilities round to 1 and would tie.
        margin = logits[:, 0] if self.one_logit else logits[:, 1] - logits[:, 0]
        return _roc_auc(margin.cpu().numpy(), y.cpu().numpy() == 1)


def _roc_auc(margin: np.ndarray, positive: np.ndarray) -> float:
    """The share of pairs that are in order, with ties as halves. scikit-learn's would take half of a small epoch."""
    high, low = np.sort(margin[positive]), np.sort(margin[~positive])
    halves = np.searchsorted(low, high, "left").sum() + np.searchsorted(low, high, "right").sum()
    return float(halves / (2 * len(high) * len(low)))
