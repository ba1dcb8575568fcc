"""Columns of the edge table as features, read and encoded as those of the node table are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ... import memory
from ...errors import UsageError
from ..columns import Feature, feature_sources
from ..rows import dense
from . import features
from .ends import EDGE_IDS
from .faults import going_on
from .feature_columns import named_columns, read_feature, read_feature_columns
from .names import bare_key, is_row_index, name_key
from .nodes import TableRows
from .options import ALL_COLUMNS, TableOptions, listed
from .table import Column, Table
from .tags import with_tag_lists
from .vectors import with_vectors

_ABOUT_COLUMNS = ("ignore_columns", "category_columns", "text_columns")
_ENOUGH_EDGES = 100


def options_for(options: TableOptions, is_there: Callable[[str], Any]) -> TableOptions:
    """With edge features, the options that list columns may name those of either table."""
    lists: dict[str, Any] = {key: list(filter(is_there, listed(getattr(options, key)))) for key in _ABOUT_COLUMNS}
    return replace(options, **lists)


def has(table: Table, name: str) -> bool:
    return bool(table.find(name) or table.parts_of(name))


def spare_columns(table: Table, taken: Sequence[Column | None]) -> list[Column]:
    columns = (column for column in table.columns.values() if column not in taken)
    return [column for column in columns if not (is_row_index(column.name) or column.is_empty())]


class EdgeColumns(TableRows):
    """The features' columns, with the rows in the order of their ends, so that the file's order changes nothing."""

    noun = "edges"

    def __init__(
        self, table: Table, options: TableOptions, ends: Sequence[np.ndarray], spelling: Mapping[str, Any] | None
    ) -> None:
        super().__init__(replace(table, notes=[]), options, spelling)
        self.positions = np.lexsort(ends)
        self._ends = [end[self.positions] for end in ends]

    def read_for_training(self, node_table: Table, ends: list[Column], weights: Column | None) -> list[Column]:
        """The columns that dataset.edge_features takes."""
        table, names = self.table, listed(self.options.edge_features)
        if takes_all := names == [ALL_COLUMNS]:
            spare = spare_columns(table, [*ends, weights])
            chosen = [column for column in spare if bare_key(column.name) not in ("id", *EDGE_IDS)]
        else:
            chosen = named_columns(self, "edge_features")
        for column in (column for column in chosen if column in ends):
            raise UsageError(f"dataset.edge_features names '{column.name}', which is an end of the edges.")
        self.options = options_for(self.options, lambda name: table.find(name) in chosen or not has(node_table, name))
        named = {name_key(name) for key in _ABOUT_COLUMNS for name in listed(getattr(self.options, key))}
        self.table = with_vectors(table, named | {key for key, column in table.columns.items() if column not in chosen})
        ignored = [one for one in named_columns(self, "ignore_columns") if takes_all or not has(node_table, one.name)]
        parts = {part for column in chosen for part in self.table.parts_of(column.name) or [column]} - {*ignored}
        free = {key: column for key, column in sorted(self.table.columns.items()) if column in parts}
        self._values = read_feature_columns(self, free, None)
        if all(column.is_empty() for column in free.values()):
            raise UsageError(f"dataset.edge_features finds no column with values in {table.path}. Leave it out.")
        return chosen

    def read_like(self, trained: Sequence[Feature]) -> list[Column]:
        """The columns that a run was trained with."""
        table, kinds = self.table, {feature["column"]: feature["kind"] for feature in trained}
        tags = [name for name, kind in kinds.items() if kind == "tags"]
        self.table, self._values = with_tag_lists(with_vectors(table, kinds), tags), {}
        used: list[Column] = []
        for name, kind in kinds.items() if len(self) else ():
            with going_on():
                column = self.table.column(name, "The run was trained with it as an edge feature.")
                self._values[name] = read_feature(self, name, column, kind)
                used += table.parts_of(name) or [table.find(column.part_of or name) or column]
        return used

    def describe(self, train: np.ndarray) -> list[Feature]:
        """By the edges between the training nodes or, if those are few, by all edges of those nodes."""
        source, target = (train[end] for end in self._ends)
        seen = source & target if (source & target).sum() >= _ENOUGH_EDGES else source | target
        return features.describe_columns(self.options, self._values, seen)

    def encode(self, described: Sequence[Feature]) -> np.ndarray:
        """A row for each of the table's."""
        width = len(feature_sources(described))
        if memory.is_large(2 * len(self) * width):
            raise UsageError(
                f"{self.table.path}: {width:,} features for each of {len(self):,} edges do not fit in memory. Name "
                "fewer columns in dataset.edge_features, or ones with fewer categories."
            )
        attr = np.empty((len(self), width), np.float32)
        if len(self):
            encoded = features.encode(self, described, self._values)
            attr[self.positions] = dense(encoded)
        return attr
