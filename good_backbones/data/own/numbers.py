"""Read a column as numbers, with either decimal mark."""

import re
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import MISSING, Distinct
from .options import DecimalMark
from .spelling import Spelling
from .table import Column, Table, quoted, raw_bytes

_SAMPLE = 100
YES_OR_NO = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
# On its first use Arrow's own allocator reserves 1 GB, which counts against a cap on memory.
_NO_VALUE = pa.array(
    {spell(marker) for marker in MISSING for spell in (str.lower, str.upper, str.title)},
    memory_pool=pa.system_memory_pool(),
)
_CURRENCIES = "$€£¥₹"
_AS_ASCII = {
    **{0xFEE0 + code: code for code in range(33, 127)},  # full width
    **{zero + digit: str(digit) for zero in map(ord, "\u0660\u06f0\u0966") for digit in range(10)},
    **str.maketrans("−\xa0\u2009\u202f’", "-   '", _CURRENCIES),
}
_NUMBER = (
    r"(?i)^[-+]?(inf(inity)?|((\d+|[1-9]\d?\d?([{1} ']\d\d\d)+|[1-9]\d?([{1}]\d\d)+[{1}]\d\d\d)([{0}]\d*)?|[{0}]\d+)"
    r"(e[-+]?\d+)?)$"
)
"""To be given the decimal mark and the thousands mark."""


class NumberReader:
    """Reads the columns of one table, whose other columns can settle whether 1,234 is about one or over a thousand."""

    def __init__(self, table: Table, decimal: DecimalMark | None, spelling: Spelling | None = None) -> None:
        self._table = table
        self._decimal = decimal
        self._spelling = spelling or Spelling()

    def read(self, column: Column, required: bool = False, remedy: str = "") -> np.ndarray | None:
        """float64 with NaN where a value is missing, or None if the column is mostly text and not `required`."""
        values = _plain(column.texts) if column.numbers is None else column.numbers.astype(np.float64)
        if values is None:
            values = self._read_spelt(column, required, remedy)
        else:
            self._spelling.keep(self._table, column, _mark_of(column, _SAMPLE))
        if values is not None and (huge := np.flatnonzero(np.abs(values) > np.finfo(np.float32).max)).size:
            cause = f"{quoted(column.cell(huge[0]))} is infinite or beyond 3.4e38. Correct it, or leave it empty."
            raise self._table.error(huge, column, cause)
        return values

    def _read_spelt(self, column: Column, required: bool, remedy: str) -> np.ndarray | None:
        distinct = Distinct.of(column)
        words = np.array([YES_OR_NO.get(text.casefold(), np.nan) for text in distinct.texts])
        if (distinct.missing | ~np.isnan(words)).all():
            return words[distinct.codes]
        readings = number_readings(distinct.texts)
        if not distinct.are_all(readings, required, self._table, column, f"is text in a column of numbers. {remedy}"):
            return None
        if len(currencies := set(re.findall(f"[{_CURRENCIES}]", "".join(distinct.texts)))) > 1:
            position, text = distinct.first(np.array([max(currencies) in text for text in distinct.texts]))
            raise self._table.error(position, column, f"{quoted(text)} is in another currency than other rows.")
        mark = self._mark(column, distinct, readings)
        self._spelling.keep(self._table, column, mark)
        return readings[int(mark == ",")][distinct.codes]

    def _mark(self, column: Column, distinct: Distinct, readings: np.ndarray) -> str:
        """Empty if it makes no difference."""
        as_point, as_comma = ~np.isnan(readings)
        only_point, only_comma = as_point & ~as_comma, as_comma & ~as_point
        if only_point.any() and only_comma.any():
            rare, usual = sorted((only_point, only_comma), key=distinct.count)
            (position, text), (_, other) = distinct.first(rare), distinct.first(usual)
            cause = f"{quoted(text)} and {quoted(other)} have different decimal marks. Use one throughout."
            raise self._table.error(position, column, cause)
        doubtful = as_point & as_comma & (readings[0] != readings[1])
        if only_point.any() or only_comma.any() or not doubtful.any():
            return "," if only_comma.any() else "." * bool(only_point.any())
        if self._decimal:
            return {"point": ".", "comma": ","}[self._decimal]
        # Programs write 1.234 with a decimal point. Only the spreadsheets that write semicolons mean a thousand.
        separator, has_commas = self._table.separator, "," in "".join(distinct.texts)
        usual, trained = "," if separator == ";" else ".", self._spelling.recall(self._table, column, _mark_of)
        is_written_alike = has_commas if separator is None else separator == self._spelling.trained_separator
        if trained and (trained == usual or is_written_alike):
            return trained
        if len(self._marks_elsewhere) == 1:
            return min(self._marks_elsewhere)
        if usual == "." and not (trained or self._marks_elsewhere or has_commas):
            return "."
        position, text = distinct.first(doubtful)
        cause = f"the mark in {quoted(text)} may be for decimals or for thousands."
        raise self._table.error(position, column, f"{cause} Give --set dataset.decimal=point or comma.")

    @cached_property
    def _marks_elsewhere(self) -> set[str]:
        return set(map(_mark_of, self._table.columns.values())) - {""}


def _mark_of(column: Column, rows: int | None = None) -> str:
    return _shown_mark(column.texts[:rows]) if column.numbers is None else ""


def _shown_mark(cells: pa.ChunkedArray) -> str:
    """That of the first number in which it cannot be a thousands mark."""
    cells = cells.filter(pc.match_substring_regex(cells, r"^[-+]?\d*[.,]\d+([eE][-+]?\d+)?$"))
    cells = cells.filter(pc.invert(pc.match_substring_regex(cells, r"^[-+]?[1-9]\d?\d?[.,]\d\d\d$")))
    return "" if not len(cells) else "," if "," in cells[0].as_py() else "."


def _plain(cells: pa.ChunkedArray) -> np.ndarray | None:
    """The quick way, for columns without thousands marks, units or doubt."""
    mark = _shown_mark(cells[:_SAMPLE])
    doubtful = {".": b"", ",": b".", "": b".,"}[mark]
    if any(character in raw for raw in raw_bytes(cells) for character in doubtful):
        return None
    cells = pc.replace_substring(cells, ",", ".") if mark == "," else cells
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64()).to_numpy()
    with suppress(pa.ArrowInvalid):
        return pc.if_else(pc.is_in(cells, _NO_VALUE), None, cells).cast(pa.float64()).to_numpy()
    return None


def number_readings(texts: list[str]) -> np.ndarray:
    """The values with a decimal point and with a decimal comma, or NaN where a text cannot be read so."""
    cells = pa.array([text.translate(_AS_ASCII).replace("∞", "inf").strip() for text in texts], pa.string())
    divisor = np.where(pc.ends_with(cells, "%"), 100, 1)
    cells = pc.replace_substring_regex(pc.replace_substring_regex(cells, " *%$", ""), r"^\( *(.*?) *\)$", r"\1-")
    cells, readings = pc.replace_substring_regex(cells, "^(.*?) *-$", r"-\1"), []
    for mark, other in (".,", ",."):
        numbers = pc.if_else(pc.match_substring_regex(cells, _NUMBER.format(mark, other)), cells, None)
        numbers = pc.replace_substring(pc.replace_substring_regex(numbers, f"[{other} '+]", ""), mark, ".")
        readings.append(numbers.cast(pa.float64()).to_numpy(zero_copy_only=False) / divisor)
    return np.array(readings)
