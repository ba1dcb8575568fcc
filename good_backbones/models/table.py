"""Predictions as a table, a block of rows at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..api.mapped import row_blocks
from ..data.linking import KNOWN_NODES
from ..evaluation.subsets import Subset
from .members import InferenceData

Values = Callable[[Subset, slice], np.ndarray]
"""Gives a row for each of some nodes of a subset."""


def in_order(inputs: InferenceData, values: Values, width: int) -> np.ndarray:
    """A row for each row of the table."""
    count, done, joined = sum(graph.num_nodes for graph in inputs.data.graphs) - _first(inputs), 0, np.zeros(0)
    for index, rows in _blocks(inputs, width):
        block = _gathered(inputs, index, rows, values)
        if not done:
            joined = np.empty((count, *block.shape[1:]), block.dtype)
        joined[done : done + len(block)] = block
        done += len(block)
    return joined


def table_blocks(
    inputs: InferenceData, probabilities: Values, classes: Sequence[str], unfamiliarity: Mapping[Subset, np.ndarray]
) -> Iterator[pd.DataFrame]:
    data, first, done = inputs.data, _first(inputs), 0
    has_labels = any((graph.y[first:] >= 0).any() for graph in data.graphs)
    has_split = any(not first or mask[first:].any() for graph in data.graphs for mask in graph.masks.values())
    for index, rows in _blocks(inputs, len(classes)):
        graph, block = data.graphs[index], _gathered(inputs, index, rows, probabilities)
        columns: dict[str, Any] = {"graph": graph.name or f"graph {index}"} if len(data.graphs) > 1 else {}
        columns["id"] = np.arange(rows.start, rows.stop) if graph.node_ids is None else graph.node_ids[rows]
        columns["prediction"] = np.array(classes, object)[block.argmax(axis=1)]
        columns["confidence"] = block.max(axis=1)
        if has_labels:
            columns["label"] = np.array([*data.class_names, ""], object)[graph.y[rows]]
        if has_split:
            columns["split"] = np.full(len(block), "", object)
            for split, mask in graph.masks.items():
                columns["split"][mask[rows]] = split
        columns.update({f"p_{name}": block[:, at] for at, name in enumerate(classes)})
        if unfamiliarity:
            columns["unfamiliarity"] = _gathered(inputs, index, rows, lambda subset, some: unfamiliarity[subset][some])
        yield pd.DataFrame(columns, pd.RangeIndex(done, done + len(block)))
        done += len(block)


def _first(inputs: InferenceData) -> int:
    """Where nodes were linked to known ones, only they are listed."""
    return inputs.data.info.get(KNOWN_NODES, 0)


def _blocks(inputs: InferenceData, width: int) -> Iterator[tuple[int, slice]]:
    """Graph by graph, and node by node."""
    for index, graph in enumerate(inputs.data.graphs):
        yield from ((index, rows) for rows in row_blocks(graph.num_nodes, width, _first(inputs)))


def _gathered(inputs: InferenceData, index: int, rows: slice, values: Values) -> np.ndarray:
    subsets = (subset for subset in inputs.subsets if subset.index == index)
    spans = {subset: slice(*subset.rows.searchsorted([rows.start, rows.stop])) for subset in subsets}
    order = np.concatenate([subset.rows[some] for subset, some in spans.items()]).argsort(kind="stable")
    return np.concatenate([values(subset, some) for subset, some in spans.items()])[order]
