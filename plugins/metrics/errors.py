"""Metrics of predicted numbers, in the labels' own units."""

import math

import numpy as np

from good_backbones import Metric, Predictions


class _OfNumbers(Metric):
    tasks = ("regression",)
    is_share = False


class MeanAbsoluteError(_OfNumbers):
    """The mean distance between prediction and label."""

    title = "MAE"
    higher_is_better = False

    def score(self, predictions: Predictions) -> float:
        return float(np.abs(predictions.values - predictions.y).mean())


class RootMeanSquaredError(_OfNumbers):
    """The root of the mean squared distance between prediction and label."""

    title = "RMSE"
    higher_is_better = False

    def score(self, predictions: Predictions) -> float:
        return math.sqrt(np.square(predictions.values - predictions.y).mean())


class RSquared(_OfNumbers):
    """The share of the labels' variance that the predictions explain. It is below 0 if their mean would do better."""

    title = "R²"

    def score(self, predictions: Predictions) -> float:
        y = predictions.y.astype(np.float64)
        return float(1 - np.square(predictions.values - y).mean() / y.var()) if np.ptp(y) else math.nan


class Spearman(_OfNumbers):
    """The correlation between the ranks of predictions and labels."""

    title = "Spearman"

    def score(self, predictions: Predictions) -> float:
        if not np.ptp(predictions.y):
            return math.nan
        if not np.ptp(predictions.values):  # a constant answer, as in a first epoch, orders nothing
            return 0.0
        return float(np.corrcoef(_ranks(predictions.values), _ranks(predictions.y))[0, 1])


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ties share the mean of their ranks."""
    ordered = np.sort(values)
    return ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
