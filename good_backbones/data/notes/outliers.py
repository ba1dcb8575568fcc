"""Feature values that lie far from all others: codes for a missing value, typing errors, other units."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from ...api.dataset import Dataset, NodeData
from ...errors import UsageError, first_few
from ..columns import Columns
from ..rows import Rows, dense, value_range

LARGEST_VALUE = float(np.sqrt(np.finfo(np.float32).max))
"""Beyond it a square, and so a variance or a norm, is infinite."""
FAR = 10
"""In widths of the range of the other values."""
ABSURD = 10_000
_FEWEST_VALUES = 20
_FEWEST_REPEATS = 3
_FEATURES_SHOWN = 3
_NAMES_SHOWN = 8
_MISSING_CODE = re.compile(r"-9|-?99+(\.9+)?")


def refuse_extreme_values(graph: NodeData, where: str, encoding: Mapping[str, Any] | None = None) -> None:
    """Name the first feature value that float32 arithmetic cannot survive."""
    values = graph.x if isinstance(graph.x, np.ndarray) else graph.x.data
    if not np.abs(value_range(values)).max() > LARGEST_VALUE:  # NaN has its own check
        return
    counts = np.concatenate([np.ravel((abs(x) > LARGEST_VALUE).sum(axis=1)) for x in Rows.of_graphs([graph]).chunks()])
    row, columns = int(counts.nonzero()[0][0]), Columns(encoding or {}, graph.x.shape[1])
    index = int((np.abs(dense(graph.x[[row]])) > LARGEST_VALUE).argmax())
    node = f"row {row}" if graph.node_ids is None else f"node '{graph.node_ids[row]}' (row {row})"
    raise UsageError(
        f"{where}, {node}, column {columns.name(index)}: the value {columns.text(index, graph.x[row, index])} is too "
        f"large for float32 arithmetic ({counts.sum():,} in all). Correct it, or rescale the column."
    )


def outlier_notes(dataset: Dataset, training: Rows) -> list[str]:
    graphs = dataset.graphs
    others = Rows((one, np.flatnonzero(~one.masks.get("train", np.zeros(one.num_nodes, bool)))) for one in graphs)
    return _notes(Columns.of(dataset), training, others, [training, others] if others else [training])


def _notes(columns: Columns, training: Rows, others: Rows, searched: list[Rows]) -> list[str]:
    far = _far_features(training, others, columns.numeric) if others else {}
    sentinels = {index: text for index, text in _sentinels(searched, columns).items() if index not in far}
    found = {index: _far_values(index, far[index], training, others, columns) for index in islice(far, _FEATURES_SHOWN)}
    found.update(islice(sentinels.items(), _FEATURES_SHOWN - len(found)))
    remedy = "leave it empty and give --fill_missing" if columns.names else "replace it"
    notes = [
        f"Feature {columns.name(index)} holds {text}. If that stands for a missing value, {remedy}."
        for index, text in found.items()
    ]
    if more := [columns.name(index) for index in (*far, *sentinels) if index not in found]:
        notes.append(f"Such values are in {len(more):,} more of the features: {first_few(more, _NAMES_SHOWN)}.")
    return notes


def _far_features(training: Rows, others: Rows, numeric: int) -> dict[int, tuple[float, float]]:
    """Those that leave the bounds that training suggests, with these bounds."""
    low, high, nonzero = (one[:numeric].astype(np.float64) for one in training.extent)
    # A rare word says little of its own range, so that of all features stands in.
    own = (nonzero >= _FEWEST_VALUES) & (high > low)
    width = np.where(own, high - low, high.max(initial=0) - low.min(initial=0))
    least, most = low - FAR * width, high + FAR * width
    far = (width > 0) & ((others.extent.low[:numeric] < least) | (others.extent.high[:numeric] > most))
    return {index: (least[index], most[index]) for index in np.flatnonzero(far).tolist()}


def _far_values(index: int, bounds: tuple[float, float], training: Rows, others: Rows, columns: Columns) -> str:
    values = others.features(np.array([index]))[:, 0].astype(np.float64)
    far = (values < bounds[0]) | (values > bounds[1])
    distinct, counts = np.unique(values[far], return_counts=True)
    shown = np.lexsort((np.abs(distinct), counts))[-1]
    graph, (node,) = others.take(np.flatnonzero(values == distinct[shown])[:1]).parts[0]
    first = f"row {node}" if graph.node_ids is None else f"'{graph.node_ids[node]}'"
    place = f"{'such as ' * bool(counts[shown] > 1)}{first}{f' of {graph.name}' * bool(graph.name)}"
    rest = f" and other such values in {far.sum() - counts[shown]:,} more" * (len(distinct) > 1)
    span = _span(columns, index, training.extent.low[index], training.extent.high[index])
    value = columns.text(index, distinct[shown])
    return f"{value} in {_nodes(counts[shown])} ({place}){rest}, far outside anything in training ({span})"


def _sentinels(searched: list[Rows], columns: Columns) -> dict[int, str]:
    """For each feature whose least or greatest value stands apart, words that say so."""
    rows = Rows(part for one in searched for part in one.parts)
    if len(rows) < _FEWEST_VALUES:
        return {}
    low = np.min([one.extent.low for one in searched], axis=0)
    high = np.max([one.extent.high for one in searched], axis=0)
    inner = rows.extent_between((low, high))
    ends = np.where(np.isfinite(inner.low), [low, inner.low, inner.high, high], low)  # two values leave no gap
    continuous = (inner.low < inner.high) & (inner.nonzero >= max(len(rows) / 2, _FEWEST_VALUES))
    found: dict[int, str] = {}
    for from_one_end in (ends, ends[::-1]):
        for index, text in _standing_apart(from_one_end, continuous[: columns.numeric], rows, columns):
            found[index] = f"{found[index]}, and {text}" if index in found else text
    return found


def _standing_apart(
    ends: np.ndarray, continuous: np.ndarray, rows: Rows, columns: Columns
) -> Iterator[tuple[int, str]]:
    """`ends` has each feature's first two and last two distinct values, rising or falling. The first is judged."""
    first, second, last_but_one, last = columns.unscaled(ends[:, : columns.numeric])  # a logarithm would hide the gap
    may_be_code = (first < -0.9) | (first > 90)
    other_end = np.where((second != last_but_one) & (np.abs(last) > 90), last_but_one, last)  # it may be a code too
    gap, width = np.abs(second - first), np.abs(other_end - second)
    only_negative = (first < 0) & (second > first / 100)
    suspects = np.flatnonzero((width > 0) & (may_be_code | continuous) & ((gap >= width) | only_negative))
    if not len(suspects):
        return
    counts = rows.count(ends[0])
    for index in suspects.tolist():
        value, repeated = columns.text(index, ends[0, index]), counts[index] >= _FEWEST_REPEATS
        if value == "-1":  # beside 0 it is an ordinary number
            is_code = repeated and continuous[index] and float(columns.text(index, ends[1, index])) > 0
        else:
            is_code = _MISSING_CODE.fullmatch(value) and (repeated or "999" in value)
        if is_code or (continuous[index] and gap[index] >= width[index] * (FAR if repeated else ABSURD)):
            span = _span(columns, index, *sorted(ends[[1, 3], index]))
            yield index, f"{value} in {_nodes(counts[index])}, apart from its other values ({span})"


def _span(columns: Columns, index: int, low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(columns.text(index, end) for end in (low, high)))


def _nodes(count: int) -> str:
    return f"{count:,} node{'s' * bool(count > 1)}"
