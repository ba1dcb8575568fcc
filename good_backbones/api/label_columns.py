"""The tasks whose labels are columns of numbers, in which any cell may be missing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import UsageError
from .metric import Metric, Predictions
from .task import Task, like

_SMALLEST = 1e-15
_QUADRATIC_UP_TO = 0.1
"""In standard deviations. Below it the absolute error is rounded off, so that its gradient fades near the optimum."""


@dataclass(frozen=True)
class LabelColumns(Task):
    """`y` is `[nodes, labels]`, with NaN where a label is missing. The model has one output for each label."""

    has_classes = False
    has_probabilities: ClassVar[bool] = False

    def cell_losses(self, outputs: Tensor, y: Tensor) -> Tensor:
        """`[nodes, labels]`. Missing labels come as 0, and their losses are dropped."""
        raise NotImplementedError

    def of_label(self, outputs: np.ndarray, y: np.ndarray) -> Predictions:
        """One label's known cells of `paired`, as a metric takes them."""
        return Predictions(outputs[:, None], y)

    def losses(self, logits: Tensor, y: Tensor) -> Tensor:
        """For each node, the mean over the labels that it has."""
        known = ~y.isnan()
        losses = self.cell_losses(logits, y.nan_to_num().to(logits.dtype))
        return losses.where(known, 0).sum(dim=1) / known.sum(dim=1).clamp_min(1)

    def balanced(self, y: np.ndarray) -> Task:
        raise UsageError(f"train.class_weight weighs classes, and {self.kind} has none.")

    def constant(self, seen: np.ndarray, y: np.ndarray) -> Predictions:
        usual = np.ma.median if self.metric == "mae" else np.ma.mean
        outputs = self.encode(torch.from_numpy(usual(np.ma.masked_invalid(seen), axis=0).astype(float).filled(np.nan)))
        return self.paired(outputs.expand(len(y), -1), torch.from_numpy(y))

    def adapted_metric(self, metric: Metric) -> Metric | None:
        return _OverLabels(metric, self.of_label) if self.is_served_by(metric) else None


@dataclass(frozen=True)
class Regression(LabelColumns):
    """One number or several for each node. The model learns them standardised."""

    metric: str = "mae"
    centre: Sequence[float] = (0.0,)
    scale: Sequence[float] = (1.0,)

    kind = "regression"
    default_metric = "mae"

    def prepared(self, y: np.ndarray) -> Task:
        centre, spread = (np.atleast_1d(of(y, axis=0, dtype=np.float64)) for of in (np.nanmean, np.nanstd))
        return replace(self, centre=tuple(centre.tolist()), scale=tuple(np.where(spread > 0, spread, 1).tolist()))

    def cell_losses(self, outputs: Tensor, y: Tensor) -> Tensor:
        """The absolute error under the metric `mae`, whose best answer is the median, and otherwise the squared one."""
        if self.metric == "mae":
            return F.smooth_l1_loss(outputs, self.encode(y), reduction="none", beta=_QUADRATIC_UP_TO)
        return F.mse_loss(outputs, self.encode(y), reduction="none")

    def decode(self, logits: Tensor) -> Tensor:
        """In the labels' own units."""
        return logits * like(logits, self.scale) + like(logits, self.centre)

    def encode(self, values: Tensor) -> Tensor:
        return (values - like(values, self.centre)) / like(values, self.scale)

    def predictions(self, logits: Tensor) -> Tensor:
        return self.decode(logits)

    def columns(self, values: np.ndarray, y: np.ndarray | None, names: Sequence[str]) -> dict[str, Any]:
        suffixes = [f"_{name}" for name in names] if len(names) > 1 else [""]
        return {**_named("prediction", suffixes, values), **_named("label", suffixes, y)}

    def paired(self, logits: Tensor, y: Tensor) -> Predictions:
        return Predictions(self.decode(logits.detach().cpu().double()).numpy(), y.cpu().numpy())


@dataclass(frozen=True)
class Multilabel(LabelColumns):
    """Several yes-or-no labels for each node, as 1 and 0."""

    metric: str = "roc_auc"

    kind = "multilabel"
    default_metric = "roc_auc"
    has_probabilities = True

    @classmethod
    def check_labels(cls, y: np.ndarray, names: Sequence[str]) -> None:
        for node, column in np.argwhere((y != 0) & (y != 1) & ~np.isnan(y))[:1]:
            raise UsageError(
                f"The label '{names[column]}' has the value {y[node, column]:g}, and multilabel takes yes or no, as 1 "
                "or 0. Leave unknown labels empty. For amounts, give --task regression."
            )

    def balanced(self, y: np.ndarray) -> Task:
        """The weights are those of each label's noes, followed by those of its yeses."""
        counts = np.stack([(y == 0).sum(axis=0), (y == 1).sum(axis=0)])
        weights = counts.sum(axis=0) / np.count_nonzero(counts, axis=0).clip(1) / counts.clip(1)
        return replace(self, class_weights=tuple(weights.ravel().tolist()))

    def cell_losses(self, outputs: Tensor, y: Tensor) -> Tensor:
        losses = F.binary_cross_entropy_with_logits(outputs, y, reduction="none")
        if self.class_weights is None:
            return losses
        noes, yeses = like(y, self.class_weights).chunk(2)
        return losses * noes.lerp(yeses, y)

    def decode(self, logits: Tensor) -> Tensor:
        """The probability of each label."""
        return logits.sigmoid()

    def encode(self, values: Tensor) -> Tensor:
        return values.logit(_SMALLEST)

    def predictions(self, logits: Tensor) -> Tensor:
        return (logits > 0).long()

    def columns(self, values: np.ndarray, y: np.ndarray | None, names: Sequence[str]) -> dict[str, Any]:
        suffixes = [f"_{name}" for name in names]
        answers = _named("prediction", suffixes, (values > 0.5).astype(np.int64))
        return {**answers, **_named("label", suffixes, y), **_named("p", suffixes, values)}

    def of_label(self, outputs: np.ndarray, y: np.ndarray) -> Predictions:
        return Predictions(np.column_stack([np.zeros_like(outputs), outputs]), y.astype(np.int64))

    def as_classes(self, predictions: Predictions) -> Predictions:
        return _cells(predictions, self.of_label, slice(None))


class _OverLabels(Metric):
    """The mean over the labels for which a metric is defined."""

    def __init__(self, metric: Metric, of_label: Callable[[np.ndarray, np.ndarray], Predictions]) -> None:
        self.metric, self.of_label = metric, of_label
        for name in ("title", "higher_is_better", "is_share"):
            setattr(self, name, getattr(metric, name))

    def score(self, predictions: Predictions) -> float:
        if self.metric.pools_labels:
            return self.metric.score_label(_cells(predictions, self.of_label, slice(None)))
        scores = self.by_class(predictions)
        return math.nan if np.isnan(scores).all() else float(np.nanmean(scores))

    def by_class(self, predictions: Predictions) -> np.ndarray:
        labels = (_cells(predictions, self.of_label, index) for index in range(predictions.num_classes))
        return np.array([self.metric.score_label(one) if len(one) else math.nan for one in labels])


def _cells(predictions: Predictions, of_label: Callable[..., Predictions], labels: int | slice) -> Predictions:
    known = ~np.isnan(y := predictions.y[:, labels])
    return of_label(predictions.logits[:, labels][known], y[known])


def _named(prefix: str, suffixes: Sequence[str], values: np.ndarray | None) -> dict[str, np.ndarray]:
    return {} if values is None else {prefix + name: column for name, column in zip(suffixes, values.T, strict=True)}
