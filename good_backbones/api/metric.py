"""A metric turns predictions and labels into one number."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from . import mapped
from .dataset import CLASSIFICATION
from .mapped import row_blocks

_RESAMPLES = 200
_LARGEST_RESAMPLE = 2000


def by_rows(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """`function(values)`, for a function that reduces each row to a number."""
    if values.size <= mapped.VALUES_PER_BLOCK:
        return function(values)
    return np.concatenate([function(values[rows]) for rows in row_blocks(*values.shape)])


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's output on some labelled nodes."""

    logits: np.ndarray
    """`[nodes, classes]`, also where the model has one logit. A metric gets several labels one at a time."""
    y: np.ndarray
    """The true labels."""
    positive_class: int | None = None
    """What a binary metric is about. None stands for the second of two classes, and for each in turn of more."""

    @classmethod
    def constant(cls, logits: np.ndarray, y: np.ndarray) -> "Predictions":
        """The same `[classes]` logits for every node."""
        return cls(np.broadcast_to(logits, (len(y), len(logits))), y)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, nodes: np.ndarray) -> "Predictions":
        return Predictions(self.logits[nodes], self.y[nodes], self.positive_class)

    @property
    def num_classes(self) -> int:
        return self.logits.shape[1]

    @property
    def values(self) -> np.ndarray:
        """In regression, the predicted number of each node, in the label's units."""
        return self.logits[:, 0]

    @cached_property
    def classes(self) -> np.ndarray:
        """The predicted class of each node."""
        return by_rows(lambda logits: logits.argmax(axis=1), self.logits)

    @cached_property
    def log_probabilities(self) -> np.ndarray:
        """In float64, so twice the size of the logits. `log_probability_of` needs one number a node."""
        values = np.subtract(self.logits, self._highest[:, None], dtype=np.float64)
        values -= self._log_sums[:, None]
        return values

    @cached_property
    def probabilities(self) -> np.ndarray:
        """`[nodes, classes]`, in float64."""
        return np.exp(self.log_probabilities)

    def log_probability_of(self, classes: int | np.ndarray) -> np.ndarray:
        """`[nodes]`: of one class, or of a class for each node."""
        return np.subtract(self._logit_of(classes), self._highest, dtype=np.float64) - self._log_sums

    def _logit_of(self, classes: int | np.ndarray) -> np.ndarray:
        return (
            self.logits[np.arange(len(classes)), classes]
            if isinstance(classes, np.ndarray)
            else self.logits[:, classes]
        )

    @cached_property
    def _highest(self) -> np.ndarray:
        return self._logit_of(self.classes)

    @cached_property
    def _log_sums(self) -> np.ndarray:
        sums = np.empty(len(self.logits))
        for rows in row_blocks(*self.logits.shape):
            shifted = np.subtract(self.logits[rows], self._highest[rows, None], dtype=np.float64)
            sums[rows] = np.exp(shifted, out=shifted).sum(axis=1)
        return np.log(sums)


class Metric:
    """Only `score` must be written. It returns NaN where it is undefined."""

    title: ClassVar[str] = ""
    """For tables. By default the registered name."""
    higher_is_better: ClassVar[bool] = True
    is_share: ClassVar[bool] = True
    """It lies between 0 and 1, and tables show it in %."""
    tasks: ClassVar[tuple[str, ...]] = (CLASSIFICATION,)
    """The kinds of task that it serves. Over several labels, the score is the mean of those that are defined."""
    pools_labels: ClassVar[bool] = False
    """It gets the cells of all labels at once instead."""
    is_binary: ClassVar[bool] = False
    """It is about `positive_class`, which results then name."""

    def score(self, predictions: Predictions) -> float:
        """One number for these nodes."""
        raise NotImplementedError

    def score_label(self, predictions: Predictions) -> float:
        """Of one of several labels. A yes-or-no label comes as two classes."""
        return self.score(predictions)

    def applies(self, num_classes: int) -> bool:
        """Whether it is defined for so many classes."""
        return True

    def by_class(self, predictions: Predictions) -> np.ndarray:
        """One value for each class; by default the score on its nodes."""
        members = (predictions[predictions.y == index] for index in range(predictions.num_classes))
        return np.array([self.score(nodes) if len(nodes) else math.nan for nodes in members])

    def chance(self, y: np.ndarray, num_classes: int) -> float:
        """The score without any knowledge of a node; by default that of always answering the commonest class."""
        answer = (np.arange(num_classes) == np.bincount(y).argmax()).astype(np.float64)
        return self.score(Predictions.constant(answer, y))

    def standard_error(self, predictions: Predictions) -> float:
        """How far the score would vary over other draws of as many nodes; by default from a bootstrap."""
        count, rng = len(predictions), np.random.default_rng(0)
        size = min(count, _LARGEST_RESAMPLE)
        scores = np.array([self.score(predictions[rng.integers(count, size=size)]) for _ in range(_RESAMPLES)])
        scores = scores[~np.isnan(scores)]
        return float(scores.std(ddof=1)) * math.sqrt(size / count) if len(scores) > 1 else math.nan
