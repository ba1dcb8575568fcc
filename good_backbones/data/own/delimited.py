"""Read CSV and TSV files as people save them."""

import csv
import logging
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ...errors import UsageError
from .table import JOINER, Column, Table, by_key, clean
from .text_encodings import find_encoding, open_text

log = logging.getLogger(__name__)

SEPARATORS = ",;\t| "
HEADER_WITHIN = 100
# Fewer rows than it takes to start the garbage collector, which would otherwise double the time.
_BATCH = 256
_ROW_INDEX = re.compile(r"(Unnamed: 0)?")

Rows = list[list[str]]


@dataclass(frozen=True)
class Header:
    separator: str
    names: Sequence[str]
    rows_above_data: int


FindHeader = Callable[[dict[str, Rows]], Header]
"""Chooses among the first rows of a file, split by each separator."""


def read_delimited(path: Path, find_header: FindHeader, text_encoding: str | None) -> Table:
    try:
        encoding = find_encoding(path, text_encoding)
        with open_text(path, encoding) as file:
            start = list(islice(file, HEADER_WITHIN))
            if not any(map(clean, start)):
                raise UsageError(f"{path} is empty.")
            header = find_header({separator: _first_rows(start, separator) for separator in SEPARATORS})
            lines = chain(start, file)
            # Titles may hold stray quotes, so only the rows below the header are read strictly.
            list(islice(csv.reader(lines, delimiter=header.separator, skipinitialspace=True), header.rows_above_data))
            return _read_rows(path, lines, header)
    except (OSError, EOFError, UnicodeError, zlib.error, csv.Error) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from error


def _first_rows(lines: list[str], separator: str) -> Rows:
    reader = csv.reader((line.replace(JOINER, "") for line in lines), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            rows.append([clean(cell) for cell in row])
    except csv.Error:  # with the wrong separator, a wide row is one huge cell
        pass
    return rows


def _read_rows(path: Path, lines: Iterator[str], header: Header) -> Table:
    width = max(index for index, name in enumerate(header.names) if name) + 1
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    pieces: list[list[str]] = [[] for _ in range(width)]
    numbers, first = [np.zeros(0, np.int32)], header.rows_above_data + 1
    while batch := _next_batch(path, reader, first):
        rows = np.arange(first, first + len(batch), dtype=np.int32)
        first += len(batch)
        columns = list(zip(*batch, strict=True)) if set(map(len, batch)) == {width} else None
        if columns is None or not all(map(str.strip, columns[0])):
            kept = [index for index, row in enumerate(batch) if _is_data(path, rows[index], row, width)]
            rows, columns = rows[kept], list(zip(*(batch[index][:width] for index in kept), strict=True))
        for packed, cells in zip(pieces, columns, strict=False):
            packed.append(JOINER.join(cells))
            if packed[-1].count(JOINER) != len(cells) - 1:
                row = next(row for row, cell in zip(rows, cells, strict=True) if JOINER in cell)
                raise UsageError(f"{path}, row {row}: a cell holds a NUL character. Remove it.")
        numbers.append(rows)
    named = _named(path, [Column(name, packed) for name, packed in zip(header.names, pieces, strict=False)])
    return Table(path, by_key(path, named), np.concatenate(numbers), header.separator)


def _next_batch(path: Path, reader: Iterator[list[str]], first: int) -> Rows:
    batch: Rows = []
    try:
        batch.extend(islice(reader, _BATCH))
    except csv.Error as error:
        cause = (
            "a cell holds a NUL character" if "NUL" in str(error) else f"a quote is misplaced or left open ({error})"
        )
        raise UsageError(f"{path}, row {first + len(batch)}: {cause}.") from error
    return batch


def _is_data(path: Path, number: int, row: list[str], width: int) -> bool:
    if not "".join(row).strip().strip("\x1a"):
        return False
    if len(row) < width or "".join(row[width:]).strip():
        remedy = "Keep the separators of empty cells" if len(row) < width else "Quote cells that hold the separator"
        raise UsageError(
            f"{path}, row {number}: the header has {width} columns and this row has {len(row)}. "
            f"{remedy}, and remove rows that are not data."
        )
    return True


def _named(path: Path, columns: list[Column]) -> list[Column]:
    """Without the row index that pandas and R write: as a feature it would tell the model the order of the rows."""
    named = []
    for index, column in enumerate(columns):
        if not _ROW_INDEX.fullmatch(column.name):
            named.append(column)
        elif index == 0 and not column.is_empty():
            log.warning("%s: the first column has no name, so it is taken for a row index and left out.", path)
        elif not column.is_empty():
            raise UsageError(f"{path}: column {index + 1} has values and no name. Name it in the header, or remove it.")
    return named
