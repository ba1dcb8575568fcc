"""Which nodes to label, and whether labelled nodes can stand for the rest."""

import math

import numpy as np
import torch
from scipy.special import kolmogorov
from torch import Tensor

from ...api.task import Task

_UNIFORM_SHARE = 0.6
"""Of the draws. It bounds the weights, which matters where a shifted model is confident and wrong."""
_PLAINLY = 0.001
_MOST_COMPARED = 20_000


class Design:
    """Systematic sampling along the predictions, which favours the nodes that the model is unsure of."""

    def __init__(self, task: Task, logits: Tensor, budget: int) -> None:
        spread, answers = _uncertainty(task, logits), task.predictions(logits).reshape(len(logits), -1)[:, 0]
        self._order, self.budget = np.lexsort((spread, answers.numpy())), min(budget, len(logits))
        shares = _UNIFORM_SHARE + (1 - _UNIFORM_SHARE) * spread / spread.mean()
        # A node is drawn once at most. What the surest picks cannot take goes to the others.
        ranked = np.sort(shares)[::-1]
        factors = (self.budget - np.arange(len(ranked))) / ranked[::-1].cumsum()[::-1]
        self.inclusion = np.minimum(shares * factors.max(), 1)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The nodes and their weights. They are shuffled, so that those labelled first are a sample too."""
        # In one fixed order there would be only a few possible samples, and all of them could be unlucky.
        order = self._order[np.argsort(self.inclusion[self._order].cumsum() + rng.normal(size=len(self._order)))]
        ends = self.inclusion[order].cumsum()
        rows = rng.permutation(order[ends[:-1].searchsorted(rng.random() + np.arange(self.budget), "right")])
        return rows, 1 / self.inclusion[rows]


def is_sample(task: Task, logits: Tensor, rows: np.ndarray, weights: np.ndarray) -> bool:
    """False if the predictions for `rows` plainly differ from those for all nodes, by Kolmogorov and Smirnov's test."""

    def described(some: Tensor) -> np.ndarray:
        return np.column_stack([task.decode(some.double()).numpy(), _uncertainty(task, some)]).T

    def distance(everyone: np.ndarray, chosen: np.ndarray) -> float:
        order, everyone = chosen.argsort(), np.sort(everyone)
        shares = np.append(0, weights[order].cumsum()) / weights.sum()
        return max(
            np.abs(shares[chosen[order].searchsorted(chosen, side)] - everyone.searchsorted(chosen, side) / count).max()
            for side in ("left", "right")
        )

    count = min(len(logits), _MOST_COMPARED)
    others = described(logits[np.random.default_rng(0).choice(len(logits), count, replace=False)])
    size = 1 / (1 / effective_size(weights) + (count < len(logits)) / count)
    return bool(len(others) * kolmogorov(max(map(distance, others, described(logits[rows]))) * size**0.5) > _PLAINLY)


def effective_size(weights: np.ndarray) -> float:
    """Kish's: a uniform sample of so many nodes is as precise."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def _uncertainty(task: Task, logits: Tensor) -> np.ndarray:
    """The standard deviation of being right, if the model is calibrated. In regression all nodes get the same."""
    if not task.has_probabilities:
        return np.ones(len(logits))
    classes = task.as_classes(task.paired(logits, torch.zeros(logits.shape)))
    confidence = np.exp(classes.log_probability_of(classes.classes)).reshape(len(logits), -1)
    return np.sqrt(confidence * (1 - confidence)).mean(axis=1) + math.ulp(1)
