"""Metrics of the probabilities."""

import math

import numpy as np

from good_backbones import Metric, Predictions

BINS = 15


class LogLoss(Metric):
    """The mean of minus the log-probability of the label."""

    title = "Log loss"
    tasks = ("classification", "multilabel")
    higher_is_better = False
    is_share = False

    def score(self, predictions: Predictions) -> float:
        return float(-predictions.log_probability_of(predictions.y).mean())

    def by_class(self, predictions: Predictions) -> np.ndarray:
        y, width = predictions.y, predictions.num_classes
        counts = np.bincount(y, minlength=width)
        return np.bincount(y, -predictions.log_probability_of(y), width) / np.where(counts, counts, np.nan)


class CalibrationError(Metric):
    """The mean distance between confidence and accuracy, over 15 equal bins of confidence (Guo et al. 2017)."""

    title = "Calibration error"
    higher_is_better = False

    def score(self, predictions: Predictions) -> float:
        return _error(predictions, predictions.classes)

    def by_class(self, predictions: Predictions) -> np.ndarray:
        """Of each class's probability, against whether the node has that class."""
        counts = np.bincount(predictions.y, minlength=predictions.num_classes)
        return np.array([_error(predictions, index) if count else math.nan for index, count in enumerate(counts)])


def _error(predictions: Predictions, classes: int | np.ndarray) -> float:
    probabilities, true = np.exp(predictions.log_probability_of(classes)), predictions.y == classes
    bins = np.minimum((probabilities * BINS).astype(np.int64), BINS - 1)
    return float(np.abs(np.bincount(bins, probabilities - true)).sum() / len(true))
