"""Read CSV and TSV files as people save them."""

import csv
import io
import logging
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from ...errors import UsageError, first_few
from .faults import report
from .table import Column, Table, by_key, clean, cleaned
from .text_encodings import read_utf8

log = logging.getLogger(__name__)

HEADER_WITHIN = 100
_ROW = re.compile(rb'(?:(?<![^\r\n,;\t|])"(?:[^"]|"")*"|[^\r\n])*(?:\r\n?|\n|$)')


@dataclass(frozen=True)
class Header:
    separator: str
    names: Sequence[str]
    rows_above_data: int
    is_comment: bool = False
    note: str = ""
    keeps_gaps: bool = False
    """An empty row above the last is a row of empty cells, as in a list whose rows are known by their places."""

    @property
    def width(self) -> int:
        return max(at for at, name in enumerate(self.names, 1) if name)


FindHeader = Callable[[list[Header]], Header]
"""Chooses among the first rows of a file."""


def read_delimited(path: Path, find_header: FindHeader, text_encoding: str | None) -> Table:
    return parse_delimited(path, read_utf8(path, text_encoding), find_header)


def parse_delimited(path: Path, content: bytes, find_header: FindHeader) -> Table:
    if (nul := content.find(b"\0")) >= 0:
        raise UsageError(f"{path}, row {len(content[: nul + 1].splitlines())}: a cell holds a NUL character.")
    start = [row[0] for row in islice(_ROW.finditer(content), HEADER_WITHIN)]
    if not (rows := [_as_header(text, at) for at, row in enumerate(start, 1) if (text := row.decode()).strip()]):
        raise UsageError(f"{path} is empty.")
    header = find_header(rows)
    offset, first = sum(map(len, start[: header.rows_above_data])), header.rows_above_data + 1
    cells = None
    if content.find(b'"', offset) < 0:
        with suppress(pa.ArrowInvalid):
            cells = _cells(memoryview(content)[offset:], header, has_quotes=False)
    cells = cells or _cells(_regular(path, content[offset:], header), header, has_quotes=True)
    numbers = np.arange(first, first + len(cells[0]), dtype=np.int32)
    if pc.min(pc.binary_length(cells[0])).as_py() == 0:
        filled = reduce(pc.or_, (pc.not_equal(column, "") for column in cells)).to_numpy()
        filled = np.logical_or.accumulate(filled[::-1])[::-1].copy() if header.keeps_gaps else filled
        cells, numbers = [column.filter(filled) for column in cells], numbers[filled]
    columns = _named(path, list(map(Column, header.names, cells)))
    return Table(path, by_key(path, columns), numbers, header.separator, notes=[header.note] * bool(header.note))


def _as_header(line: str, number: int) -> Header:
    is_comment, line = bool(re.match(r"[#%](?![,;|\t])", line)), re.sub(r"^[#%]+ +", "", line)
    with suppress(csv.Error):
        separator = _separator(re.sub(r'[^\t;,| "]+', "a", line.rstrip("\r\n")))
        names = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        return Header(separator, list(map(clean, names)), number, is_comment)
    return Header(",", [clean(line).strip('"')], number, is_comment)


@lru_cache
def _separator(outline: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = [*sorted("\t;,|", key=outline.count, reverse=True), " "]
    return sniffer.sniff(outline, "".join(sniffer.preferred)).delimiter


def _cells(body: bytes | memoryview, header: Header, has_quotes: bool) -> list[pa.ChunkedArray]:
    kinds = {str(at): pa.string() if at < header.width else pa.null() for at in range(len(header.names))}
    table = read_csv(
        pa.BufferReader(body or b"\n"),
        ReadOptions(block_size=2**24 if has_quotes else 2**20, column_names=list(kinds)),
        ParseOptions(delimiter=header.separator, newlines_in_values=has_quotes, ignore_empty_lines=False),
        ConvertOptions(column_types=kinds, null_values=[""]),
    )
    pa.default_memory_pool().release_unused()
    return list(map(cleaned, table.columns[: header.width]))


def _regular(path: Path, body: bytes, header: Header) -> bytes:
    """With rows of one length and plain quoting. Arrow is fast, but reads no others and overlooks a stray quote."""
    width, number = header.width, header.rows_above_data
    lines, result = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline=""), io.BytesIO()
    text = io.TextIOWrapper(result, "utf-8", newline="", write_through=True)
    writer, uneven = csv.writer(text, delimiter=header.separator), []
    try:
        for row in csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True):
            number += 1
            if len(row) < width or "".join(row[width:]).strip():
                if "".join(row).strip().strip("\x1a") and not re.match(r"([#%]+|```)(\s|$)", row[0]):
                    uneven.append((number, len(row)))
                row = []
            writer.writerow(row and row[:width] + [""] * (len(header.names) - width))
    except csv.Error as error:
        raise UsageError(f"{path}, row {number + 1}: a quote is misplaced or left open ({error}).") from error
    finally:
        _report_uneven(path, uneven, width)
    return result.getvalue()


def _report_uneven(path: Path, uneven: list[tuple[int, int]], width: int) -> None:
    if uneven:
        (number, size), others = uneven[0], first_few([f"row {number}" for number, _ in uneven[1:]], 5)
        remedy = "Keep the separators of empty cells" if size < width else "Quote cells that hold the separator"
        cause = f"the header has {width} columns and this row has {size}. {remedy}, and remove rows that are not data."
        report(UsageError(f"{path}, row {number}: {cause}" + f" Also {others}." * bool(others)))


def _named(path: Path, columns: list[Column]) -> list[Column]:
    """Without the row index that pandas and R write: as a feature it would tell the model the order of the rows."""
    unnamed = [column for column in columns if column.name in ("", "Unnamed: 0")]
    for column in (column for column in unnamed if not column.is_empty()):
        if not column.name and (index := columns.index(column)):
            raise UsageError(f"{path}: column {index + 1} has values and no name. Name it in the header, or remove it.")
        which = f"column {columns.index(column) + 1}" if columns.index(column) else "the first column"
        log.warning("%s: %s has no name, so it is taken for a row index and left out.", path, which)
    return [column for column in columns if column not in unnamed]
