"""The scores that predictions would get if they were as good as they claim, for any metric.

Labels are drawn from the calibrated probabilities, as in NannyML's confidence-based performance estimation. For
numbers, they are the predictions plus validation's errors, at the size that a second model expects for each node, as
in its direct loss estimation. Every array here has one value for each metric, signed so that higher is better.
"""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ...api.metric import Metric, Predictions
from .samples import ROWS, drawn, small_trees
from .signals import Predicted, Validated

_NODES = 5000
_DRAWN_LABELS = 30_000
_RESAMPLES = 60


class Scorer:
    def __init__(self, validated: Validated, metrics: Mapping[str, Metric]) -> None:
        self.validated, self.metrics, self.task = validated, metrics, validated.average.by_class
        self.signs = np.array([1 if one.higher_is_better else -1 for one in metrics.values()])
        self._known = self._paired(validated.predicted.sampled(None, validated.served), validated.y)
        self.validation = self.true(validated.predicted, validated.y)
        rng, count = np.random.default_rng(0), len(self._known)
        tiled = np.tile(np.arange(count), math.ceil(_NODES / count))
        shuffled = Predictions(
            self._known.logits[tiled], self._known.y[rng.permutation(tiled)], self.task.positive_class
        )
        self.skill = np.nan_to_num(self.validation - self._scores(shuffled)).clip(0)
        """How much better the model is on validation than with its answers given to the wrong nodes."""

    @cached_property
    def deviation(self) -> np.ndarray:
        """The standard error on n nodes is this over the root of n."""
        rng, size = np.random.default_rng(0), min(len(self._known), ROWS)
        scores = [self._scores(self._known[rng.integers(len(self._known), size=size)]) for _ in range(_RESAMPLES)]
        return np.ma.masked_invalid(scores).std(axis=0, ddof=1).filled(np.nan) * math.sqrt(size)

    def true(self, predicted: Predicted, y: np.ndarray) -> np.ndarray:
        scores = self._scores(self._paired(predicted.sampled(None, self.validated.served), y))
        return self._with_accuracy(scores, lambda: np.mean(predicted.classes == y))

    def expected(self, predicted: Predicted, sample: np.ndarray | None, priors: np.ndarray | None = None) -> np.ndarray:
        """`sample` has the features of the `drawn` nodes, if known. `priors` replace the classes' on validation."""
        rng, most = np.random.default_rng(0), _NODES if self.task.has_probabilities else ROWS
        logits, known = predicted.sampled(most), self.validated.y
        moved = 0 if priors is None else np.log(priors * len(known) / np.bincount(known))
        values = self.task.decode(logits + logits.new_tensor(moved - predicted.average.offsets)).numpy()
        repeats = math.ceil(_DRAWN_LABELS / len(values))
        # Each node's draws are spread evenly, which leaves little noise.
        chances = (np.arange(repeats)[:, None, None] + rng.random((repeats, *values.shape))) / repeats
        if self.task.has_classes:
            y = (chances[..., :1] > values.cumsum(axis=1)[:, :-1]).sum(axis=2).ravel()
        elif self.task.has_probabilities:
            y = (chances < values).reshape(-1, values.shape[1]).astype(np.float32)
        else:
            inputs = self._inputs(predicted, sample)
            errors = [
                np.quantile(residuals, chances[..., label]) * _positive(model.predict(inputs, num_threads=1))
                for label, (model, residuals) in enumerate(self._error_models)
            ]
            y = (values + np.stack(errors, axis=2)).reshape(-1, values.shape[1])
            y = np.where((known < 0).any(axis=0), y, y.clip(0))  # amounts that are never negative stay so
        scores = self._scores(self._paired(predicted.sampled(most, self.validated.served).repeat(repeats, 1), y))
        return self._with_accuracy(scores, predicted.confidence.mean)

    def _with_accuracy(self, scores: np.ndarray, exact: Callable[[], Any]) -> np.ndarray:
        """Of the calibrated ensemble on every node, as the other signals are."""
        if self.task.has_classes and "accuracy" in self.metrics:
            scores[list(self.metrics).index("accuracy")] = exact()
        return scores

    @cached_property
    def _error_models(self) -> list[tuple[Any, np.ndarray]]:
        """For each label, a model of the size of a node's error, and validation's errors over that size."""
        validated, found = self.validated, []
        inputs = self._inputs(validated.predicted, validated.samples.get(validated.splits[0]))
        for errors in (drawn(validated.y) - drawn(self._known.logits)).T:
            known = ~np.isnan(errors) | np.isnan(errors).all()  # a label that validation lacks stays undefined
            model = small_trees(inputs[known], np.nan_to_num(np.abs(errors[known])), "l2")
            found.append((model, errors[known] / _positive(model.predict(inputs[known], num_threads=1))))
        return found

    def _inputs(self, predicted: Predicted, sample: np.ndarray | None) -> np.ndarray:
        members = predicted.average.by_member(map(drawn, predicted.logits)).numpy()
        features = [sample] if sample is not None and self.validated.samples else []
        return np.hstack([members.mean(axis=0), members.std(axis=0), *features])

    def _paired(self, logits: torch.Tensor, y: np.ndarray) -> Predictions:
        return self.task.paired(logits, torch.from_numpy(y))

    def _scores(self, predictions: Predictions) -> np.ndarray:
        return self.signs * [score_or_nan(metric, predictions) for metric in self.metrics.values()]


def score_or_nan(metric: Metric, predictions: Predictions) -> float:
    try:
        return metric.score(predictions)
    except Exception:  # a plugin's metric that fails here gets no estimate
        return math.nan


def _positive(sizes: np.ndarray) -> np.ndarray:
    return sizes.clip(max(0.05 * sizes.mean(), 1e-30))
