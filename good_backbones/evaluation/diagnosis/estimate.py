"""The likely scores on a target and their intervals: those of validation, less what each signal of a shift costs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...storage.results import MetricFacts
from .expected import Scorer
from .signals import Predicted, Signals, total_variation

Z_90 = 1.645
"""Standard errors on each side of a 90% interval."""
SIGNIFICANT = 3.0
_EARLY_LOSS = 1.5  # most of what edges give is lost before the last one is
_FORCED = 0.05
"""An adaptation that moves the class priors by more than this forces answers on the nodes."""
_LEAST_SKILL = 0.5
"""With a rare class the accuracy has hardly any skill, and its points are no larger a share of the skill than here."""


@dataclass(frozen=True)
class Coefficients:
    """A policy holds them. The defaults are those of the first one, which older runs keep."""

    alone: tuple[float, float, float] = (0.65, 0.0, 0.45)
    together: tuple[float, float, float] = (0.4, 0.7, 0.2)
    """What is lost for each point lost of the expected score, agreement and homophily: by one model, and by several."""
    gain_per_change: float = 0.35
    """Of the share of answers that an adaptation changed."""
    loss_per_separation: float = 0.0
    """The share of its skill that a model loses on nodes unlike any that it knows."""
    error_per_drop: float = 0.25
    error_per_prior_shift: float = 0.06
    error_per_change: float = 0.12
    error_per_separation: float = 0.0
    """What each adds to the standard error."""


@dataclass(frozen=True)
class Estimate:
    score: float
    low: float
    high: float

    def __str__(self) -> str:
        return self.text(MetricFacts(""))

    def text(self, metric: MetricFacts) -> str:
        return f"{metric.short(self.score)} (90% interval {metric.short(self.low)} to {metric.short(self.high)})"


class Known(NamedTuple):
    """A shift of the validation nodes, whose true cost is known."""

    share: float
    """How much of it the target has."""
    drop: np.ndarray
    signals: np.ndarray
    least: np.ndarray | float
    """What the signals miss of the drop counts from this size on."""


class Forecast(NamedTuple):
    scores: np.ndarray
    errors: np.ndarray
    """The standard error of the drop, without that of sampling."""


@dataclass(frozen=True)
class Terms:
    """All that the estimate reads. An array has one value for each metric, signed so that higher is better."""

    validation: np.ndarray
    skill: np.ndarray
    per_point: np.ndarray
    """What a point of accuracy is worth in each metric."""
    signals: np.ndarray
    """`[3, metrics]`: what the target has lost of the expected score, of agreement and of homophily."""
    by_priors: np.ndarray
    """The drop if the class priors alone have moved. The average precision falls with the share of positives."""
    known: list[Known]
    is_ensemble: bool
    separation: float
    damage: float
    """The share of the skill that has gone with empty or stuck columns."""
    prior_shift: float
    changed: float
    forced: float
    """The share of the answers that an adaptation changed, and the part of it that only moved the class priors."""
    accuracy: int | None
    """Its place among the metrics."""
    is_direct: bool
    """The expected score comes from a model of real errors, and counts in full."""

    @classmethod
    def of(cls, scorer: Scorer, signals: Signals, classes: np.ndarray) -> "Terms":
        """`classes` are the model's final answers. Where it was adapted, they differ from those of `signals`."""
        validated, before, target, task = signals.validated, signals.validation, signals.target, scorer.task
        accuracy = list(scorer.metrics).index("accuracy") if task.has_classes else None
        per_point = scorer.skill / max(0 if accuracy is None else scorer.skill[accuracy], _LEAST_SKILL)
        per_point[[] if accuracy is None else accuracy] = 1
        own_sample = validated.samples.get(validated.splits[0])
        expected = scorer.expected(before, own_sample)

        def lost(shifted: Predicted, sample: np.ndarray | None) -> np.ndarray:
            has_edges = before.homophily is not None and shifted.homophily is not None
            homophily = max(before.homophily - shifted.homophily, 0) if has_edges else 0  # type: ignore[operator]
            agreement = before.agreement.mean() - shifted.agreement.mean()
            return np.stack([expected - scorer.expected(shifted, sample), agreement * per_point, homophily * per_point])

        known = []
        if signals.lost_edges > 0 and (isolated := validated.without_edges):
            drop = scorer.validation - scorer.true(isolated, validated.y)
            known.append(Known(min(_EARLY_LOSS * signals.lost_edges, 1), drop, lost(isolated, own_sample), 0))
        for split in validated.splits[1:]:  # OOD validation can show a concept shift
            shifted, y = validated.on(split)
            error = math.hypot(share_error(0.5, len(y)), share_error(0.5, len(before)))
            errors = np.fmax(scorer.deviation * math.sqrt(1 / len(y) + 1 / len(before)), error * per_point)
            errors[[] if accuracy is None else accuracy] = error
            drop = scorer.validation - scorer.true(shifted, y)
            known.append(Known(1, drop, lost(shifted, validated.samples.get(split)), SIGNIFICANT * errors))
        changes, by_priors = signals.changes, np.zeros_like(expected)
        if signals.corrected_priors is not None:
            by_priors = expected - scorer.expected(target, None, signals.corrected_priors)
            by_priors[accuracy] = 0  # its coefficients were fitted on such shifts too
        changed, forced = _changes(target, classes) if task.has_classes else (0, 0)
        return cls(
            validation=scorer.validation,
            skill=scorer.skill,
            per_point=per_point,
            signals=lost(target, changes.sample),
            by_priors=by_priors,
            known=known,
            is_ensemble=signals.has_diverse_members,
            separation=changes.separation or 0,
            damage=min(sum(changes.damaged.values()), 1),
            prior_shift=signals.prior_shift if task.has_classes else 0,
            changed=changed,
            forced=forced,
            accuracy=accuracy,
            is_direct=not task.has_probabilities,
        )

    def forecast(self, coefficients: Coefficients) -> Forecast:
        factors = np.array(coefficients.together if self.is_ensemble else coefficients.alone)
        factors[0] = 1 if self.is_direct else factors[0]
        drop = factors @ self.signals
        for shift in self.known:
            missed = shift.drop - factors @ shift.signals
            drop += shift.share * np.where(missed > shift.least, missed, 0)
        # These hold however sure the model is. And to be surer than on validation is no sign of being better.
        lost_skill = max(self.damage, coefficients.loss_per_separation * self.separation)
        drop = np.maximum(drop, np.maximum(self.by_priors, lost_skill * self.skill))
        gain = 0.0
        if self.accuracy is not None:
            # No adaptation mends more than half of the errors, so any further change breaks a right answer.
            errors = 1 - self.validation[self.accuracy] + drop[self.accuracy]
            gain = min(coefficients.gain_per_change * self.changed - self.forced, errors - self.changed)
        points = math.hypot(
            coefficients.error_per_prior_shift * self.prior_shift,
            coefficients.error_per_change * self.changed,
            min(gain, 0) / 2,
        )
        unlike = coefficients.error_per_separation * self.separation * self.skill
        parts = [coefficients.error_per_drop * drop, points * self.per_point, unlike, self.by_priors.clip(0) / 2]
        error = np.linalg.norm(parts, axis=0)
        return Forecast(self.validation - drop + gain * self.per_point, error)


def _changes(before: Predicted, classes: np.ndarray) -> tuple[float, float]:
    """Changes that even out between the classes are mostly corrections. Those that move the priors far are forced."""
    after, plain = (
        total_variation(np.bincount(one, minlength=len(before.priors)) / len(one), before.priors)
        for one in (classes, before.classes)
    )
    return float((classes != before.classes).mean()), max(after - plain - _FORCED, 0)


def share_error(share: float, count: int) -> float:
    """After Agresti and Coull, as for the accuracy."""
    share = (share * count + 2) / (count + 4)
    return math.sqrt(share * (1 - share) / (count + 4))
