"""Columns that a tool has added to a node table, and that would pass for its ids, its labels or a feature."""

import re
from collections.abc import Container
from dataclasses import replace

import pyarrow.compute as pc

from .names import bare_key, is_row_index
from .options import TableOptions
from .table import Column, Table

_MAY_NUMBER_ROWS = re.compile(r"index|level_0|unnamed:_\d+|x\.\d+|\.+\d+|_c0|row_?(nr|num|number|index|id)")
"""As reset_index, R, Spark and Polars call it."""


def without_bookkeeping(table: Table, options: TableOptions, wanted: Container[str], in_training: bool) -> Table:
    """`wanted` are the keys that an option or the run names. Other tables only need their ids told apart."""
    if options.earlier_rules:
        return table
    marked = None if options.id_column else next((key for key in table.columns if _is_marked_id(key)), None)
    notes = {}
    for key, column in table.columns.items():
        if key in wanted or bare_key(key) in wanted:
            continue
        if marked and bare_key(key) == "id" and not _is_marked_id(key):
            notes[key] = f"it is a property, and '{table.columns[marked].name}' holds the ids"
        elif is_row_index(key) or (in_training and _numbers_rows(key, column, len(table))):
            notes[key] = "it is taken for a row index"
        elif in_training and key == "label" and table.unit == "node" and _holds_names(column, len(table)):
            notes[key] = "it is taken for the names that a drawing shows"
    table.notes.extend(
        f"In {table.path.name}, '{table.columns[key].name}' is not used: {cause}. Rename it to make it a feature."
        for key, cause in notes.items()
        if in_training and not table.columns[key].is_empty()
    )
    return replace(table, columns={key: one for key, one in table.columns.items() if key not in notes})


def _is_marked_id(key: str) -> bool:
    return re.fullmatch(r"~id|.*:id(\(.*\))?", key) is not None


def _numbers_rows(key: str, column: Column, count: int) -> bool:
    is_named_so = _MAY_NUMBER_ROWS.fullmatch(key) or column.name == "X"
    if not is_named_so or not pc.all(pc.match_substring_regex(column.texts, r"^\d{1,9}$")).as_py():
        return False
    # Rows may have been dropped since, but X may be a coordinate.
    return len(pc.unique(column.texts)) == count and (key != "x" or pc.max(column.texts.cast("int64")).as_py() <= count)


def _holds_names(column: Column, count: int) -> bool:
    return column.is_empty() or len(pc.unique(column.texts)) > max(count // 2, 10)
