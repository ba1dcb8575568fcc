"""How a target's data differs from what the model knows, and how much the model relies on what differs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...api.dataset import Dataset
from ...data.columns import FILLED, Columns
from ...data.rows import Rows
from ..subsets import Subset
from .damage import by_profiles, repeated_values
from .profile import Profile
from .reliance import Resampling
from .samples import EDGES, ROWS, drawn, edge_sample, kept_features, sample_of, separation
from .shifts import Shift, data_shifts
from .similarity import FINGERPRINTS, similarity_facts, similarity_shift, with_similarity
from .validation import nodes_of

RELIED_ON = 0.1
"""From this reliance on, a column counts."""
_DAMAGE = ("missing", "stuck", "unseen_categories")
_MOST_TRIED = 12
_ERRORS = 3.5
_NO_TABLE = Columns({}, 0)
_LEAST_MOVE = 0.2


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
    similarity: dict[str, float] | None = None
    """Of molecules, to the nearest one of training."""

    @classmethod
    def of(
        cls,
        source: Profile,
        samples: Mapping[str, np.ndarray],
        data: Dataset,
        subsets: Sequence[Subset],
        reliance: Resampling,
    ) -> "Changes":
        nodes, columns = nodes_of(data, subsets), Columns.of(data)
        rows, profile = Rows(nodes), Profile.of(nodes, data.encoding)
        shifts = data_shifts(source, profile, columns, rows)
        some = rows.take(drawn(np.arange(len(rows))))
        sample = with_similarity(sample_of(some, columns), some, samples)
        width, filled = len(kept_features(columns, data.num_features)), data.info.get(FILLED, ())
        kept = width if samples else 0
        known = np.concatenate(
            [one for name, one in samples.items() if name not in (EDGES, FINGERPRINTS)] or [sample[:0]]
        )
        failed = [
            *repeated_values(known[:, :kept], sample, columns, filled),
            *by_profiles(source, profile, columns, sample[:, :width], filled, kept),
        ]
        # What is computed from a whole graph has no feed that could fail, and is no input that could be resampled.
        shifts, similarity = [*(one for one in failed if one.column not in columns.computed), *shifts], None
        if FINGERPRINTS in samples:
            both = next(iter(samples.values()))[:, -1], sample[:, -1]
            shifts, similarity = [*similarity_shift(*both), *shifts], similarity_facts(*both)

        def of_columns(features: np.ndarray) -> float:
            return reliance(
                features, known[:, features] if features.max() < kept else rows_like(source, features, columns)
            )

        named = {
            one.column: columns.features_of(str(one.column))
            for one in shifts
            if one.column not in (None, "", *columns.computed)
        }
        damaged = {one.column for one in shifts if one.kind in _DAMAGE}
        tried = [column for column in named if named[column].max() < width or column in damaged][:_MOST_TRIED]
        relied = {column: of_columns(named[column]) for column in tried}
        shifts = [replace(one, reliance=relied.get(one.column or "")) for one in shifts]
        if EDGES in samples:
            shifts += _edge_features(known, sample, samples[EDGES], edge_sample(rows), data, reliance)
        shifts.sort(key=lambda one: -(RELIED_ON if one.reliance is None else one.reliance))
        if not samples:
            return cls(profile, shifts, None, None, columns)
        idle = np.array([at for one in tried if relied[one] < RELIED_ON for at in named[one] if at < kept], int)
        if len(idle) > 1 and of_columns(idle) >= RELIED_ON:  # they stand in for each other
            idle = idle[:0]
        unlike = separation(*(np.delete(one, idle, axis=1) for one in (known, sample)))
        return cls(profile, shifts, unlike, sample, columns, similarity)

    @property
    def damaged(self) -> dict[Shift, float]:
        """For each column that is empty or stuck, the share of the skill that has gone with it, if that counts."""
        lost = {one: min(one.size * (one.reliance or 0), 1) for one in self.shifts if one.kind in _DAMAGE}
        return lost if sum(lost.values()) > RELIED_ON else {}


def _edge_features(
    known: np.ndarray,
    sample: np.ndarray,
    known_edges: np.ndarray,
    edges: np.ndarray,
    data: Dataset,
    reliance: Resampling,
) -> Iterator[Shift]:
    """The nodes' samples end in the means over each node's edges, whose mean and spread count alike."""
    columns = Columns({"features": data.encoding.get("edge_features")}, data.edge_dim)
    for shift in repeated_values(known_edges, edges, columns, (), "edges") if len(edges) and len(known_edges) else ():
        features = columns.features_of(shift.name)
        yield replace(shift, reliance=reliance(features, known_edges[:, features], of_edges=True))
    for index in range(data.edge_dim):
        before, after = (one[~np.isnan(one)] for one in (side[:, index - data.edge_dim] for side in (known, sample)))
        if min(len(before), len(after)) > 1:
            spread = max(math.sqrt((before.var() + after.var()) / 2), 1e-6)
            size = math.hypot(after.mean() - before.mean(), after.std() - before.std()) / spread
            if size > max(_LEAST_MOVE, _ERRORS * math.sqrt(2 / len(before) + 2 / len(after))):
                text = f"Edge feature {columns.label(index)} moved by {size:.2g} standard deviations."
                means = float(before.mean()), float(after.mean())
                yield Shift("edge_feature", columns.column(index), *means, size, text, columns.column(index))


def rows_like(source: Profile, features: np.ndarray, columns: Columns) -> np.ndarray:
    """Rows of one column as they might have been in training, where no sample holds it."""
    rng, mean = np.random.default_rng(0), source.mean[features]
    if features[0] >= columns.numeric:
        return rng.multinomial(1, [*mean / max(mean.sum(), 1) * (1 - 1e-9), 0], ROWS)[:, :-1]
    normal = rng.normal(mean, source.spread[features], (ROWS, len(features)))
    return normal.clip(source.low[features], source.high[features])
