"""The likely accuracy on a target, its interval and the verdict. docs/diagnose.md says how the numbers were chosen."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ..inference.calibration import temperature_where
from .evidence import Evidence, Side, log, softmax, total_variation
from .shifts import Shift

Verdict = Literal["holds", "degraded", "unknown"]

ERRORS = 1.645
"""Standard errors on each side of a 90% interval."""
ALONE = (0.75, 0.0)
TOGETHER = (0.5, 0.5)
"""Accuracy lost for each point of confidence lost, and of agreement lost: for one network, and for several."""
DOUBT_PER_DROP = 0.25
DOUBT_PER_SHARE_SHIFT = 0.08
GAIN_PER_CHANGE = 0.25
DOUBT_PER_CHANGE = 0.15
"""Of the share of answers that an adaptation changed."""

NOTABLE_DROP = 0.04
LARGE_DROP = 0.10
_SIGNIFICANT = 3.0
_FEWEST_NODES = 20
_BEYOND_REACH = {"all features": 0.75, "unseen_categories": 0.2, "neighbour_similarity": 0.7}
"""Past these sizes, a model can be confident and wrong."""


@dataclass(frozen=True)
class Estimate:
    score: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.score:.1%} (90% interval {self.low:.1%} to {self.high:.1%})"


@dataclass(frozen=True)
class Judgement:
    estimate: Estimate
    verdict: Verdict
    id_score: float
    """The accuracy on validation."""
    reasons: list[str] = field(default_factory=list)
    """Why the evidence does not support an estimate."""


def judge_without_labels(evidence: Evidence, classes: np.ndarray, shifts: Sequence[Shift]) -> Judgement:
    """`classes` are the model's final answers. Where it was adapted, they differ from those of `evidence`."""
    id_score, nodes = float(evidence.right.mean()), len(classes)
    drop, drop_error = _drop(evidence)
    changed, gain = _adaptation(evidence.target, classes)
    score = float(np.clip(id_score - drop + gain, 0, 1))
    doubts = [
        *(_share_error(id_score, len(evidence.right)), _share_error(score, nodes)),
        *(DOUBT_PER_DROP * drop, DOUBT_PER_SHARE_SHIFT * evidence.share_shift, DOUBT_PER_CHANGE * changed),
        min(gain, 0) / 2,
    ]
    margin = ERRORS * math.hypot(*doubts)
    low, high = max(score - margin, 0.0), min(score + margin, 1.0)
    is_degraded = id_score - score > NOTABLE_DROP and id_score - score > _SIGNIFICANT * drop_error

    reasons = list(_beyond_reach(evidence, shifts))
    if reasons:
        low = min(low, 1 / evidence.target.probabilities.shape[1], score / 2)
    elif not is_degraded and id_score - low > LARGE_DROP:
        reasons.append(f"The interval is too wide to rule out a drop of {100 * LARGE_DROP:.0f} points.")
    is_clear = is_degraded and (not reasons or id_score - high > NOTABLE_DROP)
    verdict: Verdict = "degraded" if is_clear else "unknown" if reasons else "holds"
    return Judgement(Estimate(score, low, high), verdict, id_score, reasons)


def as_sure_as_estimated(probabilities: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Adapting makes a model sure of its answers, right or not. This gives it the confidence of its estimate."""
    aim, logits = judge_without_labels(evidence, probabilities.argmax(axis=1), ()).estimate.score, log(probabilities)
    temperature = temperature_where(lambda heat: softmax(logits / heat).max(axis=1).mean() > aim)
    return softmax(logits / temperature)


def _drop(evidence: Evidence) -> tuple[float, float]:
    """The accuracy that the unadapted model loses, and the part of that which chance could give."""
    drop, error = _drop_by_signals(evidence)
    for split in evidence.mixture.splits[
        1:
    ]:  # OOD validation shows a drop that the signals miss, as of a concept shift
        side, y = evidence.mixture.validation(split)
        right = side.classes == y
        missed = evidence.right.mean() - right.mean() - _drop_by_signals(replace(evidence, target=side))[0]
        if missed > _SIGNIFICANT * math.hypot(*(_share_error(one.mean(), len(one)) for one in (right, evidence.right))):
            drop += float(missed)
    return drop, error


def _drop_by_signals(evidence: Evidence) -> tuple[float, float]:
    per_confidence, per_agreement = TOGETHER if evidence.has_diverse_members else ALONE
    before, after = (
        per_confidence * side.confidence + per_agreement * side.agreement
        for side in (evidence.validation, evidence.target)
    )
    return float(before.mean() - after.mean()), math.sqrt(before.var() / len(before) + after.var() / len(after))


def _adaptation(before: Side, classes: np.ndarray) -> tuple[float, float]:
    """The share of the answers that changed, and the accuracy gained.

    Changes that even out between the classes are mostly corrections. Those that move the class shares far are forced.
    """
    changed, count = float((classes != before.classes).mean()), before.probabilities.shape[1]
    forced = total_variation(np.bincount(classes, minlength=count) / len(classes), before.probabilities.mean(axis=0))
    unforced = total_variation(
        np.bincount(before.classes, minlength=count) / len(classes), before.probabilities.mean(axis=0)
    )
    return changed, GAIN_PER_CHANGE * changed - max(forced - unforced - LARGE_DROP / 2, 0)


def _beyond_reach(evidence: Evidence, shifts: Sequence[Shift]) -> Iterator[str]:
    sizes = {"validation": len(evidence.right), "target": len(evidence.target.probabilities)}
    for name, count in sizes.items():
        if count < _FEWEST_NODES:
            yield f"There are only {count} {name} nodes."
    for shift in shifts:
        if shift.size > _BEYOND_REACH.get(shift.name if shift.kind == "feature" else shift.kind, math.inf):
            yield f"{shift.text} So far from training, a model can be confident and wrong."
    if evidence.share_shift > 0.5 and evidence.confidence_loss < 0:
        yield "The model is surer than on validation, and of quite other classes. Damaged features do that too."


def _share_error(share: float, count: int) -> float:
    """After Agresti and Coull, as for the accuracy."""
    share = (share * count + 2) / (count + 4)
    return math.sqrt(share * (1 - share) / (count + 4))
