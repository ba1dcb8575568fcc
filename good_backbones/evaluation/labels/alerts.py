"""From a budget, a precision or a recall to the rows that raise an alert, and to what those are likely to hold."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ...errors import UsageError
from ..diagnosis.estimate import Estimate
from ..diagnosis.samples import drawn

_PRIOR_MEAN, _PRIOR_PRECISION = np.array([0.0, 1.0]), np.diag([1 / 2**2, 1 / 0.7**2])
"""Of the calibration's offset and slope. It only counts where there are very few labels of a class."""
_DRAWS, _MOST_ROWS, _NEWTON_STEPS = 1000, 2000, 50
_SMALLEST = 1e-7


@dataclass(frozen=True)
class AlertRule:
    alerts: int | None = None
    min_precision: float | None = None
    min_recall: float | None = None

    def __post_init__(self) -> None:
        if len(given := {name: value for name, value in vars(self).items() if value is not None}) > 1:
            raise UsageError(f"--{' and --'.join(given)} each set the threshold. Give only one.")
        for name, value in given.items():
            if name == "alerts" and (isinstance(value, bool) or not isinstance(value, Integral) or value < 1):
                raise UsageError(f"--alerts must be a whole number of 1 or more, and is {value!r}.")
            if name != "alerts" and not (isinstance(value, Real) and 0 < float(value) <= 1):
                raise UsageError(f"--{name} must be a share above 0 and up to 1, such as 0.8, and is {value!r}.")

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())


class Alerts(NamedTuple):
    raised: np.ndarray
    """A mask of the rows."""
    threshold: float | None
    precision: Estimate | None
    recall: Estimate | None
    best_precision: float
    """That any threshold is expected to reach."""


def alerts_of(
    rule: AlertRule, scores: np.ndarray, truth: np.ndarray, labelled: np.ndarray, labels: np.ndarray
) -> Alerts:
    """`scores` are the rows' probabilities, and `truth` their labels or NaN. `labelled` are the scores of `labels`.

    A logistic curve through those gives each other row its chance. It does not matter how the labelled rows were
    chosen, as long as that went by their scores.
    """
    order = np.argsort(-scores, kind="stable")
    ranked, truth, (mean, covariance) = scores[order], truth[order], _calibration(_inputs(labelled), labels)
    inputs, is_open = _inputs(ranked), np.isnan(truth)
    hits = np.where(is_open, expit(inputs @ mean), truth).cumsum()
    ends = np.flatnonzero(np.diff(ranked, append=-1))  # a threshold cannot part equal scores
    precisions = hits[ends] / (ends + 1)
    if rule.alerts:
        count = min(rule.alerts, len(order))
    elif rule.min_recall:
        count = ends[(hits[ends] >= rule.min_recall * hits[-1]).argmax()] + 1
    else:
        count = ends[precisions >= rule.min_precision].max(initial=-1) + 1
    raised = np.zeros(len(order), bool)
    raised[order[:count]] = True
    if not count:
        return Alerts(raised, None, None, None, float(precisions.max()))
    rng = np.random.default_rng(0)
    curves = rng.multivariate_normal(mean, covariance, _DRAWS)

    def positives(some: slice) -> np.ndarray:
        rows = inputs[some][is_open[some]]
        chances = expit(drawn(rows, _MOST_ROWS) @ curves.T).mean(axis=0) if len(rows) else np.zeros(_DRAWS)
        return np.nansum(truth[some]) + rng.binomial(len(rows), chances)

    def estimate(expected: float, draws: np.ndarray) -> Estimate:
        low, high = np.quantile(draws, [0.05, 0.95]).tolist()
        return Estimate(float(expected), min(low, expected), max(high, expected))

    caught, missed = positives(slice(count)), positives(slice(count, None))
    precision = estimate(hits[count - 1] / count, caught / count)
    recall = estimate(hits[count - 1] / max(hits[-1], _SMALLEST), caught / (caught + missed).clip(1))
    return Alerts(raised, float(ranked[count - 1]), precision, recall, float(precisions.max()))


def _inputs(scores: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(scores)), logit(scores.clip(_SMALLEST, 1 - _SMALLEST))])


def _calibration(inputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Platt's scaling: the likeliest offset and slope, and their covariance by Laplace's approximation."""
    mean = np.zeros(2)  # from here Newton's steps do not overshoot
    for _ in range(_NEWTON_STEPS):
        chances = expit(inputs @ mean)
        covariance = np.linalg.inv((inputs.T * (chances * (1 - chances))) @ inputs + _PRIOR_PRECISION)
        mean = mean + covariance @ (inputs.T @ (y - chances) - _PRIOR_PRECISION @ (mean - _PRIOR_MEAN))
    return mean, covariance
