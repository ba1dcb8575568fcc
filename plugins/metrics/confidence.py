"""Metrics of the probabilities."""

import math

import numpy as np

from good_backbones import Metric, Predictions

BINS = 15


class LogLoss(Metric):
    """The mean of minus the log-probability of the label."""

    title = "Log loss"
    higher_is_better = False
    is_share = False

    def score(self, predictions: Predictions) -> float:
        return float(-predictions.log_probabilities[np.arange(len(predictions)), predictions.y].mean())


class CalibrationError(Metric):
    """The mean distance between confidence and accuracy, over 15 equal bins of confidence (Guo et al. 2017)."""

    title = "Calibration error"
    higher_is_better = False

    def score(self, predictions: Predictions) -> float:
        return _error(predictions.probabilities.max(axis=1), predictions.classes == predictions.y)

    def by_class(self, predictions: Predictions) -> np.ndarray:
        """Of each class's probability, against whether the node has that class."""
        columns = enumerate(predictions.probabilities.T)
        return np.array([_error(p, has) if (has := predictions.y == index).any() else math.nan for index, p in columns])


def _error(probabilities: np.ndarray, true: np.ndarray) -> float:
    bins = np.minimum((probabilities * BINS).astype(np.int64), BINS - 1)
    return float(np.abs(np.bincount(bins, probabilities - true)).sum() / len(true))
