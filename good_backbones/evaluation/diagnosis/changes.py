"""How a target's data differs from what the model knows, and how much the model relies on what differs."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...api.dataset import Dataset
from ...data.columns import FILLED, Columns
from ...data.rows import Rows
from ..subsets import Subset
from .profile import Profile
from .samples import ROWS, drawn, kept_features, sample_of, separation
from .shifts import Shift, data_shifts
from .validation import nodes_of

Reliance = Callable[[np.ndarray, np.ndarray], float]
"""How far the predictions move when these features of the target take values drawn from these rows."""

RELIED_ON = 0.1
"""From this reliance on, a column counts."""
_DAMAGE = ("missing", "stuck", "unseen_categories")
_MOST_TRIED = 12
_ERRORS = 3.5
_NO_TABLE = Columns({}, 0)
_LEAST_MISSING, _LEAST_STUCK = 0.05, 0.2
_VARIED, _ALL = 0.25, 0.98
"""A column that is only partly stuck can be told if no value of it was commoner than the first share."""


@dataclass(frozen=True)
class Changes:
    profile: Profile | None = None
    """The target's."""
    shifts: list[Shift] = field(default_factory=list)
    """Those that the model relies on most come first."""
    separation: float | None = 0.0
    """By the features that the model may rely on. None without a sample of the nodes that it knows."""
    sample: np.ndarray | None = None
    columns: Columns = _NO_TABLE

    @classmethod
    def of(
        cls,
        source: Profile,
        samples: Mapping[str, np.ndarray],
        data: Dataset,
        subsets: Sequence[Subset],
        reliance: Reliance,
    ) -> "Changes":
        nodes, columns = nodes_of(data, subsets), Columns.of(data)
        rows, profile = Rows(nodes), Profile.of(nodes, data.encoding)
        shifts = data_shifts(source, profile, columns, rows)
        sample = sample_of(rows.take(drawn(np.arange(len(rows)))), columns)
        kept = len(kept_features(columns, data.num_features))
        known = np.concatenate(list(samples.values())) if samples else _like(source, kept)
        shifts = [
            *_lost_information(known[:, :kept], sample, columns, data.info.get(FILLED, ()), bool(samples)),
            *shifts,
        ]
        shifts += _edge_features(known, sample, data) if data.edge_dim else []
        named = {one.column: columns.features_of(one.column) for one in shifts if one.column}
        tried = [(column, features) for column, features in named.items() if features.max() < kept][:_MOST_TRIED]
        relied = {column: reliance(features, known[:, features]) for column, features in tried}
        shifts = [replace(one, reliance=relied.get(one.column or "")) for one in shifts]
        shifts.sort(key=lambda one: -(RELIED_ON if one.reliance is None else one.reliance))
        if not samples:
            return cls(profile, shifts, None, None, columns)
        idle = np.array([index for column, features in tried if relied[column] < RELIED_ON for index in features], int)
        if len(idle) > 1 and reliance(idle, known[:, idle]) >= RELIED_ON:  # they stand in for each other
            idle = idle[:0]
        unlike = separation(*(np.delete(one, idle, axis=1) for one in (known, sample)))
        return cls(profile, shifts, unlike, sample, columns)

    @property
    def damaged(self) -> dict[Shift, float]:
        """For each column that is empty or stuck, the share of the skill that has gone with it, if that counts."""
        lost = {one: min(one.size * (one.reliance or 0), 1) for one in self.shifts if one.kind in _DAMAGE}
        return lost if sum(lost.values()) > RELIED_ON else {}


def _edge_features(known: np.ndarray, sample: np.ndarray, data: Dataset) -> Iterator[Shift]:
    """By their means over each node's edges, in which a change of the mean and one of the spread count alike."""
    columns = Columns({"features": data.encoding.get("edge_features")}, data.edge_dim)
    for index in range(data.edge_dim):
        before, after = (one[~np.isnan(one)] for one in (side[:, index - data.edge_dim] for side in (known, sample)))
        if min(len(before), len(after)) > 1:
            spread = max(math.sqrt((before.var() + after.var()) / 2), 1e-6)
            size = math.hypot(after.mean() - before.mean(), after.std() - before.std()) / spread
            if size > max(_LEAST_STUCK, _ERRORS * math.sqrt(2 / len(before) + 2 / len(after))):
                text = f"Edge feature {columns.label(index)} moved by {size:.2g} standard deviations."
                yield Shift(
                    "edge_feature", columns.column(index), float(before.mean()), float(after.mean()), size, text
                )


def _like(source: Profile, features: int) -> np.ndarray:
    """Stands in for the sample that an earlier release did not store."""
    normal = np.random.default_rng(0).normal(source.mean[:features], source.spread[:features], (ROWS, features))
    return normal.clip(source.low[:features], source.high[:features]).astype(np.float32)


def _lost_information(
    known: np.ndarray, sample: np.ndarray, columns: Columns, filled: Sequence[str], is_real: bool
) -> Iterator[Shift]:
    """The size is the share of the nodes with other values that have taken this one."""
    for index in range(known.shape[1]):
        column, (values, counts) = columns.column(index), np.unique(sample[:, index], return_counts=True)
        fills = list(columns.fills(index)) if column in filled else []
        shares = [
            (one, *(np.mean(side[:, index] == one) for side in (known, sample)))
            for one in (*fills, values[counts.argmax()])
        ]
        value, before, after = max(shares, key=lambda one: one[2] - one[1])
        pooled = (before * len(known) + after * len(sample)) / (len(known) + len(sample))
        if after - before <= _ERRORS * math.sqrt(pooled * (1 - pooled) * (1 / len(known) + 1 / len(sample))):
            continue
        size, is_category = float((after - before) / (1 - before)), index >= columns.numeric
        where = f"in {after:.0%} of the nodes" + f", against {before:.0%} in training" * is_real
        is_partly_stuck = is_real and not is_category and before <= _VARIED and size > _LEAST_STUCK
        if value in fills and size > _LEAST_MISSING:
            text = f"Column {columns.name(index)} is empty, or has the value that fills its gaps, {where}."
            yield Shift("missing", column, float(before), float(after), size, text, column)
        elif is_partly_stuck or (after >= _ALL and (value or not is_category)):
            stuck = columns.label(index) if is_category else f"{columns.name(index)} = {columns.text(index, value)}"
            text = f"A column is stuck at one value: {stuck} {where}."
            yield Shift("stuck", column, float(before), float(after), size, text, column)
