"""Read a column as numbers, with either decimal mark."""

import re
import unicodedata
from functools import cached_property

import numpy as np

from .cells import MISSING, Distinct, is_missing
from .options import DecimalMark
from .table import JOINER, Column, Table, quoted

_BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_AS_NAN = {spell(marker): "nan" for marker in MISSING for spell in (str.lower, str.upper, str.title)}
_MARKS: dict[DecimalMark, str] = {"point": ".", "comma": ","}
_CURRENCY = re.compile(r"[$€£¥₹]")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = re.compile(r"(?:^|\0)\s*[-+]?(?![1-9]\d{0,2}[.,]\d{3}\s*(?:\0|$))\d*([.,])\d+\s*(?=\0|$)")


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


class NumberReader:
    """Reads the columns of one table, whose other columns can settle whether 1,234 is about one or over a thousand."""

    def __init__(self, table: Table, decimal: DecimalMark | None) -> None:
        self._table = table
        self._decimal = decimal

    def read(self, column: Column, required: bool = False, remedy: str = "") -> np.ndarray | None:
        """float64 with NaN where a value is missing, or None if the column is mostly text and not `required`."""
        if column.numbers is not None:
            values = column.numbers.astype(np.float64)
        elif (plain := self._read_plain(column)) is not None:
            values = plain
        elif (spelt := self._read_spelt(column, required, remedy)) is not None:
            values = spelt
        else:
            return None
        if (huge := np.flatnonzero(np.abs(values) > np.finfo(np.float32).max)).size:
            cause = f"{quoted(column.cell(huge[0]))} is infinite or beyond 3.4e38. Correct it, or leave it empty."
            raise self._table.error(huge[0], column, cause)
        return values

    def _read_plain(self, column: Column) -> np.ndarray | None:
        """The quick way, for columns without thousands marks, units or doubt."""
        marks = [mark for mark in ".,_" if any(mark in piece for piece in column.pieces)]
        if len(marks) > 1 or "_" in marks:
            return None
        pointed = Column("", [piece.replace(",", ".") for piece in column.pieces]) if "," in marks else column
        try:
            blocks = list(map(_floats, pointed.blocks()))
        except ValueError:
            return None
        marked = (cell for cells in pointed.blocks() for cell in cells if "." in cell)
        if marks and all(map(_EITHER_WAY.fullmatch, marked)):
            return None
        return np.concatenate([np.zeros(0), *blocks])

    def _read_spelt(self, column: Column, required: bool, remedy: str) -> np.ndarray | None:
        distinct = Distinct.of(column)
        if not required and distinct.is_free_text(_readings):
            return None
        missing = np.array([is_missing(text) for text in distinct.texts], bool)
        words = np.array([_BOOLEANS.get(text.casefold(), np.nan) for text in distinct.texts])
        if (missing | ~np.isnan(words)).all():
            return words[distinct.codes]
        readings = np.array([_readings(text) for text in distinct.texts]).T
        readable = ~np.isnan(readings).all(axis=0)
        if (stray := ~readable & ~missing).any():
            if not (required or distinct.mostly(readable, stray)):
                return None
            position, text = distinct.first(stray)
            raise self._table.error(
                position, column, f"{quoted(text)} is text in a column of numbers. {remedy}".strip()
            )
        if len(currencies := set(_CURRENCY.findall("".join(distinct.texts)))) > 1:
            position, text = distinct.first(np.array([max(currencies) in text for text in distinct.texts]))
            raise self._table.error(position, column, f"{quoted(text)} is in another currency than other rows.")
        return readings[".,".index(self._mark(column, distinct, readings))][distinct.codes]

    def _mark(self, column: Column, distinct: Distinct, readings: np.ndarray) -> str:
        as_point, as_comma = ~np.isnan(readings)
        only_point, only_comma = as_point & ~as_comma, as_comma & ~as_point
        if only_point.any() and only_comma.any():
            rare, usual = sorted((only_point, only_comma), key=distinct.count)
            (position, text), (_, other) = distinct.first(rare), distinct.first(usual)
            cause = f"{quoted(text)} and {quoted(other)} have different decimal marks. Use one throughout."
            raise self._table.error(position, column, cause)
        doubtful = as_point & as_comma & (readings[0] != readings[1])
        if only_point.any() or only_comma.any() or not doubtful.any():
            return "," if only_comma.any() else "."
        if self._decimal:
            return _MARKS[self._decimal]
        if len(self._marks_elsewhere) == 1:
            return min(self._marks_elsewhere)
        # Programs write 1.234 with a decimal point. Only the spreadsheets that write semicolons mean a thousand.
        if self._table.separator != ";" and not self._marks_elsewhere and "," not in "".join(distinct.texts):
            return "."
        position, text = distinct.first(doubtful)
        cause = f"the mark in {quoted(text)} may be for decimals or for thousands."
        raise self._table.error(position, column, f"{cause} Give --set dataset.decimal=point or comma.")

    @cached_property
    def _marks_elsewhere(self) -> set[str]:
        found = (_DECIMAL.search(JOINER.join(column.pieces)) for column in self._table.columns.values())
        return {match[1] for match in found if match}


def _floats(cells: list[str]) -> np.ndarray:
    try:
        return np.array(cells, np.float64)
    except ValueError:
        return np.array(list(map(_AS_NAN.get, cells, cells)), np.float64)


def _readings(text: str) -> tuple[float, float]:
    """The value with a decimal point and with a decimal comma, or NaN where it cannot be read so."""
    text = unicodedata.normalize("NFKC", text) if text.isascii() or not re.search("[²³¹⁰-⁹]", text) else text
    text = _CURRENCY.sub("", text.replace("−", "-")).strip()
    if text.lstrip("+-").casefold() in ("inf", "infinity", "∞"):
        return np.inf, np.inf
    divisor = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):
        text = "-" + text[:-1].removeprefix("(").strip()
    point, comma = (
        float(re.sub(rf"[^\deE+{mark}-]", "", text).replace(mark, ".")) / divisor if pattern.fullmatch(text) else np.nan
        for mark, pattern in _NUMBER.items()
    )
    return point, comma
