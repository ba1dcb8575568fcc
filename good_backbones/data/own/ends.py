"""Which columns of the edge table are the two ends."""

import re

import numpy as np
import pyarrow.compute as pc

from ...errors import UsageError
from .names import bare_key, end_pairs, is_row_index, name_key
from .nodes import Nodes
from .options import listed
from .table import Column, Table

_SAMPLE = 2000
_FEW_VALUES = 10
EDGE_IDS = ("edge_id", "edgeid", "eid", "edge", "rel_id", "link_id", "index")


def end_columns(table: Table, nodes: Nodes, weight: Column | None) -> list[Column]:
    """By their names, or else as the only two columns that hold node ids."""
    given = listed(nodes.options.edge_columns)
    if given and not {"source", "target"} <= set(map(name_key, given)):
        if len(given) != 2 or name_key(given[0]) == name_key(given[1]):
            raise UsageError(
                "dataset.edge_columns takes the two ends of an edge. dataset.weight_column takes a weight."
            )
        return [table.column(name, "See dataset.edge_columns.") for name in given]
    marked = {bare_key(key): column for key, column in table.columns.items() if re.search(r":(start|end)_id\b", key)}
    if len(marked) == 2 and not nodes.options.earlier_rules:  # Neo4j's, whatever the properties are called
        return [marked["start_id"], marked["end_id"]]
    if {"source", "target"} <= table.columns.keys():
        return [table.columns["source"], table.columns["target"]]
    columns = [column for column in table.columns.values() if column is not weight and not is_row_index(column.name)]
    holding = columns if len(columns) <= 2 else [column for column in columns if _holds_ids(column, nodes)]
    named = [[table.columns[key] for key in pair] for pair in end_pairs(table.columns)]
    if pair := next((pair for pair in named if set(pair) <= set(holding)), None):
        return pair
    # A type or a rating that follows the ends may well be a valid id too.
    ends = [one for one in holding if one in columns[:2] or len(pc.unique(one.texts)) > _FEW_VALUES]
    ends = [one for one in ends if bare_key(one.name) not in EDGE_IDS]
    if len(ends) < 2:  # so that the message names the unknown nodes
        if named:
            return named[0]
        ends = [one for one in columns if bare_key(one.name) not in EDGE_IDS][:2]
    keys = [name_key(column.name) for column in ends]
    misplaced = any(key in table.columns and key not in keys[at:][:1] for at, key in enumerate(("source", "target")))
    if len(ends) != 2 or misplaced or columns.index(ends[1]) != columns.index(ends[0]) + 1:
        names = ", ".join(column.name for column in table.columns.values())
        raise UsageError(
            f"{table.path}: cannot tell the ends of an edge among {names}. Name them source and target, or give "
            "--set dataset.edge_columns=A,B."
        )
    return ends


def _holds_ids(column: Column, nodes: Nodes) -> bool:
    rows = np.arange(0, len(column.texts), len(column.texts) // _SAMPLE + 1)
    return 2 * sum(cell in nodes for cell in column.texts.take(rows).to_pylist()) >= len(rows)
