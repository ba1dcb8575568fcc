"""The edge table as node indices, each edge once and in order."""

import logging

import numpy as np

from ...errors import UsageError
from ..edges import Edges, RepeatedEdges, merge_edges
from .cells import loose_key
from .nodes import Nodes
from .numbers import NumberReader
from .table import Column, Table, quoted

log = logging.getLogger(__name__)

CONFLICT_REMEDY = "Give --set dataset.repeated_edges=sum, mean or max, or dataset.directed=true if direction matters."


def read_edges(table: Table, nodes: Nodes, directed: bool, repeated: RepeatedEdges | None, weighted: bool) -> Edges:
    ends = _end_columns(table)
    weight_column = table.columns.get("weight") if weighted else None
    unused = [column.name for key, column in table.columns.items() if column not in ends and key != "weight"]
    if unused:
        message = "%s: edges go from '%s' to '%s', and weights would be in 'weight'. Not used: %s."
        log.warning(message, table.path, ends[0].name, ends[1].name, ", ".join(unused[:10]))
    source, target = (_indices(table, column, nodes) for column in ends)
    weight = None if weight_column is None else _weights(table, weight_column, nodes)

    def conflict(first: int, second: int) -> UsageError:
        pair = " and ".join(quoted(nodes.ids[end[second]]) for end in (source, target))
        cause = f"the edge between {pair} is repeated from row {table.rows[first]} with another weight."
        return table.error(second, weight_column, f"{cause} {CONFLICT_REMEDY}")

    return merge_edges(source, target, weight, len(nodes), directed, repeated, conflict)


def _end_columns(table: Table) -> list[Column]:
    if {"source", "target"} <= table.columns.keys():
        return [table.columns["source"], table.columns["target"]]
    keys = list(table.columns)[:2]
    misplaced = any(key in table.columns and key not in keys[at:][:1] for at, key in enumerate(("source", "target")))
    may_be_edge_id = "id" in keys and len(table.columns.keys() - {"weight"}) > 2
    if len(keys) < 2 or misplaced or may_be_edge_id or "weight" in keys:
        names = ", ".join(column.name for column in table.columns.values())
        raise UsageError(f"{table.path}: cannot tell the ends of an edge among {names}. Name them source and target.")
    return [table.columns[key] for key in keys]


def _indices(table: Table, column: Column, nodes: Nodes) -> np.ndarray:
    indices = nodes.find(column)
    if (unknown := np.flatnonzero(indices < 0)).size:
        raise table.error(unknown[0], column, _unknown(column.cell(unknown[0]), nodes))
    return indices


def _unknown(text: str, nodes: Nodes) -> str:
    if not text:
        return "the edge has no node here. Fill it in, or remove the row."
    key = loose_key(text).lstrip("0")
    similar = next((name for name in nodes.ids if loose_key(name).lstrip("0") == key), None)
    remedy = f"Did you mean {quoted(similar)}? Ids must match exactly." if similar else "Add it, or remove the edge."
    return f"the node {quoted(text)} is not among the {len(nodes):,} of {nodes.table.path.name}. {remedy}"


def _weights(table: Table, column: Column, nodes: Nodes) -> np.ndarray:
    weight = NumberReader(table, nodes.options.decimal).read(column, required=True)
    assert weight is not None
    if (bad := np.flatnonzero(~(weight >= 0))).size:
        fault = "missing" if np.isnan(weight[bad[0]]) else "negative"
        raise table.error(bad[0], column, f"the weight is {fault}. Give every edge a weight of 0 or more.")
    return weight


distinct_edges = merge_edges  # its released name
