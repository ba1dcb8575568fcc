"""Scores from a weighted sample of labels, with 90% intervals that assume nothing about the shift."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from ...api.metric import Metric, Predictions
from ..diagnosis.estimate import Estimate
from ..diagnosis.expected import score_or_nan
from .sampling import effective_size

_TAIL = 0.05
_RESAMPLES = 200
_COPIES, _COPIES_IN_A_RESAMPLE = 50, 4
"""Metrics take no weights, so a row is repeated in proportion to its own: so often, on average."""
_MOST_ROWS = 50_000


def estimates_of(
    metrics: Mapping[str, Metric], sample: Predictions, weights: np.ndarray, nodes: float
) -> dict[str, Estimate]:
    """The scores of all `nodes`, of which `sample` was drawn. A metric that is undefined on it is left out."""
    # The finite-population correction: a node that was sure to be drawn stands for no other.
    undrawn = (1 - weights.sum() / weights / nodes).clip(0) * (len(weights) < nodes)
    weights = weights / weights.mean()
    found = {
        name: _share(sample.classes == sample.y, weights, undrawn)
        if name == "accuracy"
        else _bootstrapped(metric, sample, weights, undrawn)
        for name, metric in metrics.items()
    }
    return {name: estimate for name, estimate in found.items() if estimate}


def _share(right: np.ndarray, weights: np.ndarray, undrawn: np.ndarray) -> Estimate:
    """Wilson's interval, on the size of a uniform sample that is as precise."""
    score, variances = float(np.average(right, weights=weights)), undrawn * (weights / weights.sum()) ** 2
    # One imagined node of each kind, so that a sample that met no error among the heavy rows does not rule them out.
    of_right, of_wrong = (
        (variances[some].sum() + variances.mean()) / (weights[some].sum() + 1) for some in (right, ~right)
    )
    spread = ndtri(_TAIL) ** 2 * len(right) * ((1 - score) * of_right + score * of_wrong)
    centre, margin = score + spread / 2, math.sqrt(spread * score * (1 - score) + spread**2 / 4)
    return Estimate(score, *np.clip(np.array([centre - margin, centre + margin]) / (1 + spread), 0, 1).tolist())


def _bootstrapped(metric: Metric, sample: Predictions, weights: np.ndarray, undrawn: np.ndarray) -> Estimate | None:
    """Rubin's Bayesian bootstrap, with percentiles that are widened for a small sample (Hesterberg 2015)."""
    rng, count = np.random.default_rng(0), len(sample)
    copies = np.rint(weights * np.clip(_MOST_ROWS // count, _COPIES_IN_A_RESAMPLE, _COPIES)).astype(int)
    if not math.isfinite(score := score_or_nan(metric, sample[np.arange(count).repeat(copies)])):
        return None
    if not undrawn.any():
        return Estimate(score, score, score)
    variances = undrawn.clip(1e-9)
    # As in Jeffreys' interval, half an imagined node of each of two classes: three positives that all rank first do
    # not prove a perfect ranking.
    imagined = np.full(2, 0.5 * undrawn.mean() * metric.is_share)
    shapes, scales = np.append(1 / variances, imagined), np.append(variances * weights, [1, 1])
    drawn = rng.gamma(shapes, scales, (_RESAMPLES, count + 2))
    repeats = (drawn * _COPIES_IN_A_RESAMPLE + rng.random(drawn.shape)).astype(int)
    scores, classes = [], sample.num_classes if sample.y.ndim == 1 else 2
    for some in repeats[repeats.any(axis=1)]:
        logits = np.concatenate([sample.logits, sample.logits[rng.integers(count, size=2)]])
        y = np.concatenate([sample.y, rng.integers(classes, size=(2, *sample.y.shape[1:]))])
        scores.append(
            score_or_nan(metric, Predictions(logits.repeat(some, 0), y.repeat(some, 0), sample.positive_class))
        )
    size = max(effective_size(weights), 2)
    tail = ndtr(stdtrit(size - 1, _TAIL) * math.sqrt(size / (size - 1)))
    low, high = np.nanquantile([score, *scores], [tail, 1 - tail]).tolist()
    return Estimate(score, min(low, score), max(high, score))
