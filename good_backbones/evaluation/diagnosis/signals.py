"""What an ensemble predicts on validation nodes and on a target, and how the two differ. No target label is here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...api.mapped import row_blocks
from ...api.metric import Predictions
from ...api.task import Task
from ..ensemble import Average
from .statistics import Statistics
from .validation import ValidationOutputs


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
        """For each node, the share of the members that answer as the ensemble does."""
        return np.mean([Predictions(one, self.classes).classes == self.classes for one in self.logits], axis=0)

    def _chunks(self) -> Iterator[np.ndarray]:
        for rows in row_blocks(len(self), len(self.logits) * self.logits[0].shape[1]):
            yield self.average.probabilities(one[rows] for one in self.logits)


class Validated:
    """An ensemble that is calibrated on the first of its validation sets, with what it predicts on each."""

    def __init__(
        self, task: Task, members: Sequence[ValidationOutputs], weights: Sequence[float], balance: float = 0.0
    ) -> None:
        self.members, self.profile = members, members[0].profile
        self.splits = [split for split in members[0].y if all(split in one.y for one in members)]
        self.y = members[0].y[self.splits[0]]
        self.average = Average.calibrated(task, weights, self.logits(self.splits[0]), self.y, balance)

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


def total_variation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.abs(first - second).sum() / 2)
