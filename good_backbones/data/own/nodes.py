"""The node table with one row per id, in an order that the order of the file's rows does not change."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...api.dataset import NodeData
from ...errors import UsageError
from ..splits.shifts import BUILT_IN_DOMAINS
from ..splits.structure import PROFILE_NOTE, degree_profile
from .cells import WITH_EXPONENT, Distinct, as_categories, matching, without_point
from .dates import read_dates, read_durations
from .faults import report
from .headers import ID_REMEDY
from .names import IDS
from .numbers import NumberReader
from .options import TableOptions
from .rounded_ids import note_rounding
from .spelling import Spelling
from .table import Column, Table, mapped, name_key, quoted
from .tags import find_tags
from .texts import is_prose

log = logging.getLogger(__name__)

_GROUPED = re.compile(r"(?!\d+\.000$)[1-9]\d?\d?([,.'\s]\d{3})+")
_AS_CATEGORIES = "Correct it, or give --set dataset.category_columns={0} or dataset.ignore_columns={0}."


@dataclass(frozen=True, eq=False)
class Values:
    """A column in the order of the nodes."""

    kind: str
    """number, date, duration, category, text or tags."""
    values: np.ndarray
    """float64, indices into `categories`, or texts."""
    categories: tuple[str, ...] = ()
    """Or the tags."""

    @property
    def missing(self) -> np.ndarray:
        if self.kind in ("text", "tags"):
            return self.values == ""
        return self.values < 0 if self.kind == "category" else np.isnan(self.values)

    def sorted_by(self, keys: Sequence[Any]) -> "Values":
        """With the categories in the order of a key for each."""
        order = sorted(range(len(keys)), key=keys.__getitem__)
        codes = np.append(np.argsort(order), -1).astype(np.int64)[self.values]
        return Values(self.kind, codes, tuple(self.categories[at] for at in order))


class TableRows:
    """Reads the columns of a table, in an order of its own."""

    noun = "nodes"
    positions: np.ndarray
    """Where in the table each is."""

    def __init__(self, table: Table, options: TableOptions, spelling: Mapping[str, Any] | None = None) -> None:
        """`spelling` is that of the training table."""
        self.table = table
        self.options = options
        self.spelling = {what: Spelling((spelling or {}).get(what)) for what in ("decimal", "date_order", "weight")}
        self._numbers = NumberReader(table, options.decimal, self.spelling["decimal"])

    def __len__(self) -> int:
        return len(self.positions)

    def name(self, index: int) -> str:
        return "this row"

    def saved_spelling(self) -> dict[str, Any]:
        return {what: saved for what, spelling in self.spelling.items() if (saved := spelling.saved())}

    def read(
        self,
        column: Column,
        kind: str | None = None,
        limit: int | None = None,
        remedy: str = "",
        correct: str = "Correct it.",
    ) -> Values:
        """As `kind`, or as what most of its cells are. `limit` bounds the categories, and admits text and tags."""
        correct = correct if kind else _AS_CATEGORIES.format(name_key(column.name))
        required, is_current, order = bool(kind), not self.options.earlier_rules, self.options.date_order
        readers = {
            "number": lambda: self._numbers.read(column, required, correct),
            "duration": lambda: read_durations(self.table, column, required) if is_current else None,
            "date": lambda: read_dates(
                self.table, column, order, required, correct, self.spelling["date_order"], is_current
            ),
        }
        is_open = kind is None and not (is_current and limit is not None and column.levels is not None)
        for name, reader in readers.items():
            if (is_open or kind == name) and (numbers := reader()) is not None:
                return Values(name, numbers[self.positions])
        distinct = Distinct.of(column)
        tags = find_tags(distinct.texts, limit) if is_open and is_current and limit is not None else None
        is_varied = limit is not None and len(distinct.texts) > min(max(len(self) // 2, 10), limit)
        if tags or kind in ("text", "tags") or (kind is None and is_varied and is_prose(sorted(distinct.texts))):
            texts = np.array(distinct.texts, object)[distinct.codes[self.positions]]
            return Values("tags", texts, tuple(tags)) if tags else Values(kind or "text", texts)
        return self.categories(column, distinct, limit, remedy)

    def categories(self, column: Column, distinct: Distinct, limit: int | None = None, remedy: str = "") -> Values:
        if limit is not None and (count := len(set(distinct.texts) - {""})) > limit:
            raise UsageError(
                f"{self.table.path}, column '{column.name}': it has {count:,} different texts, "
                f"and the limit is {limit:,}. {remedy}"
            )
        found = as_categories(self.table, column, distinct, self.options.similar_values)
        values = Values("category", found.codes[self.positions], tuple(found.texts))
        if column.ordered and column.levels and not self.options.earlier_rules:
            return values.sorted_by(matching(values.categories, column.levels).tolist())
        return values

    def error(self, nodes: np.ndarray, column: Column | None, cause: str) -> UsageError:
        """About the nodes of a mask. `cause` concerns the one that comes first in the file."""
        return self.table.error(np.sort(self.positions[nodes]), column, cause)


class Nodes(TableRows):
    domains: tuple[str, ...] = BUILT_IN_DOMAINS
    """Those that need no column."""

    def __init__(
        self, table: Table, options: TableOptions, spelling: Mapping[str, Any] | None = None, may_be_empty: bool = False
    ) -> None:
        super().__init__(table, options, spelling)
        usual = None if options.id_column else table.find(*IDS)
        self.id_column = usual or table.column(options.id_column or "id", ID_REMEDY)
        if not (len(table) or may_be_empty):
            raise UsageError(f"{table.path} has a header and no rows.")
        rounding = note_rounding(table, self.id_column)
        ids = self.id_column.texts
        ids = mapped(ids, without_point) if len(table) and WITH_EXPONENT.fullmatch(self.id_column.cell(0)) else ids
        named, originals = pc.not_equal(ids, "").to_numpy(), _index_in(ids, ids).to_numpy()
        if not named.all():
            cause = "the id is empty. Give it one, or remove the row if it is not a node."
            report(table.error(np.flatnonzero(~named), self.id_column, cause))
        is_first = originals == np.arange(len(ids))
        first_rows = np.flatnonzero(named & is_first)
        self._check_repeats(np.flatnonzero(named & ~is_first), originals, rounding or "Keep one row for each node.")
        self.positions = first_rows[_order(ids.take(first_rows))]
        self._ids = ids.take(self.positions)
        self.ids = self._ids.to_numpy()

    def __len__(self) -> int:
        return len(self.ids)

    def name(self, index: int) -> str:
        return f"node {quoted(self.ids[index])}"

    def candidates(self, free: dict[str, Column]) -> dict[str, Column]:
        """Of the columns without another use, those that become features."""
        return free

    def with_structure(self, graph: NodeData) -> NodeData:
        """With what its split may go by, besides its edges."""
        return graph

    def encoded(
        self, graph: NodeData, encoding: Mapping[str, Any], is_training: bool
    ) -> tuple[NodeData, dict[str, Any]]:
        """With the features that no column gives. Here, where there is no column, those of the degrees."""
        if not encoding["features"]:
            self.table.notes.append(PROFILE_NOTE)
            graph = replace(graph, x=degree_profile(graph.edge_index, graph.num_nodes))
        return graph, dict(encoding)

    def __contains__(self, name: object) -> bool:
        return as_whole(str(name)) in self._by_whole

    def find(self, column: Column, count: int | None = None) -> np.ndarray:
        """The node that each cell names, or -1. 3.0 is node 3 unless there is a node 3.0."""
        found = _index_in(column.texts, self._ids)
        if found.null_count:
            found = pc.coalesce(found, mapped(column.texts, lambda at: self._by_whole.get(as_whole(at)), "int32"))
        return found.fill_null(-1).to_numpy()

    @cached_property
    def _by_whole(self) -> dict[str, int]:
        return {as_whole(name): number for number, name in enumerate(self.ids)}

    def _check_repeats(self, repeats: np.ndarray, originals: np.ndarray, remedy: str) -> None:
        if not repeats.size:
            return
        differs = {
            column: pc.not_equal(column.texts.take(repeats), column.texts.take(originals[repeats])).to_numpy()
            for column in self.table.columns.values()
        }
        if not (rows := repeats[np.any(list(differs.values()), axis=0)]).size:
            return log.warning("%s: %d rows repeat another row exactly and count once.", self.table.path, len(repeats))
        here, there = rows[0], originals[rows[0]]
        column = next(column for column in differs if column.cell(here) != column.cell(there))
        cause = (
            f"the id {quoted(self.id_column.cell(here))} is repeated from {self.table.place(there)}, with "
            f"{quoted(column.cell(here))} in place of {quoted(column.cell(there))}. {remedy}"
        )
        report(self.table.error(rows, column, cause))


def _index_in(cells: pa.ChunkedArray, ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Texts of up to 8 bytes are compared as integers, which saves a cache miss or two for each."""
    if all((pc.max(pc.binary_length(texts)).as_py() or 9) <= 8 for texts in (ids, cells)):
        cells, ids = (pa.chunked_array(map(_as_integers, texts.chunks), pa.int64()) for texts in (cells, ids))
    return pc.index_in(cells, ids)


def _as_integers(texts: pa.Array) -> pa.Array:
    padded = pc.ascii_rpad(texts, 8, "\0")
    return pa.array(np.frombuffer(padded.buffers()[2] or b"", np.int64, len(texts)).copy())


def as_whole(name: str) -> str:
    """A spreadsheet may group the digits of an id in one table and not in the other. 1.000 could also be 1."""
    return re.sub(r"\D", "", name) if _GROUPED.fullmatch(name) else without_point(name)


def _order(ids: pa.ChunkedArray) -> np.ndarray:
    """Whole numbers by value, so that ids 0 to N-1 keep the order that they have in arrays."""
    are_whole = pc.all(pc.match_substring_regex(ids, r"^-?\d{1,30}$")).as_py()
    keys = {"value": ids.cast(pa.decimal128(38)), "text": ids} if are_whole else {"text": ids}
    return pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy()
