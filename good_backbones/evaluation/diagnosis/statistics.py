"""Statistics of an unadapted model's predictions on some nodes, together with those on their neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...api.dataset import Dataset
from ...api.graph import Graph
from ...api.metric import by_rows
from ...api.task import Task
from ..inference import Outputs
from ..subsets import Subset
from .edges import counts_into, sums_into

_SMOOTHING_STEPS = 2


@dataclass(frozen=True)
class Statistics:
    logits: np.ndarray
    """`[nodes, classes]`."""
    energy: np.ndarray
    """High for a node unlike those of training (Wu, Chen, Yang and Yan: GNNSafe. ICLR 2023)."""
    homophily: float | None
    """The share of their edges whose ends get the same class."""
    isolation: float
    """The mean of 1 / (1 + degree): how much of what the nodes have to go on is their own features."""


class _ByNode(NamedTuple):
    energy: np.ndarray
    neighbours: np.ndarray
    """The edges into a node, without self-loops."""
    alike: np.ndarray
    """Those of them whose ends get the same class."""


class NodeStatistics:
    """Goes over a graph's edges once for all of its subsets."""

    def __init__(self, dataset: Dataset, task: Task, found: Outputs) -> None:
        """`found` holds every node of the graphs that will be asked about."""
        self._dataset, self._task, self._found = dataset, task, found
        self._known: dict[Graph, _ByNode] = {}

    def of(self, subsets: Sequence[Subset]) -> Statistics:
        for subset in subsets:
            if subset.graph not in self._known:
                self._known[subset.graph] = self._by_node(subset)
        by_subset = ([values[subset.rows] for values in self._known[subset.graph]] for subset in subsets)
        energy, neighbours, alike = map(np.concatenate, zip(*by_subset, strict=True))
        logits = self._logits(subsets[0]) if len(subsets) == 1 else np.concatenate(list(map(self._logits, subsets)))
        homophily = float(alike.sum() / neighbours.sum()) if neighbours.any() and self._task.has_classes else None
        return Statistics(logits, energy, homophily, float((1 / (1 + neighbours)).mean()))

    def _logits(self, subset: Subset) -> np.ndarray:
        return self._task.class_logits(self._found[subset].logits).cpu().float().numpy()

    def _by_node(self, subset: Subset) -> _ByNode:
        """The energy is averaged twice with the neighbours' mean."""
        data = subset.data_in(self._dataset)
        of_logits = partial(_energy, self._task)
        energy = of_logits(np.zeros((1, self._task.num_classes), np.float32)).repeat(data.num_nodes)
        classes = np.zeros(data.num_nodes, np.min_scalar_type(self._task.num_classes))  # small enough for the cache
        for other in (other for other in self._found if other.index == subset.index):
            logits = self._logits(other)
            energy[other.rows] = by_rows(of_logits, logits)
            classes[other.rows] = by_rows(lambda some: some.argmax(axis=1), logits)
        degree, loops = counts_into(data), counts_into(data, np.equal)
        for _ in range(_SMOOTHING_STEPS):
            around = sums_into(data, lambda source, _target: energy.take(source)) / degree.clip(1)  # noqa: B023
            energy = np.where(degree > 0, (energy + around) / 2, energy)
        alike = counts_into(data, lambda source, target: classes.take(source) == classes.take(target))
        return _ByNode(energy.astype(np.float32), degree - loops, alike - loops)


def _energy(task: Task, logits: np.ndarray) -> np.ndarray:
    """Minus the logsumexp of the centred logits. Of several labels, an unsure yes or an extreme number is high."""
    if task.has_classes:
        return -np.logaddexp.reduce(logits - logits.mean(axis=1, keepdims=True), axis=1)
    return np.abs(logits).mean(axis=1) * (-1 if task.has_probabilities else 1)
