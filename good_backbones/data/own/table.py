"""A table of cells that remembers the row of the file that each came from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import UsageError, suggestion
from .names import bare_key
from .names import clean as clean
from .names import name_key as name_key

_ROWS_SHOWN = 5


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
    part_of: str = ""
    """The column of vectors that this is one position of."""
    dtype: str = ""
    """NumPy's name, where the source says that the cells are numbers or booleans."""
    levels: tuple[str, ...] | None = None
    """The categories that the source declares, as a pandas Categorical does."""
    ordered: bool = False

    @cached_property
    def texts(self) -> pa.ChunkedArray:
        if self.numbers is None:
            return self.pieces
        numbers = pa.chunked_array([self.numbers])
        return mapped(numbers, _number_text) if self.numbers.dtype.kind == "f" else numbers.cast(pa.string())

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
    """The number of each row in the file, as a spreadsheet counts them, or else what the source calls it."""
    separator: str | None = None
    unit: str = "row"
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    def find(self, *names: str) -> Column | None:
        """The first of `names` that the table has, perhaps with another tool's marks."""
        found = (self.columns.get(key) or self._by_bare_key.get(key) for key in map(name_key, names))
        return next(filter(None, found), None)

    def column(self, name: str, remedy: str = "") -> Column:
        if (found := self.find(name)) is None:
            raise missing_column(self.path, name, [column.name for column in self.columns.values()], remedy)
        return found

    def parts_of(self, name: str) -> list[Column]:
        return [one for one in self.columns.values() if one.part_of and bare_key(one.part_of) == bare_key(name)]

    def place(self, position: int) -> str:
        return f"{self.unit} {self.rows[position]}"

    def error(self, position: int | np.ndarray, column: Column | None, cause: str) -> UsageError:
        """Of several positions, `cause` is about the first, and the others are listed."""
        first, *others = np.atleast_1d(position)[: _ROWS_SHOWN + 1]
        cells = [column.cell(at) if column else "" for at in others]
        also = ", ".join(
            self.place(at) + f" ({quoted(cell)})" * bool(cell) for at, cell in zip(others, cells, strict=True)
        )
        also += f" and {more:,} more" if (more := np.size(position) - 1 - len(others)) else ""
        where = f"{self.path}, {self.place(first)}" + (f", column '{column.name}'" if column else "")
        return UsageError(f"{where}: {cause.strip()}" + f" Also {also}." * bool(also))

    @cached_property
    def _by_bare_key(self) -> dict[str, Column]:
        # Neo4j's :LABEL is mostly the same for all nodes, so a property of that name goes first.
        ordered = sorted(self.columns.values(), key=lambda column: not column.name.endswith(":LABEL"))
        return {bare_key(column.name): column for column in ordered}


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
    return "" if number != number else str(int(number)) if number.is_integer() else repr(number)
