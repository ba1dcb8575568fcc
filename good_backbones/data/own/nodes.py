"""The node table with one row per id, in an order that the order of the file's rows does not change."""

import logging
import re
import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...errors import UsageError
from .cells import Distinct, as_categories, without_point
from .dates import read_dates
from .folder import ID_REMEDY
from .numbers import NumberReader
from .options import TableOptions
from .table import Column, Table, name_key, quoted

log = logging.getLogger(__name__)

_WHOLE = re.compile(r"-?\d{1,30}")
_AS_CATEGORIES = "Correct it, or give --set dataset.category_columns={0} or dataset.ignore_columns={0}."


@dataclass(frozen=True, eq=False)
class Values:
    """A column in the order of the nodes."""

    kind: str
    """number, date or category."""
    values: np.ndarray
    """float64, or for categories indices into `categories`."""
    categories: tuple[str, ...] = ()

    @property
    def missing(self) -> np.ndarray:
        return self.values < 0 if self.kind == "category" else np.isnan(self.values)


class Nodes:
    def __init__(self, table: Table, options: TableOptions) -> None:
        self.table = table
        self.options = options
        self.id_column = table.column(options.id_column or "id", ID_REMEDY)
        if not len(table):
            raise UsageError(f"{table.path} has a header and no rows.")
        self._numbers = NumberReader(table, options.decimal)
        distinct = Distinct.of(self.id_column)
        if "" in distinct.texts:
            cause = "the id is empty. Give it one, or remove the row if it is not a node."
            raise table.error(distinct.first(np.array(distinct.texts, object) == "")[0], self.id_column, cause)
        first_rows = np.unique(distinct.codes, return_index=True)[1]
        self._check_repeats(distinct, first_rows)
        order = _order(distinct.texts)
        self.ids = np.array(distinct.texts, object)[order]
        self.positions = first_rows[order]
        """Where in the table each node is."""

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, name: object) -> bool:
        return name in self._by_id

    def find(self, column: Column, count: int) -> np.ndarray:
        """The node that each of `count` cells names. From the first that names none, there may be -1."""
        indices = np.full(count, -1, np.int32)
        # By 64-bit hashes, which is several times faster than a dictionary once the ids outgrow the CPU's cache.
        if sys.hash_info.width >= 64 and self._by_hash.is_unique:
            hashes = [np.fromiter(map(hash, cells), np.int64, len(cells)) for cells in column.blocks()]
            indices[:] = self._by_hash.get_indexer(np.concatenate([np.zeros(0, np.int64), *hashes]))
        if (indices < 0).any():
            find, start = self._by_id.get, 0
            for cells in column.blocks():
                found, start = indices[start : start + len(cells)], start + len(cells)
                for offset in np.flatnonzero(found < 0).tolist():
                    text = cells[offset]
                    found[offset] = find(text, find(without_point(text), find(f"{text}.0", -1)))
                    if found[offset] < 0:
                        return indices
        return indices

    @cached_property
    def _by_id(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.ids)}

    @cached_property
    def _by_hash(self) -> pd.Index:
        return pd.Index(np.fromiter(map(hash, self.ids), np.int64, len(self)))

    def read(self, column: Column, kind: str | None = None, limit: int | None = None, remedy: str = "") -> Values:
        """The column as `kind`, or as what most of its cells are. `limit` bounds the categories."""
        correct = "Correct it." if kind else _AS_CATEGORIES.format(name_key(column.name))
        if kind in (None, "number") and (numbers := self._numbers.read(column, bool(kind), correct)) is not None:
            return Values("number", numbers[self.positions])
        order = self.options.date_order
        if kind in (None, "date") and (days := read_dates(self.table, column, order, bool(kind), correct)) is not None:
            return Values("date", days[self.positions])
        return self.categories(column, Distinct.of(column), limit, remedy)

    def categories(self, column: Column, distinct: Distinct, limit: int | None = None, remedy: str = "") -> Values:
        if limit is not None and (count := len(set(distinct.texts) - {""})) > limit:
            raise UsageError(
                f"{self.table.path}, column '{column.name}': it has {count:,} different texts, "
                f"and the limit is {limit:,}. {remedy}"
            )
        found = as_categories(self.table, column, distinct, self.options.similar_values)
        return Values("category", found.codes[self.positions], tuple(found.texts))

    def error(self, nodes: np.ndarray, column: Column | None, cause: str) -> UsageError:
        """About the nodes of a mask. It names the one that comes first in the file."""
        return self.table.error(self.positions[nodes].min(), column, cause)

    def _check_repeats(self, ids: Distinct, first_rows: np.ndarray) -> None:
        originals = first_rows[ids.codes]
        repeats = np.flatnonzero(originals != np.arange(len(originals)))
        if not repeats.size:
            return
        for column in self.table.columns.values():
            cells = np.array(column.cells(), object)
            if (differing := repeats[cells[repeats] != cells[originals[repeats]]]).size:
                here, there = differing[0], originals[differing[0]]
                raise self.table.error(
                    here,
                    column,
                    f"the id {quoted(ids.texts[ids.codes[here]])} is repeated from row {self.table.rows[there]}, with "
                    f"{quoted(cells[here])} in place of {quoted(cells[there])}. Keep one row for each node.",
                )
        log.warning("%s: %d rows repeat another row exactly and count once.", self.table.path, len(repeats))


def _order(ids: list[str]) -> np.ndarray:
    """Whole numbers by value, so that ids 0 to N-1 keep the order that they have in arrays."""
    order = sorted(range(len(ids)), key=ids.__getitem__)
    if all(map(_WHOLE.fullmatch, ids)):
        order.sort(key=list(map(int, ids)).__getitem__)
    return np.array(order)
