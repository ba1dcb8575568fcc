"""A table of cells that remembers the row of the file that each came from."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ...errors import UsageError, suggestion

JOINER = "\0"
"""Stands between packed cells. No cell may hold it."""

_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f]|\x1b\\[[0-9;]*m")


def name_key(name: str) -> str:
    """Column names are the same whatever their case, padding, and spaces or dashes for underscores."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", clean(name)).casefold())


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


@dataclass(frozen=True, eq=False)
class Column:
    """Cells are packed into a few long strings, since a string for each takes ten times the memory."""

    name: str
    pieces: Sequence[str] = ()
    numbers: np.ndarray | None = None
    """In place of `pieces`, where the file's format says that the column holds numbers."""

    def blocks(self) -> Iterator[list[str]]:
        """The cells as clean text, some rows at a time."""
        if self.numbers is not None:
            for block in np.array_split(self.numbers, len(self.numbers) // 4096 + 1):
                yield list(map(str if block.dtype.kind in "iu" else _number_text, block.tolist()))
        for piece in self.pieces:
            if piece.isascii() and not any(character in piece for character in " \t\r\n\x1b"):
                yield piece.split(JOINER)
            else:
                yield list(map(str.strip, unicodedata.normalize("NFC", _INVISIBLE.sub("", piece)).split(JOINER)))

    def cells(self) -> list[str]:
        return list(chain.from_iterable(self.blocks()))

    def cell(self, position: int) -> str:
        return next(islice(chain.from_iterable(self.blocks()), int(position), None))

    def is_empty(self) -> bool:
        return not any(map(any, self.blocks()))


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    columns: dict[str, Column]
    """By `name_key`, in the file's order."""
    rows: np.ndarray
    """The number of each row in the file, as a spreadsheet counts them."""
    separator: str | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, name: str, remedy: str = "") -> Column:
        if (found := self.columns.get(name_key(name))) is None:
            raise missing_column(self.path, name, [column.name for column in self.columns.values()], remedy)
        return found

    def error(self, position: int, column: Column | None, cause: str) -> UsageError:
        where = f", column '{column.name}'" if column else ""
        return UsageError(f"{self.path}, row {self.rows[position]}{where}: {cause}")


def missing_column(path: Path, name: str, present: Sequence[str], remedy: str) -> UsageError:
    hint = suggestion(name, present)
    hint = hint if len(hint) < 200 else f"Its columns begin with: {', '.join(present[:8])[:200]}."
    return UsageError(f"{path} has no column '{name}'. {hint} {remedy}".strip())


def by_key(path: Path, columns: Sequence[Column]) -> dict[str, Column]:
    keyed: dict[str, Column] = {}
    for column in columns:
        if (other := keyed.setdefault(name_key(column.name), column)) is not column:
            raise UsageError(f"{path}: the header has both '{other.name}' and '{column.name}'. Rename one of them.")
    return keyed


def _number_text(number: float) -> str:
    if number != number:
        return ""
    return str(int(number)) if number.is_integer() else repr(number)
