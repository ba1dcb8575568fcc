"""What one model, or a weighted mean of several, does on validation nodes and on a target. No target label is here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...api.mapped import row_blocks
from ...api.metric import Predictions
from ..calibration import calibrate, temperature_where
from .statistics import Behaviour
from .validation import Reference, Validation

_SMALLEST = 1e-30


class Answers(NamedTuple):
    """What is kept of `[nodes, classes]` probabilities, which come a block of nodes at a time."""

    classes: np.ndarray
    confidence: np.ndarray
    shares: np.ndarray
    """The mean probability of each class."""
    variances: np.ndarray

    @classmethod
    def of(cls, blocks: Iterable[np.ndarray]) -> "Answers":
        found = [(one.argmax(axis=1), one.max(axis=1), one.sum(axis=0), (one**2).sum(axis=0)) for one in blocks]
        classes, confidence, *sums = zip(*found, strict=True)
        shares, squares = np.sum(sums, axis=1) / sum(map(len, classes))
        return cls(np.concatenate(classes), np.concatenate(confidence), shares, (squares - shares**2).clip(0))


@dataclass(frozen=True, eq=False)
class Side:
    """The mixture on some nodes."""

    mixture: "Mixture"
    logits: Sequence[np.ndarray]
    """Each member's."""
    energy: np.ndarray
    homophily: float | None
    isolation: float

    def __len__(self) -> int:
        return len(self.energy)

    def blocks(self) -> Iterator[np.ndarray]:
        """The probabilities of one block of nodes after another."""
        for rows in row_blocks(len(self), len(self.logits) * self.logits[0].shape[1]):
            yield self.mixture.probabilities(one[rows] for one in self.logits)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """All at once, so not for a large target."""
        return np.concatenate(list(self.blocks()))

    @cached_property
    def answers(self) -> Answers:
        return Answers.of(self.blocks())

    @property
    def classes(self) -> np.ndarray:
        return self.answers.classes

    @property
    def confidence(self) -> np.ndarray:
        return self.answers.confidence

    @property
    def shares(self) -> np.ndarray:
        return self.answers.shares

    @cached_property
    def agreement(self) -> np.ndarray:
        """For each node, the share of the members that answer as the mixture does."""
        return np.mean([Predictions(one, self.classes).classes == self.classes for one in self.logits], axis=0)


class Mixture:
    """The members' probabilities are calibrated, weighted, and calibrated once more, all on ID validation."""

    def __init__(self, references: Sequence[Reference], weights: Sequence[float], balance: float = 0.0) -> None:
        """The probabilities are then divided by the classes' shares to the power `balance`."""
        self.references, self.weights = references, np.array(weights) / sum(weights)
        self.splits = [split for split in references[0].validation if all(split in r.validation for r in references)]
        validation = self._validation(self.splits[0])
        self.temperatures = [calibrate(Predictions(one.behaviour.logits, one.y)).temperature for one in validation]
        mixed = self._mixed(one.behaviour.logits for one in validation)
        self.temperature = calibrate(Predictions(mixed, validation[0].y)).temperature
        self.offsets = -balance * np.log(np.bincount(validation[0].y, minlength=mixed.shape[1]).clip(1))

    def calibrated(self, logits: Iterable[np.ndarray]) -> np.ndarray:
        """`[members, nodes, classes]`."""
        return np.stack([softmax(one / heat) for one, heat in zip(logits, self.temperatures, strict=True)])

    def probabilities(self, logits: Iterable[np.ndarray]) -> np.ndarray:
        return softmax(self._mixed(logits) / self.temperature + self.offsets)

    def side(self, members: Sequence[Behaviour]) -> Side:
        known = [one.homophily for one in members if one.homophily is not None]
        energy = self.weights @ np.stack(
            [one.energy / heat for one, heat in zip(members, self.temperatures, strict=True)]
        )
        homophily = float(self.weights @ known) if known else None
        return Side(self, [one.logits for one in members], energy, homophily, members[0].isolation)

    def validation(self, split: str) -> tuple[Side, np.ndarray]:
        """With its labels."""
        members = self._validation(split)
        return self.side([one.behaviour for one in members]), members[0].y

    def without_edges(self) -> Side | None:
        """The first validation set under that simulated shift."""
        members = zip(self._validation(self.splits[0]), self.references, strict=True)
        changed = [
            replace(v.behaviour, logits=r.without_edges, homophily=None, isolation=1)
            for v, r in members
            if r.without_edges is not None
        ]
        return self.side(changed) if len(changed) == len(self.references) else None

    def _validation(self, split: str) -> list[Validation]:
        return [reference.validation[split] for reference in self.references]

    def _mixed(self, logits: Iterable[np.ndarray]) -> np.ndarray:
        return log(np.tensordot(self.weights, self.calibrated(logits), 1))


@dataclass(frozen=True)
class Evidence:
    mixture: Mixture
    target: Side
    has_diverse_members: bool = False
    """They are different networks, whose agreement says more than that of one network's seeds."""

    @cached_property
    def validation(self) -> Side:
        return self.mixture.validation(self.mixture.splits[0])[0]

    @cached_property
    def right(self) -> np.ndarray:
        """For each validation node."""
        return self.validation.classes == self.labels

    @property
    def labels(self) -> np.ndarray:
        return self.mixture.references[0].validation[self.mixture.splits[0]].y

    def lag_of(self, member: int) -> float:
        """How far one member's validation accuracy is below the mixture's."""
        logits = self.mixture.references[member].validation[self.mixture.splits[0]].behaviour.logits
        return float(self.right.mean() - (logits.argmax(axis=1) == self.labels).mean())

    @property
    def confidence_loss(self) -> float:
        return float(self.validation.confidence.mean() - self.target.confidence.mean())

    @property
    def share_shift(self) -> float:
        """How far the predicted class shares moved, in total variation."""
        return total_variation(self.validation.shares, self.target.shares)


def as_sure_as(probabilities: np.ndarray, confidence: float) -> np.ndarray:
    """With the temperature that gives this mean confidence. Adapting makes a model sure, right or not."""
    logits = log(probabilities)
    return softmax(logits / temperature_where(lambda heat: softmax(logits / heat).max(axis=1).mean() > confidence))


def total_variation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.abs(first - second).sum() / 2)


def softmax(logits: np.ndarray) -> np.ndarray:
    return Predictions(logits, np.zeros(0)).probabilities


def log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.clip(_SMALLEST))
