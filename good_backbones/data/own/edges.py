"""The edge table as node indices, each edge once and in order."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...api.dataset import NodeData
from ...errors import UsageError, first_few
from ..columns import Feature
from ..edges import Edges, RepeatedEdges, merge_edges, with_merged_features
from ..encodings import READING
from .cells import loose_key
from .edge_features import EdgeColumns, spare_columns
from .ends import end_columns
from .faults import report
from .names import WEIGHTS
from .nodes import Nodes
from .numbers import NumberReader
from .options import TableOptions
from .rounded_ids import note_rounding
from .table import Column, Table, quoted

CONFLICT_REMEDY = "Give --set dataset.repeated_edges=sum, mean or max, or dataset.directed=true if direction matters."


class EdgeRows(NamedTuple):
    """Merging takes the most memory, so without features these do not hold on to the table's text."""

    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None
    conflict: Callable[[int, int], UsageError]
    columns: EdgeColumns | None

    def merged(self, count: int, directed: bool, repeated: RepeatedEdges | None) -> Edges:
        """Rows that differ in their features may differ in weight too, which `with_features` looks into."""
        repeated = repeated if self.columns is None else repeated or "max"
        return merge_edges(self.source, self.target, self.weight, count, directed, repeated, self.conflict)

    def with_features(
        self,
        graph: NodeData,
        described: list[Feature],
        directed: bool,
        repeated: RepeatedEdges | None,
        notes: list[str],
    ) -> NodeData:
        assert self.columns is not None
        graph = replace(graph, edge_attr=self.columns.encode(described))
        notes += self.columns.table.notes
        if not len(self.source):
            return graph
        rows = replace(graph, edge_index=np.stack([self.source, self.target]), edge_weight=self.weight)
        return with_merged_features(rows, directed, repeated, self.conflict, notes)


def read_edges(table: Table, nodes: Nodes, directed: bool, repeated: RepeatedEdges | None, weighted: bool) -> Edges:
    return look_up_edges(table, nodes, directed, weighted, nodes.options, {}).merged(len(nodes), directed, repeated)


def look_up_edges(
    table: Table, nodes: Nodes, directed: bool, weighted: bool, options: TableOptions, encoding: Mapping[str, Any]
) -> EdgeRows:
    """`encoding` is that of the run, and empty in training."""
    given = nodes.options.weight_column
    weights = table.column(given, "See dataset.weight_column.") if given else table.find(*WEIGHTS)
    ends = end_columns(table, nodes, weights)
    roundings = [note_rounding(table, column) for column in ends]
    with ThreadPoolExecutor(2) as pool:
        source, target = pool.map(nodes.find, ends)
    for column, indices, rounding in zip(ends, (source, target), roundings, strict=True):
        if (unknown := np.flatnonzero(indices < 0)).size:
            report(table.error(unknown, column, _unknown(column.cell(unknown[0]), nodes, rounding)))
    weight = _weights(table, weights, nodes) if weights and weighted else None
    columns, used = None, []
    if "edge_features" in encoding:
        columns = EdgeColumns(table, options, (source, target), encoding[READING].get("edge_spelling"))
        used = columns.read_like(encoding["edge_features"])
    elif options.edge_features is not None:
        columns = EdgeColumns(table, options, (source, target), None)
        used = columns.read_for_training(nodes.table, ends, weights)
    _note_unused(table, nodes, ends, weights, weighted, directed, used, in_training=not encoding)
    if len(table) and min(source.min(), target.min()) < 0:
        source, target, weight = source[:0], target[:0], None
    rows = replace(table, columns={})

    def conflict(first: int, second: int) -> UsageError:
        pair = " and ".join(quoted(nodes.ids[end[second]]) for end in (source, target))
        cause = f"the edge between {pair} is repeated from {rows.place(first)} with another weight."
        return rows.error(second, weights, f"{cause} {CONFLICT_REMEDY}")

    return EdgeRows(source, target, weight, conflict, columns)


def _note_unused(
    table: Table,
    nodes: Nodes,
    ends: list[Column],
    weights: Column | None,
    weighted: bool,
    directed: bool,
    features: list[Column],
    in_training: bool,
) -> None:
    nodes.table.notes.extend(table.notes)
    if unused := spare_columns(table, [*ends, weights if weighted else None, *features]):
        note = f"In {table.path.name}, edges go from '{ends[0].name}' to '{ends[1].name}'. Not used: "
        note += f"{first_few([column.name for column in unused], 10)}."
        note += " dataset.weight_column names a column of weights." * (weighted and weights is None)
        note += " dataset.edge_features names columns to use as features." * in_training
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
