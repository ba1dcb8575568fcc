"""The likely accuracy on a target, its interval and the verdict. docs/diagnose.md says how the numbers were chosen."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from .shifts import Shift
from .signals import Evidence, Side, total_variation

Verdict = Literal["holds", "degraded", "unknown"]

ERRORS = 1.645
"""Standard errors on each side of a 90% interval."""
ALONE = (0.65, 0.0, 0.45)
TOGETHER = (0.4, 0.7, 0.2)
"""Accuracy lost for each point lost of confidence, agreement and homophily: for one network, and for several."""
DOUBT_PER_DROP = 0.25
DOUBT_PER_SHARE_SHIFT = 0.06
GAIN_PER_CHANGE = 0.35
DOUBT_PER_CHANGE = 0.12
"""Of the share of answers that an adaptation changed."""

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
    changed, gain = _adaptation(evidence.target, classes, errors=1 - id_score + drop)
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
        low = min(low, 1 / len(evidence.target.shares), score / 2)
    elif not is_degraded and id_score - low > LARGE_DROP:
        reasons.append(f"The interval is too wide to rule out a drop of {100 * LARGE_DROP:.0f} points.")
    verdict: Verdict = "unknown" if reasons else "degraded" if is_degraded else "holds"
    return Judgement(Estimate(score, low, high), verdict, id_score, reasons)


def _drop(evidence: Evidence) -> tuple[float, float]:
    """The accuracy that the unadapted model loses, and the standard error of that."""
    mixture, before, target = evidence.mixture, evidence.validation, evidence.target

    def missed(side: Side, y: np.ndarray) -> float:
        """The part of a known drop that the signals do not show."""
        return float(evidence.right.mean() - (side.classes == y).mean()) - _signals(evidence, side)[0]

    drop, error = _signals(evidence, target)
    if (isolated := mixture.without_edges()) and target.isolation > before.isolation:
        way_there = (target.isolation - before.isolation) / (1 - before.isolation)
        drop += min(_EARLY_LOSS * way_there, 1) * max(missed(isolated, evidence.labels), 0)
    for split in mixture.splits[1:]:  # OOD validation can show a concept shift
        side, y = mixture.validation(split)
        if missed(side, y) > _SIGNIFICANT * math.hypot(
            _share_error(0.5, len(y)), _share_error(0.5, len(evidence.right))
        ):
            drop += missed(side, y)
    return max(drop, 0), error  # to be surer than on validation is no sign of being better


def _signals(evidence: Evidence, side: Side) -> tuple[float, float]:
    per_confidence, per_agreement, per_homophily = TOGETHER if evidence.has_diverse_members else ALONE
    known = evidence.validation
    before, after = (per_confidence * one.confidence + per_agreement * one.agreement for one in (known, side))
    drop, variance = float(before.mean() - after.mean()), before.var() / len(before) + after.var() / len(after)
    if known.homophily is not None and side.homophily is not None:
        drop += per_homophily * max(known.homophily - side.homophily, 0)
        variance += (per_homophily * _share_error(known.homophily, min(len(before), len(after)))) ** 2
    return drop, math.sqrt(variance)


def _adaptation(before: Side, classes: np.ndarray, errors: float) -> tuple[float, float]:
    """The share of the answers that changed, and the accuracy gained.

    Changes that even out between the classes are mostly corrections. Those that move the class shares far are forced.
    No adaptation mends more than half of the `errors`, so any further change breaks a right answer.
    """
    changed, count = float((classes != before.classes).mean()), len(before.shares)
    forced, unforced = (
        total_variation(np.bincount(one, minlength=count) / len(one), before.shares)
        for one in (classes, before.classes)
    )
    return changed, min(GAIN_PER_CHANGE * changed - max(forced - unforced - LARGE_DROP / 2, 0), errors - changed)


def _beyond_reach(evidence: Evidence, shifts: Sequence[Shift]) -> Iterator[str]:
    sizes = {"validation": len(evidence.right), "target": len(evidence.target)}
    for name, count in sizes.items():
        if count < _FEWEST_NODES:
            yield f"There are only {count} {name} nodes."
    for shift in shifts:
        is_benign = shift.kind == "neighbour_similarity" and abs(shift.target) > abs(shift.source)
        if not is_benign and shift.size > _BEYOND_REACH.get(
            shift.name if shift.kind == "feature" else shift.kind, math.inf
        ):
            yield f"{shift.text} So far from training, a model can be confident and wrong."
    commonest = np.bincount(evidence.labels).max() / len(evidence.labels)
    if evidence.right.mean() - commonest < _LEAST_SKILL * (1 - commonest):
        yield (
            f"Always answering the commonest class gets {commonest:.1%} on validation. So weak a model's accuracy "
            "depends on the target's class shares, which it cannot see."
        )
    if evidence.confidence_loss < (-0.02 if evidence.share_shift > 0.2 else -0.05):
        yield "The model is surer than on validation. Easier nodes do that, and so do damaged features."


def _share_error(share: float, count: int) -> float:
    """After Agresti and Coull, as for the accuracy."""
    share = (share * count + 2) / (count + 4)
    return math.sqrt(share * (1 - share) / (count + 4))
