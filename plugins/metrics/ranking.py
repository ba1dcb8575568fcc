"""Metrics of how the nodes are ranked. They are about the positive class, or without one about each in turn."""

import math
from typing import ClassVar, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from good_backbones import Metric, Predictions


class _Areas(NamedTuple):
    roc: float = math.nan
    precision: float = math.nan


# Sorting is the cost, and one sort serves both metrics, overall and by class.
_known: WeakKeyDictionary[Predictions, dict[int, _Areas]] = WeakKeyDictionary()


class _OneAgainstRest(Metric):
    area: ClassVar[str]
    tasks = ("classification", "multilabel")
    is_binary = True

    def score(self, predictions: Predictions) -> float:
        if predictions.positive_class is not None:
            return self._of_class(predictions, predictions.positive_class)
        if predictions.num_classes == 2:
            return self._of_class(predictions, 1)
        values = self.by_class(predictions)
        return math.nan if np.isnan(values).all() else float(np.nanmean(values))

    def by_class(self, predictions: Predictions) -> np.ndarray:
        return np.array([self._of_class(predictions, index) for index in range(predictions.num_classes)])

    def _of_class(self, predictions: Predictions, index: int) -> float:
        known = _known.setdefault(predictions, {})
        if index not in known:
            known[index] = _areas(predictions, index)
        return getattr(known[index], self.area)


class RocAuc(_OneAgainstRest):
    """The share of pairs of a positive and a negative node that are in order, with ties as halves."""

    title = "ROC-AUC"
    area = "roc"


class AveragePrecision(_OneAgainstRest):
    """The mean precision at the thresholds that the positive nodes set."""

    title = "Average precision"
    area = "precision"


def _areas(predictions: Predictions, index: int) -> _Areas:
    positive, logits = predictions.y == index, predictions.logits
    if positive.all() or not positive.any():
        return _Areas()
    # Not by probabilities, which round to 0 or 1 and would tie.
    two = predictions.num_classes == 2
    scores = logits[:, index] - logits[:, 1 - index] if two else predictions.log_probability_of(index)
    positives, negatives = scores[positive], scores[~positive]
    positives.sort()
    negatives.sort()
    below = negatives.searchsorted(positives, "left")
    halves = below.sum() + negatives.searchsorted(positives, "right").sum()
    true, false = len(positives) - positives.searchsorted(positives, "left"), len(negatives) - below
    return _Areas(float(halves / (2 * len(positives) * len(negatives))), float((true / (true + false)).mean()))
