"""Predictions as a table, a block of rows at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..api.dataset import NodeData, is_labelled
from ..api.mapped import row_blocks
from ..api.task import Task
from ..data.encodings import READING
from ..data.given_labels import ids_of
from ..data.linking import KNOWN_NODES
from ..data.own.cells import BOOLEANS, matching
from ..evaluation.labels.conformal import Conformal
from ..evaluation.subsets import Subset
from .members import InferenceData

Values = Callable[[Subset, slice], np.ndarray]
"""Gives a row for each of some nodes of a subset."""
_VALUES_PER_SMILES = 32
"""As text, it takes the memory of so many numbers."""


def in_order(inputs: InferenceData, values: Values, width: int) -> np.ndarray:
    """A row for each row of the table."""
    count, done, joined = sum(graph.num_nodes for graph in inputs.data.graphs) - _first(inputs, -1), 0, np.zeros(0)
    for index, rows in _blocks(inputs, width):
        block = _gathered(inputs, index, rows, values)
        if not done:
            joined = np.empty((count, *block.shape[1:]), block.dtype)
        joined[done : done + len(block)] = block
        done += len(block)
    starts = np.cumsum([0, *(graph.num_nodes for graph in inputs.data.graphs)])
    gaps = [start + at for start, one in zip(starts, inputs.data.graphs, strict=False) for at in _unread(one)["before"]]
    return np.insert(joined, gaps, np.nan, axis=0) if gaps else joined


def table_blocks(
    inputs: InferenceData,
    decoded: Values,
    task: Task,
    unfamiliarity: Mapping[Subset, np.ndarray],
    typed: bool = False,
    conformal: Conformal | None = None,
    alerts: Mapping[str, Mapping[Subset, np.ndarray]] | None = None,
) -> Iterator[pd.DataFrame]:
    """With `typed`, ids and labels have the types that their table gave them."""
    data, done = inputs.data, 0
    labelled = [is_labelled(graph.y[_first(inputs, index) :]) for index, graph in enumerate(data.graphs)]
    has_labels, has_gaps = any(one.any() for one in labelled), not all(one.all() for one in labelled)
    has_split = any(graph.masks for graph in data.graphs)
    reading = data.encoding.get(READING, {}) if typed else {}
    ids = _ids(inputs, reading)
    names = _typed_classes(data.class_names, reading.get("label_type"))
    for index, rows in _blocks(inputs, task.num_classes):
        graph, block = data.graphs[index], _gathered(inputs, index, rows, decoded)
        own = task.columns(block, graph.y[rows] if has_labels else None, data.class_names)
        if names is not None and graph.y.ndim == 1:
            own["prediction"] = names[block.argmax(axis=1)]
            own.update({"label": (_with_gap(names) if has_gaps else names)[graph.y[rows]]} if has_labels else {})
        columns: dict[str, Any] = {"graph": graph.name or f"graph {index}"} if len(data.graphs) > 1 else {}
        columns["id"] = ids[index][rows.start - _first(inputs, index) : rows.stop - _first(inputs, index)]
        if graph.packed is not None and graph.packed.smiles is not None:
            columns["smiles"] = graph.packed.smiles[rows]
        columns.update({name: column for name, column in own.items() if not name.startswith("p_")})
        columns.update(conformal.columns(block, data.class_names[: task.num_classes]) if conformal else {})
        for name, raised in (alerts or {}).items():
            columns[name] = _gathered(inputs, index, rows, partial(_rows_of, raised))
        if has_split:
            columns["split"] = np.full(len(block), "", object)
            for split, mask in graph.masks.items():
                columns["split"][mask[rows]] = split
        columns.update({"reason": ""} if "smiles" in columns else {})
        columns.update(own)
        if unfamiliarity:
            columns["unfamiliarity"] = _gathered(inputs, index, rows, partial(_rows_of, unfamiliarity))
        table = _with_unread(pd.DataFrame(columns), graph, rows)
        yield table.set_axis(pd.RangeIndex(done, done := done + len(table)))


def _rows_of(values: Mapping[Subset, np.ndarray], subset: Subset, some: slice) -> np.ndarray:
    return values[subset][some]


def _unread(graph: NodeData) -> Mapping[str, np.ndarray]:
    return (graph.packed is not None and graph.packed.unread) or {"before": np.zeros(0, int)}


def _with_unread(table: pd.DataFrame, graph: NodeData, rows: slice) -> pd.DataFrame:
    """The input's rows that hold no molecule come back in their places, with a reason and without a prediction."""
    unread = pd.DataFrame(_unread(graph))
    if unread.empty:
        return table
    unread = unread[unread["before"].between(rows.start, rows.stop - (rows.stop < graph.num_nodes))]
    places = unread.pop("before") - 0.5
    if (ids := _typed(unread["id"].tolist(), str(table["id"].dtype))) is not None:
        unread["id"] = ids
    unread = unread.assign(**table.iloc[0].filter(["graph"])).set_axis(places)
    whole = table.select_dtypes(["integer", "bool"]).drop(columns="id", errors="ignore")  # they must admit gaps
    table = table.assign(**whole.convert_dtypes()).set_axis(range(rows.start, rows.start + len(table)))
    return pd.concat([table, unread]).sort_index(kind="stable") if len(unread) else table


def typed_ids(inputs: InferenceData, subsets: Sequence[Subset]) -> np.ndarray:
    ids = _ids(inputs, inputs.data.encoding.get(READING, {}))
    return np.concatenate([ids[subset.index][subset.rows - _first(inputs, subset.index)] for subset in subsets])


def _ids(inputs: InferenceData, reading: Mapping[str, Any]) -> list[np.ndarray]:
    ids = [ids_of(graph)[_first(inputs, index) :] for index, graph in enumerate(inputs.data.graphs)]
    return _typed_ids(ids, reading.get("id_type", ""))


def _typed(texts: Sequence[str] | np.ndarray, dtype: str) -> np.ndarray | None:
    """None unless every text is such a value, and no two become the same."""
    if dtype == "bool":
        words = [text.casefold() for text in texts]
        return np.array(words) == "true" if set(words) <= BOOLEANS else None
    with suppress(ValueError, OverflowError):
        values = np.asarray(texts, object).astype(dtype or object)
        return values if len(pd.unique(values)) == len(values) else None
    return None


def _typed_ids(ids: list[np.ndarray], dtype: str) -> list[np.ndarray]:
    """A target's may be of another kind, as 007 is."""
    found = [_typed(one, dtype) for one in ids] if dtype else [None]
    typed = [one for one in found if one is not None]
    is_exact = len(typed) == len(ids) and all(
        one.dtype.kind == "f" or (one.astype(str) == texts).all() for one, texts in zip(typed[1:], ids[1:], strict=True)
    )
    return typed if is_exact else ids


def _typed_classes(names: Sequence[str], kind: Mapping[str, Any] | None) -> np.ndarray | pd.Categorical | None:
    if not kind or (values := _typed(names, kind["dtype"])) is None:
        return None
    codes, levels = matching(names, kind["levels"]), _typed(kind["levels"], kind["dtype"])
    if levels is not None and (codes >= 0).all():
        return pd.Categorical.from_codes(codes, levels.tolist(), kind["ordered"])
    return values if kind["dtype"] else None


def _with_gap(names: np.ndarray | pd.Categorical) -> Any:
    """The last value is that of a node without a label."""
    values = names if isinstance(names, pd.Categorical) or names.dtype.kind == "f" else pd.array(names)
    return pd.api.extensions.take(values, [*range(len(names)), -1], allow_fill=True)


def _first(inputs: InferenceData, index: int) -> int:
    """Where nodes were linked to known ones, only they are listed."""
    return inputs.data.info.get(KNOWN_NODES, 0) if index in (-1, len(inputs.data.graphs) - 1) else 0


def _blocks(inputs: InferenceData, width: int) -> Iterator[tuple[int, slice]]:
    """Graph by graph, and node by node."""
    values = width + _VALUES_PER_SMILES * (inputs.data.noun == "molecule")
    for index, graph in enumerate(inputs.data.graphs):
        yield from ((index, rows) for rows in row_blocks(graph.num_nodes, values, _first(inputs, index)))


def _gathered(inputs: InferenceData, index: int, rows: slice, values: Values) -> np.ndarray:
    subsets = (subset for subset in inputs.subsets if subset.index == index)
    spans = {subset: slice(*subset.rows.searchsorted([rows.start, rows.stop])) for subset in subsets}
    order = np.concatenate([subset.rows[some] for subset, some in spans.items()]).argsort(kind="stable")
    return np.concatenate([values(subset, some) for subset, some in spans.items()])[order]
