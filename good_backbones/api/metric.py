"""A metric turns predictions and labels into one number."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

_RESAMPLES = 200
_LARGEST_RESAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's output on some labelled nodes."""

    logits: np.ndarray
    """`[nodes, classes]`, also where the model has one logit."""
    y: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, nodes: np.ndarray) -> "Predictions":
        return Predictions(self.logits[nodes], self.y[nodes])

    @property
    def num_classes(self) -> int:
        return self.logits.shape[1]

    @cached_property
    def classes(self) -> np.ndarray:
        """The predicted class of each node."""
        return self.logits.argmax(axis=1)

    @cached_property
    def log_probabilities(self) -> np.ndarray:
        shifted = self.logits.astype(np.float64) - self.logits.max(axis=1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))

    @cached_property
    def probabilities(self) -> np.ndarray:
        return np.exp(self.log_probabilities)


class Metric:
    """Only `score` must be written. It returns NaN where it is undefined."""

    title: ClassVar[str] = ""
    """For tables. By default the registered name."""
    higher_is_better: ClassVar[bool] = True
    is_share: ClassVar[bool] = True
    """It lies between 0 and 1, and tables show it in %."""

    def score(self, predictions: Predictions) -> float:
        raise NotImplementedError

    def applies(self, num_classes: int) -> bool:
        return True

    def by_class(self, predictions: Predictions) -> np.ndarray:
        """One value for each class; by default the score on its nodes."""
        members = (predictions[predictions.y == index] for index in range(predictions.num_classes))
        return np.array([self.score(nodes) if len(nodes) else math.nan for nodes in members])

    def chance(self, y: np.ndarray, num_classes: int) -> float:
        """The score without any knowledge of a node; by default that of always answering the commonest class."""
        answer = (np.arange(num_classes) == np.bincount(y).argmax()).astype(np.float64)
        return self.score(Predictions(np.tile(answer, (len(y), 1)), y))

    def standard_error(self, predictions: Predictions) -> float:
        """How far the score would vary over other draws of as many nodes; by default from a bootstrap."""
        count, rng = len(predictions), np.random.default_rng(0)
        size = min(count, _LARGEST_RESAMPLE)
        scores = np.array([self.score(predictions[rng.integers(count, size=size)]) for _ in range(_RESAMPLES)])
        scores = scores[~np.isnan(scores)]
        return float(scores.std(ddof=1)) * math.sqrt(size / count) if len(scores) > 1 else math.nan
