"""The edge table as node indices, each edge once and in order."""

import logging
from collections.abc import Callable

import numpy as np

from ...errors import UsageError
from .cells import loose_key
from .nodes import Nodes
from .numbers import NumberReader
from .options import RepeatedEdges
from .table import Column, Table, quoted

log = logging.getLogger(__name__)

Edges = tuple[np.ndarray, np.ndarray | None]
"""`edge_index` and the weights."""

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

    return distinct_edges(source, target, weight, len(nodes), directed, repeated, conflict)


def distinct_edges(
    source: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray | None,
    count: int,
    directed: bool,
    repeated: RepeatedEdges | None,
    conflict: Callable[[int, int], UsageError],
) -> Edges:
    """Sorted by source and target. `conflict` makes the error for two positions that disagree about a weight."""
    if not directed:
        source, target = np.minimum(source, target), np.maximum(source, target)
    keys = source.astype(np.int64) * count + target
    if weight is None and repeated == "sum":
        weight = np.ones(len(keys))
    if weight is None:
        keys.sort()
        keys = keys[np.diff(keys, prepend=-1) != 0]
    else:
        keys, weight = _merged(keys, weight, repeated, conflict)
    if not directed:
        low, high = np.divmod(keys, count)
        between = low != high
        keys = np.concatenate([keys, (high * count + low)[between]])
        del low, high
        if weight is None:
            keys.sort()
        else:
            order = np.argsort(keys)
            keys, weight = keys[order], np.concatenate([weight, weight[between]])[order]
    edge_index = np.empty((2, len(keys)), np.int64)
    np.divmod(keys, count, edge_index[0], edge_index[1])
    return edge_index, weight


def _merged(
    keys: np.ndarray, weight: np.ndarray, repeated: RepeatedEdges | None, conflict: Callable[[int, int], UsageError]
) -> tuple[np.ndarray, np.ndarray]:
    # Sums are taken in the order of the weights, since rounding would otherwise depend on the order of the rows.
    order = np.lexsort((weight, keys)) if repeated in ("sum", "mean") else np.argsort(keys)
    keys, weight = keys[order], weight[order]
    begins = np.diff(keys, prepend=-1) != 0
    starts = np.flatnonzero(begins)
    if repeated is None and (differing := np.flatnonzero(~begins[1:] & (np.diff(weight) != 0))).size:
        raise conflict(*sorted(order[differing[0] :][:2]))
    merged = (np.add if repeated in ("sum", "mean") else np.maximum).reduceat(weight, starts)
    if repeated == "mean":
        merged = merged / np.diff(starts, append=len(keys))
    return keys[starts], merged.astype(np.float32)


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
    indices = nodes.find(column, len(table))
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
