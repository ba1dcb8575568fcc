"""Which of a file's first rows is the header."""

import logging
from collections.abc import Callable, Container
from dataclasses import replace
from pathlib import Path

from ...errors import UsageError
from .delimited import Header
from .names import IDS, bare_key, end_pairs, is_row_index, name_key
from .options import TableOptions, listed
from .table import missing_column

log = logging.getLogger(__name__)

ID_REMEDY = "Name the column of node ids with --id_column."


def node_header(path: Path, options: TableOptions, rows: list[Header]) -> Header:
    ids = {name_key(options.id_column)} if options.id_column else set(IDS)
    label = name_key([*options.label_columns, "label"][0])
    # Any title splits at spaces. A line such as "ID,4711" loses to the row that has the labels too, or more columns.
    headers = [row for row in rows if _width(row) > 1 and ids & _keys(row) and _may_be_header(row, rows)]
    if headers:
        return max(headers, key=lambda row: (not row.is_comment, label in _keys(row), _width(row)))
    data = rows[-1]
    likely = next((row for row in rows if label in _keys(row) and _width(row) > 1), None)
    likely = likely or next(row for row in rows if _is_like(row, data) or row is data)
    if not likely.names[0] or is_row_index(likely.names[0]):
        remedy = "If the unnamed first column holds the ids, name it id: in pandas, to_csv(index_label='id')."
        raise missing_column(path, options.id_column or "id", list(filter(None, likely.names[1:])), remedy)
    if all(name[-1:].isdigit() and name[0] in "+-.0123456789" for name in likely.names):
        raise UsageError(f"{path} begins with numbers and has no header. Add one, such as id,label,a,b.")
    raise missing_column(path, options.id_column or "id", list(filter(None, likely.names)), ID_REMEDY)


def header_with(rows: list[Header], is_wanted: Callable[[str], bool]) -> Header | None:
    """The row with such a column. A title may have the word too, and is less like the rows below."""
    headers = [row for row in rows if any(map(is_wanted, _keys(row))) and _may_be_header(row, rows)]
    return max(headers, key=lambda row: (not row.is_comment, _is_like(row, rows[-1]), _width(row)), default=None)


def edge_header(path: Path, ids: Container[str], options: TableOptions, rows: list[Header]) -> Header:
    if not (rows := [row for row in rows if _width(row) > 1]):
        raise UsageError(f"{path} has one column, and edges need two: source and target.")
    given = listed(options.edge_columns)
    if not given and (named := [row for row in rows if end_pairs(row.names) and _may_be_header(row, rows)]):
        return named[0]
    rows = [replace(row, is_comment=False) if row.names[0][:1] in "#%" and row.names[0] in ids else row for row in rows]
    if is_row_index(rows[0].names[0] or rows[0].names[1]):
        return rows[0]
    edge = max(rows, key=lambda row: (not row.is_comment, sum(cell in ids for cell in row.names[:3])))
    alike = [row for row in rows if row.separator == edge.separator and (row is edge or not row.is_comment)]
    first = next(row for row in alike if _is_like(row, edge) or any(cell in ids for cell in row.names[:2]))
    if given and set(map(name_key, given)) <= _keys(first):
        return first
    is_numbered = [name for name in first.names if name] == list(map(str, range(_width(first))))
    if not any(cell in ids for cell in first.names[:2]) or (is_numbered and first.names[0] not in ids):
        return first
    return _without_header(path, first, given, is_numbered)


def _without_header(path: Path, first: Header, given: list[str], is_numbered: bool) -> Header:
    number, names = first.rows_above_data, given or ["source", "target"]
    if _width(first) != len(names) or not {"source", "target"} <= set(map(name_key, names)):
        raise UsageError(
            f"{path}, row {number}: there is no header, and there are {_width(first)} columns. Add one, or name them "
            "all, as in --set dataset.edge_columns=source,target,weight."
            + " If that row is the header that pandas gives, dataset.edge_columns=0,1 says so."
            * is_numbered
        )
    note = ""
    if is_numbered and not given:
        note = (
            f"The first row of {path.name} is read as an edge from 0 to 1. If it is the header that pandas gives to "
            "unnamed columns, give --set dataset.edge_columns=0,1."
        )
    elif not given:
        log.warning("%s has no header: row %d holds node ids, so it is read as an edge.", path, number)
    return Header(first.separator, names, number - 1, note=note)


def _may_be_header(row: Header, rows: list[Header]) -> bool:
    """A comment, or words with spaces between them, must look like the row below."""
    below = next((one for one in rows if one.rows_above_data > row.rows_above_data and not one.is_comment), row)
    return _is_like(row, below) or not (row.is_comment or row.separator == " ")


def _is_like(row: Header, other: Header) -> bool:
    return row.separator == other.separator and (len(row.names) == len(other.names) or _width(row) == _width(other))


def _keys(row: Header) -> set[str]:
    return {key(name) for name in row.names for key in (name_key, bare_key)}


def _width(row: Header) -> int:
    return sum(map(bool, row.names))
