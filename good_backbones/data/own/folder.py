"""Find the two tables of a folder, and the header of each."""

import logging
import re
from collections.abc import Container, Sequence
from functools import partial
from pathlib import Path

from ...errors import UsageError
from .delimited import FindHeader, Header, Rows, read_delimited
from .options import TableOptions
from .parquet import read_parquet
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
    if path.suffix.lower() == ".parquet":
        return read_parquet(path)
    return read_delimited(path, find_header, options.text_encoding)


def _node_header(path: Path, options: TableOptions, starts: dict[str, Rows]) -> Header:
    id_column = options.id_column or "id"
    headers = [header for header in _rows_with({name_key(id_column)}, starts) if _is_header(header, starts)]
    if not headers:
        rows = [row for separator, rows in starts.items() if separator != " " for row in rows[:10]]
        widest = max(rows, key=lambda row: len(_filled(row)), default=[])
        raise missing_column(path, id_column, _filled(widest), ID_REMEDY)
    label = name_key(options.label_column or "label")
    # A line such as "ID,4711" among export details loses to the row that has the labels too, or more columns.
    return max(headers, key=lambda header: (label in map(name_key, header.names), len(_filled(header.names))))


def _is_header(header: Header, starts: dict[str, Rows]) -> bool:
    """Any title splits at spaces, so that counts only where no other separator splits the row."""
    rows = [rows[header.rows_above_data - 1 :][:1] for separator, rows in starts.items() if separator != " "]
    if header.separator != " ":
        return True
    below = [row for row in starts[" "][header.rows_above_data :] if row][:1]
    return all(len(row) == 1 for (row,) in filter(None, rows)) and all(len(row) >= len(header.names) for row in below)


def _edge_header(path: Path, ids: Container[str], starts: dict[str, Rows]) -> Header:
    for header in _rows_with({"source", "target"}, starts):
        if _is_header(header, starts):
            return header
    pairs = {
        separator: [(number, row) for number, row in enumerate(rows) if len(_filled(row)) > 1]
        for separator, rows in starts.items()
    }
    # The right separator is the one that brings out node ids.
    separator = max(
        (separator for separator in pairs if pairs[separator]),
        key=lambda separator: sum(cell in ids for _, row in pairs[separator] for cell in row[:3]),
        default=None,
    )
    if separator is None:
        raise UsageError(f"{path} has one column, and edges need two: source and target.")
    number, row = pairs[separator][0]
    if not any(cell in ids for cell in row[:2]):
        return Header(separator, row, number + 1)
    if len(_filled(row)) > 2:
        raise UsageError(f"{path}, row {number + 1}: there is no header. Add one, such as source,target,weight.")
    log.warning("%s has no header: row %d holds node ids, so it is read as an edge.", path, number + 1)
    return Header(separator, ["source", "target"], number)


def _rows_with(keys: set[str], starts: dict[str, Rows]) -> list[Header]:
    """For each separator, the rows that could be the header."""
    return [
        Header(separator, row, number)
        for separator, rows in starts.items()
        for number, row in enumerate(rows, 1)
        if len(row) > 1 and keys <= set(map(name_key, row))
    ]


def _filled(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell]
