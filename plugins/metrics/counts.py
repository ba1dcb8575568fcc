"""Metrics of the predicted classes."""

import math
from typing import ClassVar

import numpy as np

from good_backbones import Metric, Predictions


class Accuracy(Metric):
    """The share of nodes whose class is right. For one class, that is its recall."""

    title = "Accuracy"

    def score(self, predictions: Predictions) -> float:
        return int((predictions.classes == predictions.y).sum()) / len(predictions)

    def by_class(self, predictions: Predictions) -> np.ndarray:
        return _recalls(predictions)

    def standard_error(self, predictions: Predictions) -> float:
        """After Agresti and Coull (1998): a few nodes that are all right still leave doubt."""
        count = len(predictions) + 4
        share = (self.score(predictions) * len(predictions) + 2) / count
        return math.sqrt(share * (1 - share) / count)


class BalancedAccuracy(Metric):
    """The mean recall of the classes that have nodes."""

    title = "Balanced accuracy"

    def score(self, predictions: Predictions) -> float:
        return float(np.nanmean(self.by_class(predictions)))

    def by_class(self, predictions: Predictions) -> np.ndarray:
        return _recalls(predictions)


class MacroF1(BalancedAccuracy):
    """The mean F1 score of the classes or labels that have nodes or are predicted."""

    title = "Macro F1"
    tasks: ClassVar[tuple[str, ...]] = ("classification", "multilabel")

    def score_label(self, predictions: Predictions) -> float:
        """That of its yeses."""
        return float(self.by_class(predictions)[1])

    def by_class(self, predictions: Predictions) -> np.ndarray:
        right, labelled, predicted = _counts(predictions)
        return 2 * right / np.where(labelled + predicted, labelled + predicted, np.nan)

    def chance(self, y: np.ndarray, num_classes: int) -> float:
        """Guessing by the class shares, which beats any one answer."""
        return 1 / len(np.unique(y))


class MicroF1(MacroF1):
    """The F1 score of the yeses of all labels together."""

    title = "Micro F1"
    tasks = ("multilabel",)
    pools_labels = True


def _recalls(predictions: Predictions) -> np.ndarray:
    right, labelled, _ = _counts(predictions)
    return right / np.where(labelled, labelled, np.nan)


def _counts(predictions: Predictions) -> list[np.ndarray]:
    """For each class: its nodes that are right, all its nodes, and the nodes that it is predicted for."""
    y, classes = predictions.y, predictions.classes
    return [np.bincount(values, minlength=predictions.num_classes) for values in (y[y == classes], y, classes)]
