"""From the estimate to intervals and a verdict, with the reasons where the signals support none."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from ...api.metric import Metric
from .changes import RELIED_ON
from .estimate import SIGNIFICANT, Z_90, Coefficients, Estimate, Terms, share_error
from .expected import Scorer
from .samples import NARROW
from .shifts import Shift
from .signals import Signals

Verdict = Literal["holds", "degraded", "unknown"]

NOTABLE_DROP = 0.04
LARGE_DROP = 0.10
NO_OVERLAP = 0.8
"""From this separation on, validation says too little about the target."""
_QUARTER = 0.25
_FEWEST_NODES = 20
_LEAST_SKILL = 0.2
"""The share of the commonest class's errors that a model must avoid, unless it has the next as its ROC-AUC."""
_GOOD_RANKING = 0.7
_MOST_EDGES = 0.6
_OTHER_DEGREES, _MUCH_RELIANCE = 0.6, 0.25
_BEYOND_REACH = {"all features": 0.9, "unseen_categories": 0.2, "neighbour_similarity": 0.7, "edge_feature": 0.9}
"""Past these sizes, a model can be confident and wrong."""
_SETTLED = 0.05


class Outlook(NamedTuple):
    estimates: dict[str, Estimate]
    id_scores: dict[str, float]
    verdict: Verdict
    reasons: list[str]
    unit: float
    """A hundred points, in the model's own metric."""
    labels_needed: int
    """To know that metric to within five of those points."""
    terms: Terms


def outlook(
    signals: Signals,
    metrics: Mapping[str, Metric],
    classes: np.ndarray,
    shifts: Sequence[Shift],
    coefficients: Coefficients,
    names: Sequence[str] = (),
) -> Outlook:
    """The verdict is about the first of the `metrics`. `classes` are the final answers, after any adaptation."""
    scorer, known, nodes = Scorer(signals.validated, metrics), len(signals.validation), len(signals.target)
    terms = Terms.of(scorer, signals, classes)
    scores, errors = terms.forecast(coefficients)
    shares = np.array([one.is_share for one in metrics.values()])
    worst = np.where(shares, np.minimum(scorer.signs, 0), -math.inf)
    best = np.maximum(
        np.where(shares | (terms.validation <= 1), np.maximum(scorer.signs, 0), math.inf), terms.validation
    )
    scores, sampling = scores.clip(worst, best), scorer.deviation * math.sqrt(1 / known + 1 / nodes)
    # More positives raise the average precision, which is a gain that the interval must allow for.
    gains = np.maximum(-terms.signals[0], -terms.by_priors).clip(0)
    if (at := terms.accuracy) is not None:
        sampling[at] = math.hypot(share_error(terms.validation[at], known), share_error(scores[at], nodes))
        gains[at] = 0
    margins = Z_90 * np.hypot(errors, sampling)
    low, high = scores - margins, scores + margins + gains

    unit, drop = (
        _unit(next(iter(metrics.values())), terms.validation[0], terms.skill[0]),
        terms.validation[0] - scores[0],
    )
    noise = _signal_error(signals, coefficients) * SIGNIFICANT if at == 0 else sampling[0]
    is_degraded = drop > NOTABLE_DROP * unit and drop > noise
    # A rare class makes a score noisy on any nodes, which is no sign of a drop.
    enough = (
        sampling[0] if at == 0 else min(sampling[0], unit * math.hypot(*(share_error(0.8, n) for n in (known, nodes))))
    )
    absent = absent_labels(signals.validated.y, names, "validation")
    if reasons := [*absent, *_beyond_reach(signals, shifts), *_too_weak(scorer, terms, sampling[0])]:
        if not np.isfinite(low[0]):  # all that is left is the range from chance to validation
            low[0] = scores[0] = high[0] = terms.validation[0]
        low = np.minimum(low, terms.validation - terms.skill)
        if at is not None:
            low[at] = min(scores[at] - margins[at], 1 / len(signals.target.priors), scores[at] / 2)
    elif not is_degraded and not drop + Z_90 * math.hypot(errors[0], enough) <= LARGE_DROP * unit:
        what = f"of {100 * LARGE_DROP:.0f} points" if shares[0] else f"of {LARGE_DROP * unit:.2g}"
        reasons.append(f"With {known:,} validation nodes, the interval is too wide to rule out a drop {what}.")
    ends = np.sort(scorer.signs * np.stack([low, high]).clip(worst, best), axis=0) + 0.0  # no negative zero
    estimates = {
        name: Estimate(*values)
        for name, *values in zip(metrics, (scorer.signs * scores).tolist(), *ends.tolist(), strict=True)
        if all(map(math.isfinite, values))
    }
    deviation = math.sqrt(scores[0] * (1 - scores[0])) if at == 0 else scorer.deviation[0]
    needed = (Z_90 * deviation / (_SETTLED * unit)) ** 2 if unit and math.isfinite(deviation) else math.inf
    return Outlook(
        estimates,
        dict(zip(metrics, (scorer.signs * terms.validation).tolist(), strict=True)),
        "unknown" if reasons else "degraded" if is_degraded else "holds",
        reasons,
        float(unit),
        min(10 * math.ceil(1 / (1 / max(needed, 1) + 1 / nodes) / 10), nodes),
        terms,
    )


def absent_labels(y: np.ndarray, names: Sequence[str], nodes: str) -> Iterator[str]:
    """A mean over some of the labels says nothing of the mean over all."""
    for index in np.flatnonzero(np.isnan(y).all(axis=0)).tolist() if y.ndim > 1 else ():
        yield f"No {nodes} node has the label '{names[index]}', so the figures leave it out."


def _unit(metric: Metric, score: float, skill: float) -> float:
    """What a hundred points are. Ten of them are a quarter of an error, or of the skill if that is less."""
    if metric.is_share or (metric.higher_is_better and score <= 1):
        return 1.0
    return min(skill, abs(score) or skill) * _QUARTER / LARGE_DROP


def _signal_error(signals: Signals, coefficients: Coefficients) -> float:
    """The standard error of the drop in accuracy that the predictions themselves show."""
    per_confidence, per_agreement, per_homophily = (
        coefficients.together if signals.has_diverse_members else coefficients.alone
    )
    both = (signals.validation, signals.target)
    variance = sum((per_confidence * one.confidence + per_agreement * one.agreement).var() / len(one) for one in both)
    if both[0].homophily is not None and both[1].homophily is not None:
        variance += (per_homophily * share_error(both[0].homophily, min(map(len, both)))) ** 2
    return math.sqrt(variance)


def _beyond_reach(signals: Signals, shifts: Sequence[Shift]) -> Iterator[str]:
    validated, changes = signals.validated, signals.changes
    for name, count in (("validation", len(validated.y)), ("target", len(signals.target))):
        if count < _FEWEST_NODES:
            yield f"There are only {count} {name} nodes."
    damaged = [shift for shift, lost in changes.damaged.items() if lost > RELIED_ON / len(changes.damaged)]
    yield from (f"{shift.text} The model relies on it." for shift in damaged)
    if signals.lost_edges > _MOST_EDGES and validated.reliance_on_edges > RELIED_ON:
        yield "The nodes have lost most of their edges, and the model relies on them."
    elif changes.profile and len(changes.profile.mean) <= NARROW:  # beside a few features, the degree is one too
        for shift in (one for one in shifts if one.kind == "degree" and one.size > _OTHER_DEGREES):
            if validated.reliance_on_edges > _MUCH_RELIANCE:
                yield f"{shift.text} The degrees hardly overlap, and the model relies on the edges."
    for shift in (shift for shift in shifts if shift not in damaged):
        is_benign = shift.kind == "neighbour_similarity" and abs(shift.target) > abs(shift.source)
        limit = _BEYOND_REACH.get(shift.name if shift.kind == "feature" else shift.kind, math.inf)
        if not is_benign and shift.size > limit:
            yield f"{shift.text} So far from training, a model can be confident and wrong."
    if (changes.separation or 0) > NO_OVERLAP and not damaged:
        yield (
            f"The target and the validated nodes hardly overlap: {changes.separation:.0%} of its nodes are unlike "
            "them. There a model can be confident and wrong."
        )
    if validated.average.task.has_classes and signals.confidence_loss < (-0.02 if signals.prior_shift > 0.2 else -0.05):
        yield "The model is surer than on validation. Easier nodes do that, and so do damaged features."


def _too_weak(scorer: Scorer, terms: Terms, sampling_error: float) -> Iterator[str]:
    validated, scores = scorer.validated, dict(zip(scorer.metrics, terms.validation, strict=True))
    if not np.isfinite(terms.validation[0] + terms.signals[0, 0] + sampling_error):
        yield f"The {next(iter(scores))} is undefined on the labels that the estimate draws."
    elif scorer.task.has_classes:
        commonest = np.bincount(validated.y).max() / len(validated.y)
        ranks_well = commonest > 2 / 3 and scores.get("roc_auc", 0) >= _GOOD_RANKING
        if scores["accuracy"] - commonest < _LEAST_SKILL * (1 - commonest) and not ranks_well:
            yield (
                f"Always answering the commonest class gets {commonest:.1%} on validation. So weak a model's score "
                "depends on the target's class shares, which it cannot see."
            )
    elif terms.skill[0] < scorer.deviation[0] / math.sqrt(len(validated.y)) * 2:
        yield "On validation the model is not clearly better than chance, so its score depends on the labels alone."
