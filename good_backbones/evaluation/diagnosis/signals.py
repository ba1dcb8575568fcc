"""What an ensemble predicts on validation nodes and on a target, and how the two differ. No target label is here."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...api.mapped import row_blocks
from ...api.metric import Predictions
from ...api.task import Task
from ..ensemble import Average
from .changes import Changes
from .samples import drawn
from .statistics import Statistics
from .validation import ValidationOutputs

_CLEAR = 2.5
_LEAST_REACH = 0.1
"""Between the classes' mean probabilities. Below it, the correction would be mostly noise."""


class Answers(NamedTuple):
    """What is kept of `[nodes, classes]` probabilities, which come a chunk of nodes at a time."""

    classes: np.ndarray
    confidence: np.ndarray
    priors: np.ndarray
    """The mean probability of each class."""
    variances: np.ndarray

    @classmethod
    def of(cls, chunks: Iterable[np.ndarray]) -> "Answers":
        found = [(one.argmax(axis=1), one.max(axis=1), one.sum(axis=0), (one**2).sum(axis=0)) for one in chunks]
        classes, confidence, *sums = zip(*found, strict=True)
        priors, squares = np.sum(sums, axis=1) / sum(map(len, classes))
        return cls(np.concatenate(classes), np.concatenate(confidence), priors, (squares - priors**2).clip(0))


class Predicted:
    """An ensemble's predictions on some nodes, from the statistics of its members."""

    def __init__(self, average: Average, members: Sequence[Statistics]) -> None:
        self.average, self.logits, self.isolation = average, [one.logits for one in members], members[0].isolation
        energies = [one.energy / by for one, by in zip(members, average.temperatures, strict=True)]
        self.energy: np.ndarray = average.weights @ np.stack(energies)
        known = [one.homophily for one in members if one.homophily is not None]
        self.homophily = float(average.weights @ known) if known else None
        self.classes, self.confidence, self.priors, self.variances = Answers.of(self._chunks())

    def __len__(self) -> int:
        return len(self.energy)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """All at once, so not for a large target."""
        return np.concatenate(list(self._chunks()))

    @cached_property
    def agreement(self) -> np.ndarray:
        """For each node, the share of the members that answer as the ensemble does, or how near their numbers are."""
        if self.average.task.has_classes:
            return np.mean([Predictions(one, self.classes).classes == self.classes for one in self.logits], axis=0)
        each = self.average.by_member(map(drawn, self.logits)).numpy()
        return 1 - np.abs(each - each.mean(axis=0)).mean(axis=(0, 2)) / self._scale

    def sampled(self, most: int | None = None, average: Average | None = None) -> Tensor:
        """The logits of all nodes or of `drawn` ones, under the ensemble's own average or another."""
        return (average or self.average).logits(one if most is None else drawn(one, most) for one in self.logits)

    @property
    def _scale(self) -> float:
        """What one output is worth near the typical label."""
        step = self.average.task.decode(torch.tensor([[-0.5], [0.5]]).expand(2, len(self.priors)).double())
        return 1.0 if self.average.task.has_probabilities else float((step[1] - step[0]).abs().mean())

    def _chunks(self) -> Iterator[np.ndarray]:
        for rows in row_blocks(len(self), len(self.logits) * self.logits[0].shape[1]):
            yield self.average.values(one[rows] for one in self.logits)


class Validated:
    """An ensemble that is calibrated on the first of its validation sets, with what it predicts on each."""

    def __init__(
        self, task: Task, members: Sequence[ValidationOutputs], weights: Sequence[float], balance: float = 0.0
    ) -> None:
        self.members, self.profile, self.samples = members, members[0].profile, members[0].samples
        self.splits = [split for split in members[0].y if all(split in one.y for one in members)]
        self.y = members[0].y[self.splits[0]]
        self.average = Average.calibrated(task, weights, self.logits(self.splits[0]), self.y, balance)
        self.served = self.average
        """The average that the model predicts with. That of a run is not calibrated."""

    def logits(self, split: str) -> list[np.ndarray]:
        """Each member's."""
        return [one.statistics[split].logits for one in self.members]

    def on(self, split: str) -> tuple[Predicted, np.ndarray]:
        """With the labels."""
        return Predicted(self.average, [one.statistics[split] for one in self.members]), self.members[0].y[split]

    @cached_property
    def predicted(self) -> Predicted:
        return self.on(self.splits[0])[0]

    @cached_property
    def right(self) -> np.ndarray:
        """For each node of the first set."""
        return self.predicted.classes == self.y

    @cached_property
    def variation(self) -> float:
        """How far the predictions on the first set are from their mean."""
        return max(float(np.abs(self.predicted.probabilities - self.predicted.priors).sum(axis=1).mean()), 1e-30)

    @property
    def reliance_on_edges(self) -> float:
        """How far the predictions move without edges, over `variation`. A model that cannot do without has 1."""
        if self.without_edges is None:
            return 1.0
        return np.abs(self.without_edges.probabilities - self.predicted.probabilities).sum(1).mean() / self.variation

    @cached_property
    def without_edges(self) -> Predicted | None:
        """The first set under that simulated shift."""
        changed = [
            replace(one.statistics[self.splits[0]], logits=one.without_edges, homophily=None, isolation=1)
            for one in self.members
            if one.without_edges is not None
        ]
        return Predicted(self.average, changed) if len(changed) == len(self.members) else None


@dataclass(frozen=True)
class Signals:
    validated: Validated
    target: Predicted
    has_diverse_members: bool = False
    """They are different networks, whose agreement says more than that of one network's seeds."""
    changes: Changes = field(default_factory=Changes)

    @property
    def lost_edges(self) -> float:
        """How far the target has gone from validation's degrees towards none."""
        return (self.target.isolation - self.validation.isolation) / max(1 - self.validation.isolation, 1e-12)

    @property
    def validation(self) -> Predicted:
        return self.validated.predicted

    @property
    def confidence_loss(self) -> float:
        return float(self.validation.confidence.mean() - self.target.confidence.mean())

    @property
    def prior_shift(self) -> float:
        """How far the predicted class priors moved, in total variation."""
        return total_variation(self.validation.priors, self.target.priors)

    @cached_property
    def corrected_priors(self) -> np.ndarray | None:
        """Of two classes, those that would explain a clear move of the mean probability (Lipton et al. 2018).

        The mean itself moves much less than the true share, unless the model is nearly always right.
        """
        known, target, y = self.validation, self.target, self.validated.y
        if not known.average.task.has_classes or len(known.priors) != 2 or len(np.unique(y)) != 2:
            return None
        moved = target.priors[1] - known.priors[1]
        reach = known.probabilities[y == 1, 1].mean() - known.probabilities[y == 0, 1].mean()
        error = math.sqrt(known.variances[1] * (1 / len(known) + 1 / len(target)))
        if abs(moved) <= _CLEAR * error or reach < _LEAST_REACH:
            return None
        share = float(np.clip(y.mean() + moved / reach, y.mean() / 10, 1 - (1 - y.mean()) / 10))
        return np.array([1 - share, share])


def total_variation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.abs(first - second).sum() / 2)
