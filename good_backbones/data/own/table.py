"""A table of cells that remembers the row of the file that each came from."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import UsageError, suggestion

_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f]|\x1b\\[[0-9;]*m")


def name_key(name: str) -> str:
    """Column names are the same whatever their case, padding, and spaces or dashes for underscores."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", clean(name)).casefold())


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def mapped(values: pa.ChunkedArray, function: Callable[[Any], Any], kind: str = "string") -> pa.ChunkedArray:
    """`function` is called once for each distinct value."""
    distinct = pc.unique(values)
    return pc.take(pa.array(map(function, distinct.to_pylist()), kind), pc.index_in(values, distinct))


def raw_bytes(cells: pa.ChunkedArray) -> Iterator[bytes]:
    """Of all cells, to rule a character out faster than a search cell by cell does."""
    return (bytes(chunk.buffers()[2] or b"") for chunk in cells.chunks)


def cleaned(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    lowest = min((np.frombuffer(raw, np.int8).min(initial=127) for raw in raw_bytes(cells)), default=127)
    # Read as signed, the bytes of all but printable ASCII are below the space.
    return cells if lowest > 32 else pc.ascii_trim_whitespace(cells) if lowest == 32 else mapped(cells, clean)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    pieces: pa.ChunkedArray | None = None
    """The cells as clean text."""
    numbers: np.ndarray | None = None
    """In place of `pieces`, where the source says that the column holds numbers."""

    @cached_property
    def texts(self) -> pa.ChunkedArray:
        return mapped(pa.chunked_array([self.numbers]), _number_text) if self.pieces is None else self.pieces

    def cells(self) -> list[str]:
        return self.texts.to_pylist()

    def cell(self, position: int) -> str:
        return self.texts[int(position)].as_py()

    def is_empty(self) -> bool:
        return not pc.any(pc.not_equal(self.texts, "")).as_py()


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
        return UsageError(f"{self.path}, row {self.rows[position]}{where}: {cause}".strip())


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
    return "" if number != number else str(int(number)) if float(number).is_integer() else repr(number)
