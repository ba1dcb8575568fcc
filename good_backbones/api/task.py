"""The task owns the labels: their loss, what the outputs stand for, and how they are scored and written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import UsageError
from ..registry import catalogue
from .dataset import CLASSIFICATION
from .metric import Metric, Predictions
from .options import ANY_TASK

_SMALLEST = 1e-30


@dataclass(frozen=True)
class Task:
    """One class for each node. Other kinds of label are subclasses, whose further fields are stored with a run."""

    num_classes: int
    """Or of label columns."""
    metric: str = "accuracy"
    """The name of the metric that selects and is reported."""
    one_logit: bool = False
    """Two classes told apart by one logit."""
    class_weights: tuple[float, ...] | None = None
    """The factor on the loss of each class's nodes."""
    scorer: Metric | None = field(default=None, compare=False)
    """By default the installed metric that `metric` names."""
    positive_class: int | None = None
    """What binary metrics are about; by default the second of two."""

    kind: ClassVar[str] = CLASSIFICATION
    """What a component names in its `tasks` to serve this one."""
    default_metric: ClassVar[str] = "accuracy"
    has_classes: ClassVar[bool] = True
    """`y` is one class index for each node."""
    has_probabilities: ClassVar[bool] = True
    """`decode` gives probabilities, which a temperature can calibrate."""

    @classmethod
    def check_labels(cls, y: np.ndarray, names: Sequence[str]) -> None:
        """Raise `UsageError` for values that are no such labels."""

    def prepared(self, y: np.ndarray) -> "Task":
        """With what it takes from the training labels, such as their scale."""
        return self

    def balanced(self, y: np.ndarray) -> "Task":
        """With weights that give each class an equal part of the loss on `y`, whose scale stays."""
        counts = np.bincount(y, minlength=self.num_classes)
        weights = np.where(counts, counts.sum() / np.count_nonzero(counts) / counts.clip(1), 1.0)
        return replace(self, class_weights=tuple(weights.tolist()))

    @property
    def out_channels(self) -> int:
        """The width of the logits."""
        return 1 if self.one_logit else self.num_classes

    def losses(self, logits: Tensor, y: Tensor) -> Tensor:
        """One loss per node, for class indices `y`."""
        if self.one_logit:
            losses = F.binary_cross_entropy_with_logits(logits[:, 0], y.to(logits.dtype), reduction="none")
        elif logits.is_cpu and logits.dim() == 2 and logits.shape[1] < 16:  # classes first is several times faster
            losses = F.nll_loss(logits.T.contiguous().log_softmax(dim=0).T, y, reduction="none")
        else:
            losses = F.cross_entropy(logits, y, reduction="none")
        return losses if self.class_weights is None else losses * like(logits, self.class_weights)[y]

    def class_logits(self, logits: Tensor) -> Tensor:
        """`[nodes, classes]`, also with one logit."""
        return F.pad(logits, (1, 0)) if self.one_logit else logits

    def from_class_logits(self, logits: Tensor) -> Tensor:
        """The inverse of `class_logits`: what a predictor must return."""
        return logits[:, 1:] - logits[:, :1] if self.one_logit else logits

    def decode(self, logits: Tensor) -> Tensor:
        """What the logits stand for, and what an ensemble averages: here the probability of each class."""
        return torch.cat([-logits, logits], dim=1).sigmoid() if self.one_logit else logits.softmax(dim=1)

    def encode(self, values: Tensor) -> Tensor:
        """The inverse of `decode`."""
        return self.from_class_logits(values.clamp_min(_SMALLEST).log())

    def probabilities(self, logits: Tensor) -> Tensor:
        """`[nodes, classes]`, also with one logit."""
        return self.decode(logits)

    def predictions(self, logits: Tensor) -> Tensor:
        """The answer for each node: here its class index."""
        return (logits[:, 0] > 0).long() if self.one_logit else logits.max(dim=1).indices

    def columns(self, values: np.ndarray, y: np.ndarray | None, names: Sequence[str]) -> dict[str, Any]:
        """Those of `predict`, from decoded values and any known labels. `names` may go on past the trained classes."""
        texts = np.array([*names, ""], object)
        answers = {"prediction": texts[values.argmax(axis=1)], "confidence": values.max(axis=1)}
        probabilities = {f"p_{name}": column for name, column in zip(names, values.T, strict=False)}
        return {**answers, **({} if y is None else {"label": texts[y]}), **probabilities}

    def paired(self, logits: Tensor, y: Tensor) -> Predictions:
        """As a metric takes them."""
        return Predictions(self.class_logits(logits).detach().cpu().numpy(), y.cpu().numpy(), self.positive_class)

    def constant(self, seen: np.ndarray, y: np.ndarray) -> Predictions:
        """For labels `y`, the one answer that the labels `seen` suggest. A log loss stays finite."""
        logits = np.log1p(np.bincount(seen, minlength=self.num_classes))
        return replace(Predictions.constant(logits, y), positive_class=self.positive_class)

    def as_classes(self, predictions: Predictions) -> Predictions:
        """What a temperature is fitted on."""
        return predictions

    def adapted_metric(self, metric: Metric) -> Metric | None:
        """One that takes what `paired` gives, or None if `metric` does not apply."""
        return metric if self.is_served_by(metric) and metric.applies(self.num_classes) else None

    def score(self, logits: Tensor, y: Tensor) -> float:
        """The value of `metric`."""
        scorer = self.scorer or self.scored_by(catalogue().metric(self.metric)).scorer
        assert scorer is not None
        return float(scorer.score(self.paired(logits, y)))

    def scored_by(self, metric: Metric) -> "Task":
        """With this metric as its `scorer`. It raises `UsageError` if that does not apply."""
        if (scorer := self.adapted_metric(metric)) is None:
            what = f"{self.num_classes} classes" if self.is_served_by(metric) else self.kind
            raise UsageError(f"The metric {self.metric} does not apply to {what}.")
        return replace(self, scorer=scorer)

    def is_served_by(self, component: Any) -> bool:
        """Whether the `tasks` of a component include this kind."""
        return component.tasks == ANY_TASK or self.kind in component.tasks

    def refuse_unserved(self, component: Any, name: str) -> None:
        """Raise `UsageError` unless they do."""
        if not self.is_served_by(component):
            raise UsageError(f"{name} is for {' and '.join(component.tasks)}, and cannot be used for {self.kind}.")

    @property
    def state(self) -> Mapping[str, Any]:
        """The fields that a subclass adds."""
        return {one.name: getattr(self, one.name) for one in fields(self)[len(fields(Task)) :]}


def like(tensor: Tensor, values: Sequence[float]) -> Tensor:
    return _on(tensor.device, tensor.dtype, tuple(values))


@lru_cache(maxsize=16)
def _on(device: torch.device, dtype: torch.dtype, values: tuple[float, ...]) -> Tensor:
    """Kept, since copying them to a GPU would make every step wait."""
    return torch.tensor(values, dtype=dtype, device=device)
