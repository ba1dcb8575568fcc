"""The edge table as node indices, each edge once and in order."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from ...errors import UsageError, first_few
from ..edges import Edges, RepeatedEdges, merge_edges
from .cells import loose_key
from .ends import end_columns
from .faults import report
from .names import WEIGHTS, is_row_index
from .nodes import Nodes
from .numbers import NumberReader
from .rounded_ids import note_rounding
from .table import Column, Table, quoted

CONFLICT_REMEDY = "Give --set dataset.repeated_edges=sum, mean or max, or dataset.directed=true if direction matters."


def read_edges(table: Table, nodes: Nodes, directed: bool, repeated: RepeatedEdges | None, weighted: bool) -> Edges:
    return look_up_edges(table, nodes, directed, repeated, weighted)()


def look_up_edges(
    table: Table, nodes: Nodes, directed: bool, repeated: RepeatedEdges | None, weighted: bool
) -> Callable[[], Edges]:
    """The result merges the edges. That takes the most memory, so it does not hold on to the table's text."""
    given = nodes.options.weight_column
    weights = table.column(given, "See dataset.weight_column.") if given else table.find(*WEIGHTS)
    ends = end_columns(table, nodes, weights)
    roundings = [note_rounding(table, column) for column in ends]
    _note_unused(table, nodes, ends, weights, weighted, directed)
    with ThreadPoolExecutor(2) as pool:
        source, target = pool.map(nodes.find, ends)
    for column, indices, rounding in zip(ends, (source, target), roundings, strict=True):
        if (unknown := np.flatnonzero(indices < 0)).size:
            report(table.error(unknown, column, _unknown(column.cell(unknown[0]), nodes, rounding)))
    weight = _weights(table, weights, nodes) if weights and weighted else None
    if len(table) and min(source.min(), target.min()) < 0:
        source, target, weight = source[:0], target[:0], None
    rows = replace(table, columns={})

    def conflict(first: int, second: int) -> UsageError:
        pair = " and ".join(quoted(nodes.ids[end[second]]) for end in (source, target))
        cause = f"the edge between {pair} is repeated from {rows.place(first)} with another weight."
        return rows.error(second, weights, f"{cause} {CONFLICT_REMEDY}")

    return partial(merge_edges, source, target, weight, len(nodes), directed, repeated, conflict)


def _note_unused(
    table: Table, nodes: Nodes, ends: list[Column], weights: Column | None, weighted: bool, directed: bool
) -> None:
    used = [*ends, weights] if weighted else ends
    nodes.table.notes.extend(table.notes)
    if unused := [
        column
        for column in table.columns.values()
        if column not in used and not (is_row_index(column.name) or column.is_empty())
    ]:
        note = f"In {table.path.name}, edges go from '{ends[0].name}' to '{ends[1].name}'. Not used: "
        note += f"{first_few([column.name for column in unused], 10)}."
        note += " dataset.weight_column names a column of weights." * (weighted and weights is None)
        is_directed = any(column.cell(0).casefold() == "directed" for column in unused)  # Gephi's Type
        nodes.table.notes.append(note + " dataset.directed=true keeps their direction." * (is_directed > directed))


def _unknown(text: str, nodes: Nodes, rounding: str) -> str:
    if not text:
        return "the edge has no node here. Fill it in, or remove the row."
    key = loose_key(text).lstrip("0")
    similar = next((name for name in nodes.ids if loose_key(name).lstrip("0") == key), None)
    remedy = f"Did you mean {quoted(similar)}? Ids must match exactly." if similar else "Add it, or remove the edge."
    return f"the node {quoted(text)} is not among the {len(nodes):,} of {nodes.table.path.name}. {rounding or remedy}"


def _weights(table: Table, column: Column, nodes: Nodes) -> np.ndarray:
    weight = NumberReader(table, nodes.options.decimal, nodes.spelling["weight"]).read(column, required=True)
    assert weight is not None
    if (bad := np.flatnonzero(~(weight >= 0))).size:
        fault = "missing" if np.isnan(weight[bad[0]]) else "negative"
        raise table.error(bad, column, f"the weight is {fault}. Give every edge a weight of 0 or more.")
    return weight


distinct_edges = merge_edges  # its released name
