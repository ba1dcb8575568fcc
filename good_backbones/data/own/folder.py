"""Find the two tables of a folder, and the header of each."""

import logging
import re
from collections.abc import Container
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...errors import UsageError
from .delimited import FindHeader, Header, read_delimited
from .frames import read_parquet
from .options import TableOptions
from .table import Table, missing_column, name_key

log = logging.getLogger(__name__)

ID_REMEDY = "Name the column of node ids with --id_column."


def find_table(folder: Path, stem: str) -> Path:
    pattern = re.compile(rf"{stem}\.((csv|tsv)(\.gz)?|parquet)", re.IGNORECASE)
    try:
        found = sorted(path for path in folder.iterdir() if pattern.fullmatch(path.name))
    except OSError as error:
        raise UsageError(f"Cannot read {folder}: {error.strerror}.") from error
    if not found:
        raise UsageError(f"{folder} has no {stem}.csv, {stem}.tsv or {stem}.parquet. It needs nodes and edges.")
    if len(found) > 1:
        raise UsageError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one of them.")
    return found[0]


def read_node_table(path: Path, options: TableOptions) -> Table:
    return _read(path, partial(_node_header, path, options), options)


def read_edge_table(path: Path, ids: Container[str], options: TableOptions) -> Table:
    return _read(path, partial(_edge_header, path, ids), options)


def _read(path: Path, find_header: FindHeader, options: TableOptions) -> Table:
    is_parquet = path.suffix.lower() == ".parquet"
    return read_parquet(path) if is_parquet else read_delimited(path, find_header, options.text_encoding)


def _node_header(path: Path, options: TableOptions, rows: list[Header]) -> Header:
    id_column, label = options.id_column or "id", name_key(options.label_column or "label")
    headers = [row for row in rows if _width(row) > 1 and name_key(id_column) in _keys(row)]
    # Any title splits at spaces. A line such as "ID,4711" loses to the row that has the labels too, or more columns.
    best = max(headers or rows[:10], key=lambda row: (row.separator != " ", label in _keys(row), _width(row)))
    if not headers:
        raise missing_column(path, id_column, list(filter(None, best.names)), ID_REMEDY)
    return best


def _edge_header(path: Path, ids: Container[str], rows: list[Header]) -> Header:
    if not (rows := [row for row in rows if _width(row) > 1]):
        raise UsageError(f"{path} has one column, and edges need two: source and target.")
    if named := [row for row in rows if {"source", "target"} <= _keys(row)]:
        return min(named, key=lambda row: row.separator == " ")
    edge = max(rows, key=lambda row: sum(cell in ids for cell in row.names[:3]))
    first = next(row for row in rows if row.separator == edge.separator)
    if not any(cell in ids for cell in first.names[:2]):
        return first
    if _width(first) > 2:
        raise UsageError(f"{path}, row {first.rows_above_data}: there is no header. Add one: source,target,weight.")
    log.warning("%s has no header: row %d holds node ids, so it is read as an edge.", path, first.rows_above_data)
    return replace(first, names=["source", "target"], rows_above_data=first.rows_above_data - 1)


def _keys(row: Header) -> set[str]:
    return set(map(name_key, row.names))


def _width(row: Header) -> int:
    return sum(map(bool, row.names))
