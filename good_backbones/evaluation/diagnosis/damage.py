"""Columns that have lost their information, as when a feed fails. A shift's size is the share that is lost."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from ...data.columns import Columns
from .profile import Profile
from .shifts import Shift

_ERRORS, _CHANCE = 3.5, 2e-4
"""So many standard errors, and how often chance passes them."""
_LEAST_MISSING, _LEAST_STUCK = 0.05, 0.2
_VARIED, _ALL = 0.25, 0.98
"""A column that is only partly stuck can be told if no value of it was commoner than the first share."""
_FEWEST_NODES = 20
_LISTED = 8


def repeated_values(
    known: np.ndarray, sample: np.ndarray, columns: Columns, filled: Collection[str], rows: str = "nodes"
) -> Iterator[Shift]:
    """Where one value has become much commoner in the target's sample than in the known one, by Fisher's test."""
    from scipy.stats import hypergeom

    for index in range(known.shape[1]):
        values, counts = np.unique(sample[:, index], return_counts=True)
        fills = list(columns.fills(index)) if columns.column(index) in filled else []
        tried = (*fills, values[counts.argmax()])
        shares = [(one, np.mean(known[:, index] == one), np.mean(sample[:, index] == one)) for one in tried]
        value, before, after = max(shares, key=lambda one: one[2] - one[1])
        picked = int(value not in fills)  # it was picked from the sample, so one of its rows says nothing
        hits, drawn = round(after * len(sample)) - picked, len(sample) - picked
        if hypergeom.sf(hits - 1, len(known) + drawn, round(before * len(known)) + hits, drawn) > _CHANCE:
            continue
        size, is_category = (after - before) / (1 - before), index >= columns.numeric
        is_partly_stuck = not is_category and before <= _VARIED and size > _LEAST_STUCK
        if (
            (value in fills and size > _LEAST_MISSING)
            or is_partly_stuck
            or (after >= _ALL and (value or not is_category))
        ):
            yield _shift(columns, index, value, value in fills, before, after, rows)


def by_profiles(
    source: Profile, target: Profile, columns: Columns, sample: np.ndarray, filled: Collection[str], start: int
) -> Iterator[Shift]:
    """For the features from `start` on, of which no sample is stored. `sample` has the target's first features."""
    is_category = np.arange(len(source.mean)) >= columns.numeric
    has_moved = np.abs(target.mean - source.mean) > _ERRORS * source.spread / math.sqrt(target.nodes)
    # A word that no target node has is no failed feed, and a value at an end of its range may be the usual one.
    is_no_word = (source.low < 0) | (source.mean**2 > _VARIED * (source.mean**2 + source.spread**2))
    is_inside = (source.low < target.low) & (target.high < source.high)
    is_constant = (target.low == target.high) & (has_moved | is_inside) & is_no_word
    is_stuck = np.where(is_category, (target.mean >= _ALL) & has_moved, is_constant) & (target.nodes >= _FEWEST_NODES)
    for index in (start + np.flatnonzero(is_stuck[start:]))[:_LISTED].tolist():
        is_fill = columns.column(index) in filled and target.high[index] in columns.fills(index)
        yield _shift(columns, index, target.high[index], is_fill, None, target.mean[index] if is_category[index] else 1)
    for index in range(start, min(columns.plain, sample.shape[1])):
        has_changed = target.spread[index] < 0.9 * source.spread[index] or has_moved[index]
        if columns.column(index) in filled and has_changed and not is_stuck[index]:
            share, value = max((np.mean(sample[:, index] == one), one) for one in columns.fills(index))
            yield from [_shift(columns, index, value, True, None, share)] * int(share > _LEAST_STUCK)


def _shift(
    columns: Columns, index: int, value: float, is_fill: bool, before: float | None, after: float, rows: str = "nodes"
) -> Shift:
    where = f"in {after:.0%} of the {rows}" + ("" if before is None else f", against {before:.0%} in training")
    if is_fill:
        text = f"Column {columns.name(index)} is empty, or has the value that fills its gaps, {where}."
    else:
        is_category = index >= columns.numeric
        stuck = columns.label(index) if is_category else f"{columns.name(index)} = {columns.text(index, value)}"
        text = f"A column is stuck at one value: {stuck} {where}."
    column, before, after = columns.column(index), float(before or 0), float(after)
    return Shift(
        "missing" if is_fill else "stuck", column, before, after, (after - before) / (1 - before), text, column
    )
