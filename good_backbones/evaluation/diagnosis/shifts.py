"""What moved between the training nodes and the target's. Only what chance does not explain is listed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from ...data.columns import Columns
from ...data.rows import Rows
from .profile import Profile

if TYPE_CHECKING:
    from .signals import Signals

_FALSE_ALARMS = 0.001
"""The chance that one of the features is listed although none moved."""
_ERRORS = 3.5
_FEATURES_LISTED = 8
_LEAST = {
    "feature": 0.2,
    "all features": 0.35,
    "degree": 0.2,
    "homophily": 0.05,
    "neighbour_similarity": 0.3,
    "class_shares": 0.05,
    "unseen_categories": 0.02,
}
"""The smallest size that is worth listing."""
_FAR_WIDTHS = 10
_RATIO = 1.7
"""A rare class whose share grew or shrank by this factor has moved, however few points that is."""


@dataclass(frozen=True)
class Shift:
    kind: str
    """feature, range, missing, stuck, unseen_categories, degree, neighbour_similarity, edge_feature, homophily,
    class_shares, predictions, or for molecules similarity."""
    name: str
    source: float
    target: float
    size: float
    """For a feature in standard deviations, for a range in widths of the training range, and otherwise a share."""
    text: str
    column: str | None = None
    """As the table names it, or the index of a feature."""
    reliance: float | None = None
    """How far that column moves the predictions, as a share of how much they vary on validation."""


def data_shifts(source: Profile, target: Profile, columns: Columns, rows: Rows) -> list[Shift]:
    """`rows` are the nodes that `target` summarises."""
    return [
        *_far_values(source, target, columns, rows),
        *_unseen_categories(source, target),
        *_features(source, target, columns),
        *_degree(source, target),
        *_similarity(source, target),
    ]


def prediction_shifts(signals: "Signals", classes: Sequence[str]) -> Iterator[Shift]:
    sides = validation, target = signals.validation, signals.target
    before, after, task = validation.priors, target.priors, target.average.task
    is_clear = np.abs(after - before) > _ERRORS * np.sqrt(sum(side.variances / len(side) for side in sides))
    if signals.corrected_priors is not None:
        known = signals.validated.y
        before, after, is_clear = np.bincount(known) / len(known), signals.corrected_priors, np.ones(2, bool)
    change, ratios = np.abs(after - before), np.abs(np.log(after.clip(1e-3) / before.clip(1e-3)))
    if task.has_classes:
        # Of two classes, which move by as much, the one for which that is more.
        moved, most = float(change.sum() / 2), int(np.argmax(is_clear * change * (1 + 1e-3 * ratios)))
        if is_clear[most] and (moved > _LEAST["class_shares"] or ratios[most] > math.log(_RATIO)):
            text = (
                f"The predicted class shares moved by {moved:.0%} in all, and most for '{classes[most]}': from "
                f"{before[most]:.0%} to {after[most]:.0%}."
            )
            yield Shift("class_shares", classes[most], float(before[most]), float(after[most]), moved, text)
    else:
        sizes = change / np.sqrt(validation.variances).clip(1e-30)
        for at in np.flatnonzero(is_clear & (sizes > _LEAST["feature"]))[:_FEATURES_LISTED]:
            text = f"The mean prediction of '{classes[at]}' is {after[at]:.3g}, against {before[at]:.3g} in validation."
            yield Shift("predictions", classes[at], float(before[at]), float(after[at]), float(sizes[at]), text)
    first, second = validation.homophily, target.homophily
    if first is not None and second is not None:
        error = math.sqrt(sum(one * (1 - one) / len(side) for one, side in zip((first, second), sides, strict=True)))
        if abs(second - first) > max(_LEAST["homophily"], 2 * error):
            text = f"Neighbours get the same class on {second:.0%} of the edges, against {first:.0%} in validation."
            yield Shift("homophily", "homophily", first, second, abs(second - first), text)


def feature_distance(source: Profile, target: Profile) -> float:
    """How far the features' means and spreads moved in all, less what chance gives, over their total spread."""
    # The spread of a rare word is far less certain than that of a normal feature, which the range accounts for.
    noise = np.maximum(source.spread**2, (source.high - source.low).astype(np.float64) ** 2 / 4)
    chance = (source.spread**2 + noise) * (1 / source.nodes + 1 / target.nodes)
    moved = ((target.mean - source.mean) ** 2 + (target.spread - source.spread) ** 2 - chance).sum()
    return math.sqrt(max(moved, 0) / max((source.spread**2).sum(), 1e-12))


def _features(source: Profile, target: Profile, columns: Columns) -> Iterator[Shift]:
    pooled = (source.nodes * source.spread**2 + target.nodes * target.spread**2) / (source.nodes + target.nodes)
    spread = np.sqrt(np.maximum((source.spread**2 + target.spread**2) / 2, 1e-12))
    error = np.sqrt(np.maximum(pooled, spread**2) * (1 / source.nodes + 1 / target.nodes))
    errors, change = -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / len(spread)), np.abs(target.mean - source.mean)
    moved = np.flatnonzero((change > errors * error) & (change > _LEAST["feature"] * spread))
    for index in moved[np.argsort(-(change / spread)[moved], kind="stable")][:_FEATURES_LISTED].tolist():
        size, before, after = float(change[index] / spread[index]), float(source.mean[index]), float(target.mean[index])
        way = "higher" if after > before else "lower"
        text = f"Feature {columns.label(index)} is {way} by {size:.2g} standard deviations."
        yield Shift("feature", columns.label(index).replace("'", ""), before, after, size, text, columns.column(index))
    if (distance := feature_distance(source, target)) > _LEAST["all features"] or len(moved) > _FEATURES_LISTED:
        means = f"The means of {len(moved):,} of the {len(spread):,} features moved. " if len(moved) else ""
        text = f"{means}All means and spreads together moved by {distance:.0%} of the features' spread."
        yield Shift("feature", "all features", 0.0, distance, distance, text)


def _far_values(source: Profile, target: Profile, columns: Columns, rows: Rows) -> Iterator[Shift]:
    widths = (source.high - source.low).astype(np.float64)
    if not widths.any():
        return
    widths = np.maximum(widths, np.median(widths[widths > 0]))  # a rare word says little of its own range
    beyond = np.stack([source.low - target.low, target.high - source.high]) / widths
    far = np.flatnonzero(beyond.max(axis=0) > _FAR_WIDTHS)
    for index in far[np.argsort(-beyond.max(axis=0)[far], kind="stable")][:_FEATURES_LISTED].tolist():
        end = int(beyond[:, index].argmax())
        usual, value = (float((side.low, side.high)[end][index]) for side in (source, target))
        distances = (rows.features(np.array([index]))[:, 0] - usual) * (2 * end - 1)
        count = int((distances > _FAR_WIDTHS * widths[index]).sum())
        span = " to ".join(columns.text(index, bound[index]) for bound in (source.low, source.high))
        text = (
            f"Feature {columns.label(index)} is far outside its training range of {span} in {count:,} "
            f"node{'s' * (count > 1)}, and reaches {columns.text(index, value)}."
        )
        name, size = columns.label(index).replace("'", ""), float(beyond[end, index])
        yield Shift("range", name, usual, value, size, text, columns.column(index))


def _unseen_categories(source: Profile, target: Profile) -> Iterator[Shift]:
    for name, share in target.unseen.items():
        if (more := share - source.unseen.get(name, 0)) > _LEAST["unseen_categories"]:
            text = f"In the column '{name}', {share:.0%} of the nodes have no category that training knew."
            yield Shift("unseen_categories", name, share - more, share, more, text, name)


def _degree(source: Profile, target: Profile) -> Iterator[Shift]:
    """By the largest distance between the two distributions, as in the test of Kolmogorov and Smirnov."""
    values = np.union1d(source.degrees, target.degrees)
    below = [side.degrees.searchsorted(values, "right") / len(side.degrees) for side in (source, target)]
    distance = float(np.abs(below[0] - below[1]).max())
    if distance > max(_LEAST["degree"], 2 * math.sqrt(1 / source.nodes + 1 / target.nodes)):
        before, after = (float(side.degrees.mean()) for side in (source, target))
        text = f"The mean degree is {after:.3g}, against {before:.3g} in training."
        yield Shift("degree", "degree", before, after, distance, text)


def _similarity(source: Profile, target: Profile) -> Iterator[Shift]:
    change = abs(target.similarity - source.similarity)
    size = change / max(abs(source.similarity), abs(target.similarity), 1e-12)
    if size > _LEAST["neighbour_similarity"] and change > _ERRORS * math.hypot(
        source.similarity_error, target.similarity_error
    ):
        way = "more" if target.similarity > source.similarity else "less"
        text = (
            f"Neighbours have {way} similar features: their cosine is {target.similarity:.2g} above that of any two "
            f"nodes, against {source.similarity:.2g} in training."
        )
        yield Shift("neighbour_similarity", "neighbour similarity", source.similarity, target.similarity, size, text)
