"""How much each candidate counts."""

import math
from collections.abc import Sequence

import numpy as np

from ..api.metric import Metric, Predictions
from ..evaluation.diagnosis.signals import Mixture, log
from ..evaluation.diagnosis.validation import Reference

_PRIOR_NODES = 10
"""Imagined validation nodes that favour all candidates alike, so that a few real ones decide little."""
_ID_AGAINST_OOD = 0.25
_ROUNDS = 300
_BALANCES = (0.0, 0.25, 0.5, 0.75, 1.0)
_GAIN_PER_BALANCE = 0.01
SMALLEST_WEIGHT = 0.02
SIGNIFICANT = 2.0


def stacked_weights(references: Sequence[Reference]) -> np.ndarray:
    """Those under which the validation labels are likeliest (Smyth and Wolpert 1999), by EM.

    OOD validation counts where it may be used, and then for more than ID validation, since it is nearer the target.
    """
    mixture = Mixture(references, [1] * len(references))
    likelihoods, counts = [], []
    for split in mixture.splits:
        sets = [reference.validation[split] for reference in references]
        y = sets[0].y
        likelihoods.append(mixture.calibrated(one.behaviour.logits for one in sets)[:, np.arange(len(y)), y])
        counts.append(np.full(len(y), 1 if split == mixture.splits[-1] else _ID_AGAINST_OOD))
    likelihood, count = np.concatenate(likelihoods, axis=1) + 1e-12, np.concatenate(counts)
    weights = np.full(len(references), 1 / len(references))
    for _ in range(_ROUNDS):
        shares = weights[:, None] * likelihood / (weights @ likelihood)
        weights = (shares @ count + _PRIOR_NODES / len(weights)) / (count.sum() + _PRIOR_NODES)
    weights[weights < SMALLEST_WEIGHT] = 0
    return weights / weights.sum()


def best_balance(references: Sequence[Reference], weights: Sequence[float], metric: Metric) -> float:
    """How far to even out the classes. The likeliest class is no best answer to a metric such as macro F1."""

    def score(balance: float) -> float:
        mixture = Mixture(references, weights, balance)
        side, y = mixture.validation(mixture.splits[-1])
        return (1 if metric.higher_is_better else -1) * metric.score(Predictions(log(side.probabilities), y))

    return max(_BALANCES, key=lambda balance: score(balance) - _GAIN_PER_BALANCE * balance)


def paired_gain(right: np.ndarray, rival: np.ndarray) -> tuple[float, bool]:
    """The gain in accuracy on the same nodes, and whether it is significant by McNemar's test."""
    wins, losses = int((right & ~rival).sum()), int((rival & ~right).sum())
    return (wins - losses) / len(right), abs(wins - losses) > SIGNIFICANT * math.sqrt(wins + losses)
