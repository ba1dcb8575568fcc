"""The likely accuracy on a target, its interval and the verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .shifts import Shift
from .signals import Predicted, Signals, total_variation

Verdict = Literal["holds", "degraded", "unknown"]

Z_90 = 1.645
"""Standard errors on each side of a 90% interval."""
NOTABLE_DROP = 0.04
LARGE_DROP = 0.10
_EARLY_LOSS = 1.5  # most of what edges give is lost before the last one is
_SIGNIFICANT = 3.0
_FEWEST_NODES = 20
_LEAST_SKILL = 0.2
"""The share of the commonest class's errors that a model must avoid."""
_BEYOND_REACH = {"all features": 0.9, "unseen_categories": 0.2, "neighbour_similarity": 0.7}
"""Past these sizes, a model can be confident and wrong."""


@dataclass(frozen=True)
class Coefficients:
    """Fitted on development shifts of citation and co-purchase graphs. A fit's policy keeps its own."""

    alone: tuple[float, float, float] = (0.65, 0.0, 0.45)
    together: tuple[float, float, float] = (0.4, 0.7, 0.2)
    """Accuracy lost for each point lost of confidence, agreement and homophily: by one network, and by several."""
    gain_per_change: float = 0.35
    """Of the share of answers that an adaptation changed."""
    error_per_drop: float = 0.25
    error_per_prior_shift: float = 0.06
    error_per_change: float = 0.12
    """What each adds to the standard error."""


@dataclass(frozen=True)
class Estimate:
    score: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.score:.1%} (90% interval {self.low:.1%} to {self.high:.1%})"


class Outlook(NamedTuple):
    estimate: Estimate
    verdict: Verdict
    id_score: float
    """The accuracy on validation."""
    reasons: list[str]
    """Why the signals do not support an estimate."""


def outlook(signals: Signals, classes: np.ndarray, shifts: Sequence[Shift], coefficients: Coefficients) -> Outlook:
    """`classes` are the model's final answers. Where it was adapted, they differ from those of `signals`."""
    right = signals.validated.right
    id_score, (drop, drop_error) = float(right.mean()), _drop(signals, coefficients)
    changed, gain = _adaptation(signals.target, classes, 1 - id_score + drop, coefficients.gain_per_change)
    score = float(np.clip(id_score - drop + gain, 0, 1))
    margin = Z_90 * math.hypot(
        _share_error(id_score, len(right)),
        _share_error(score, len(classes)),
        coefficients.error_per_drop * drop,
        coefficients.error_per_prior_shift * signals.prior_shift,
        coefficients.error_per_change * changed,
        min(gain, 0) / 2,
    )
    low, high = max(score - margin, 0.0), min(score + margin, 1.0)
    is_degraded = id_score - score > NOTABLE_DROP and id_score - score > _SIGNIFICANT * drop_error

    reasons = list(_beyond_reach(signals, shifts))
    if reasons:
        low = min(low, 1 / len(signals.target.priors), score / 2)
    elif not is_degraded and id_score - low > LARGE_DROP:
        reasons.append(f"The interval is too wide to rule out a drop of {100 * LARGE_DROP:.0f} points.")
    verdict: Verdict = "unknown" if reasons else "degraded" if is_degraded else "holds"
    return Outlook(Estimate(score, low, high), verdict, id_score, reasons)


def _drop(signals: Signals, coefficients: Coefficients) -> tuple[float, float]:
    """The accuracy that the unadapted model loses, and the standard error of that."""
    validated, before, target = signals.validated, signals.validation, signals.target
    factors = coefficients.together if signals.has_diverse_members else coefficients.alone

    def missed(shifted: Predicted, y: np.ndarray) -> float:
        """The part of a known drop that the signals do not show."""
        return float(validated.right.mean() - (shifted.classes == y).mean()) - _shown(before, shifted, *factors)[0]

    drop, error = _shown(before, target, *factors)
    if (isolated := validated.without_edges()) and target.isolation > before.isolation:
        way_there = (target.isolation - before.isolation) / (1 - before.isolation)
        drop += min(_EARLY_LOSS * way_there, 1) * max(missed(isolated, validated.y), 0)
    for split in validated.splits[1:]:  # OOD validation can show a concept shift
        shifted, y = validated.on(split)
        if missed(shifted, y) > _SIGNIFICANT * math.hypot(_share_error(0.5, len(y)), _share_error(0.5, len(before))):
            drop += missed(shifted, y)
    return max(drop, 0), error  # to be surer than on validation is no sign of being better


def _shown(
    known: Predicted, shifted: Predicted, per_confidence: float, per_agreement: float, per_homophily: float
) -> tuple[float, float]:
    """The drop that the predictions themselves show, and its standard error."""
    before, after = (per_confidence * one.confidence + per_agreement * one.agreement for one in (known, shifted))
    drop, variance = float(before.mean() - after.mean()), before.var() / len(before) + after.var() / len(after)
    if known.homophily is not None and shifted.homophily is not None:
        drop += per_homophily * max(known.homophily - shifted.homophily, 0)
        variance += (per_homophily * _share_error(known.homophily, min(len(before), len(after)))) ** 2
    return drop, math.sqrt(variance)


def _adaptation(before: Predicted, classes: np.ndarray, errors: float, per_change: float) -> tuple[float, float]:
    """The share of the answers that changed, and the accuracy gained.

    Changes that even out between the classes are mostly corrections. Those that move the class priors far are forced.
    No adaptation mends more than half of the `errors`, so any further change breaks a right answer.
    """
    changed, count = float((classes != before.classes).mean()), len(before.priors)
    forced, unforced = (
        total_variation(np.bincount(one, minlength=count) / len(one), before.priors)
        for one in (classes, before.classes)
    )
    return changed, min(per_change * changed - max(forced - unforced - LARGE_DROP / 2, 0), errors - changed)


def _beyond_reach(signals: Signals, shifts: Sequence[Shift]) -> Iterator[str]:
    validated = signals.validated
    for name, count in (("validation", len(validated.y)), ("target", len(signals.target))):
        if count < _FEWEST_NODES:
            yield f"There are only {count} {name} nodes."
    for shift in shifts:
        is_benign = shift.kind == "neighbour_similarity" and abs(shift.target) > abs(shift.source)
        limit = _BEYOND_REACH.get(shift.name if shift.kind == "feature" else shift.kind, math.inf)
        if not is_benign and shift.size > limit:
            yield f"{shift.text} So far from training, a model can be confident and wrong."
    commonest = np.bincount(validated.y).max() / len(validated.y)
    if validated.right.mean() - commonest < _LEAST_SKILL * (1 - commonest):
        yield (
            f"Always answering the commonest class gets {commonest:.1%} on validation. So weak a model's accuracy "
            "depends on the target's class shares, which it cannot see."
        )
    if signals.confidence_loss < (-0.02 if signals.prior_shift > 0.2 else -0.05):
        yield "The model is surer than on validation. Easier nodes do that, and so do damaged features."


def _share_error(share: float, count: int) -> float:
    """After Agresti and Coull, as for the accuracy."""
    share = (share * count + 2) / (count + 4)
    return math.sqrt(share * (1 - share) / (count + 4))
