"""Metrics of how the nodes are ranked. Of two classes the second is the positive one; with more, each is in turn."""

import math

import numpy as np

from good_backbones import Metric, Predictions


class _OneAgainstRest(Metric):
    def score(self, predictions: Predictions) -> float:
        if predictions.num_classes == 2:
            return self._of_class(predictions, 1)
        values = self.by_class(predictions)
        return math.nan if np.isnan(values).all() else float(np.nanmean(values))

    def by_class(self, predictions: Predictions) -> np.ndarray:
        return np.array([self._of_class(predictions, index) for index in range(predictions.num_classes)])

    def _of_class(self, predictions: Predictions, index: int) -> float:
        positive, logits = predictions.y == index, predictions.logits
        if positive.all() or not positive.any():
            return math.nan
        # Not by probabilities, which round to 0 or 1 and would tie.
        two = predictions.num_classes == 2
        scores = logits[:, index] - logits[:, 1 - index] if two else predictions.log_probabilities[:, index]
        return self._of_sorted(np.sort(scores[positive]), np.sort(scores[~positive]))

    def _of_sorted(self, positives: np.ndarray, negatives: np.ndarray) -> float:
        raise NotImplementedError


class RocAuc(_OneAgainstRest):
    """The share of pairs of a positive and a negative node that are in order, with ties as halves."""

    title = "ROC-AUC"

    def _of_sorted(self, positives: np.ndarray, negatives: np.ndarray) -> float:
        halves = negatives.searchsorted(positives, "left").sum() + negatives.searchsorted(positives, "right").sum()
        return float(halves / (2 * len(positives) * len(negatives)))


class AveragePrecision(_OneAgainstRest):
    """The mean precision at the thresholds that the positive nodes set."""

    title = "Average precision"

    def _of_sorted(self, positives: np.ndarray, negatives: np.ndarray) -> float:
        true, false = (len(side) - side.searchsorted(positives, "left") for side in (positives, negatives))
        return float((true / (true + false)).mean())
