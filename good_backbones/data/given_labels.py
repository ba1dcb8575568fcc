"""A file of labels for some nodes of the target, as it comes back from a spreadsheet."""

import logging
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..api.dataset import Dataset, NodeData, is_labelled
from ..errors import UsageError, first_few
from ..spreadsheets import without_guard
from .own.cells import is_missing, loose_key, matching, without_point
from .own.delimited import Header, read_delimited
from .own.frames import frame_as_table, read_parquet
from .own.headers import node_header
from .own.names import IDS, LABELS, bare_key
from .own.nodes import as_whole
from .own.numbers import YES_OR_NO, NumberReader
from .own.options import TableOptions, listed
from .own.rounded_ids import note_rounding
from .own.table import Column, Table, mapped, missing_column, quoted
from .own.workbooks import read_sheet
from .rows import Rows, dense

log = logging.getLogger(__name__)

DIGEST_COLUMN = "drawn_from"
_ROWS_IN_DIGEST = 64
_NAMES_SHOWN = 10


class GivenLabels(NamedTuple):
    rows: np.ndarray
    """Positions in the population, in order."""
    y: np.ndarray
    weights: np.ndarray
    empty: int
    """The rows of the file that have no label yet."""


@dataclass(frozen=True, eq=False)
class Population:
    """The nodes of a data set that may be labelled."""

    data: Dataset
    rows: Rows
    graphs: Sequence[str]
    """A name for each part of `rows`."""
    without_learnt: bool = False
    """Rows whose labels the model has learnt from were taken out of it."""

    @cached_property
    def names(self) -> dict[str, np.ndarray]:
        """The columns that name each node, as `predict` writes them."""
        ids = [ids_of(graph)[nodes] for graph, nodes in self.rows.parts]
        graphs = {"graph": np.repeat(self.graphs, list(map(len, ids)))} if len(ids) > 1 else {}
        return {**graphs, "id": np.concatenate(ids)}

    @cached_property
    def digest(self) -> str:
        """Of the ids, and of how some nodes' features compare, which no scaling changes. A letter keeps it text."""
        x = np.concatenate([dense(chunk) for chunk in self.rows.sample(_ROWS_IN_DIGEST).chunks()])
        ids = "\0".join(self.names["id"].astype(str)).encode()
        return f"g{zlib.crc32((x[1:] > x[:-1]).tobytes(), zlib.crc32(ids)):08x}"


def ids_of(graph: NodeData) -> np.ndarray:
    return np.arange(graph.num_nodes) if graph.node_ids is None else np.asarray(graph.node_ids)


def label_table(source: Any, text_encoding: str | None = None, id_column: str | None = None) -> Table:
    if isinstance(source, pd.DataFrame):
        return frame_as_table(Path("the labels DataFrame"), source)
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"labels takes a file or a DataFrame with id and label, and got a {type(source).__name__}.")
    path = Path(source).expanduser()
    if not path.exists():
        raise UsageError(f"There is no file {path}. `goodb audit` writes one to fill in.")
    if path.suffix.lower() == ".parquet":
        return read_parquet(path)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return read_sheet(path, "labels", partial(_header, path, id_column))
    return read_delimited(path, partial(_header, path, id_column), text_encoding)


def read_given_labels(source: Any, population: Population, names: Sequence[str], options: TableOptions) -> GivenLabels:
    """`names` are those of the model's classes or labels."""
    table = label_table(source, options.text_encoding, options.id_column)
    for note in table.notes:
        log.warning(note)
    ids = table.find(*listed(options.id_column), *IDS) or table.column("id")
    if column := table.find(DIGEST_COLUMN):
        others = [at for at, cell in enumerate(column.cells()) if cell.lower() not in ("", population.digest)]
        if others:
            raise UsageError(
                f"{table.path} was drawn from another graph, or from other nodes of it. Give the --dataset that "
                f"`goodb audit` had. If these are the same nodes after all, delete the column '{column.name}'."
            )
    if population.data.graphs[0].y.ndim == 1:
        y = _classes(table, table.find(*options.label_columns, *LABELS) or table.column("label"), names)
    else:
        y = np.column_stack([_numbers(table, _column_of(table, name, len(names)), options) for name in names])
    if not (filled := np.flatnonzero(is_labelled(y) & ~_is_unread(ids, population))).size:
        raise UsageError(f"{table.path} has no labels yet. Fill in its column 'label', and save it.")
    rows = _positions(table, ids, filled, population)
    frame = pd.DataFrame(y[filled]).assign(row=rows).set_axis(filled)
    if (conflicts := frame.drop_duplicates().duplicated("row")).any():
        here = conflicts.idxmax()
        there = table.place(filled[rows == frame.row[here]][0])
        cause = f"the id {quoted(ids.cell(here))} has two different labels, here and in {there}. Keep one."
        raise table.error(conflicts.index[conflicts].to_numpy(), None, cause)
    # A copied row counts once. A node that two audits drew has both weights.
    weights = frame.assign(weight=_weights(table, filled)).drop_duplicates().groupby("row").weight.sum()
    distinct, first = np.unique(rows, return_index=True)
    unfilled, known = np.delete(np.array(ids.cells(), object), filled), pd.unique(population.names["id"]).astype(str)
    empty = int((_found(unfilled, known) >= 0).sum())  # not a row of totals
    return GivenLabels(distinct, y[filled[first]], weights.to_numpy(copy=True), empty)


def _is_unread(ids: Column, population: Population) -> np.ndarray:
    """Such a row holds no molecule, and so has no prediction."""
    packs = (graph.packed for graph, _ in population.rows.parts if graph.packed is not None and graph.packed.unread)
    is_unread = pd.Index(ids.cells()).isin([name for packed in packs for name in (packed.unread or {})["id"]])
    if is_unread.any():
        log.warning("%d rows of the labels are for rows that hold no molecule, and are left out.", is_unread.sum())
    return is_unread


def _header(path: Path, id_column: str | None, rows: list[Header]) -> Header:
    for name, keys in ((id_column, set(map(bare_key, listed(id_column)))), (None, set(IDS))):
        if any(row.names[1:] and set(map(bare_key, row.names)) & keys for row in rows):
            return node_header(path, TableOptions(id_column=name), rows)
    raise missing_column(path, "id", rows[0].names, "A file of labels needs a header with id and label.")


def _classes(table: Table, column: Column, names: Sequence[str]) -> np.ndarray:
    cells = column.cells()
    y = matching([cell if cell in names else without_guard(cell) for cell in cells], names)
    if unknown := [at for at in np.flatnonzero(y < 0) if not is_missing(cells[at])]:
        classes = first_few(list(map(repr, names)), _NAMES_SHOWN)
        cause = f"{quoted(cells[unknown[0]])} is an unknown class. The model has {classes}. Correct it."
        raise table.error(np.array(unknown), column, cause)
    return y


def _column_of(table: Table, name: str, labels: int) -> Column:
    usual = [f"label_{name}"] if labels > 1 else ["label", f"label_{name}"]
    return table.find(*usual, name) or table.column(usual[0])


def _numbers(table: Table, column: Column, options: TableOptions) -> np.ndarray:
    """Yes and no may stand beside 1 and 0."""
    if all(is_missing(cell) or without_point(cell).casefold() in ("0", "1", *YES_OR_NO) for cell in column.cells()):
        column = Column(column.name, mapped(column.texts, lambda cell: str(YES_OR_NO.get(cell.casefold(), cell))))
    values = NumberReader(table, options.decimal).read(column, True, "Correct it, or leave it empty.")
    return np.asarray(values, np.float32)


def _weights(table: Table, filled: np.ndarray) -> np.ndarray:
    if (column := table.find("weight", "weights")) is None or column.is_empty():
        return np.ones(len(filled))
    # An audit writes no thousands mark, so in 15,535 the comma is a decimal one.
    reader = NumberReader(table, "comma" if "," in "".join(column.cells()) else "point")
    weights = np.asarray(reader.read(column, True, "Restore it from the audit's file."))[filled]
    if (bad := filled[~(weights > 0)]).size:
        cause = f"a weight must be a number above 0, and this is {quoted(column.cell(bad[0]))}."
        raise table.error(bad, column, f"{cause} Restore it from the audit's file.")
    return weights


def _positions(table: Table, ids: Column, filled: np.ndarray, population: Population) -> np.ndarray:
    cells, known = np.array(ids.cells(), object)[filled], population.names["id"].astype(str)
    column = table.find("graph") if len(population.data.graphs) > 1 else None
    if column or not pd.Index(known).is_unique:
        column = column or table.column("graph", "The test graphs share ids, so name the graph of each.")
        graphs = _found(np.array(column.cells(), object)[filled], np.array(population.graphs))
        rows, start = np.full(len(filled), -1), 0
        for index, (_, nodes) in enumerate(population.rows.parts):
            own, start = start + np.arange(len(nodes)), start + len(nodes)
            rows[graphs == index] = np.append(own, -1)[_found(cells[graphs == index], known[own])]
    else:
        rows = _found(cells, known)
    # Another spelling of a test node's id may be the very id of a node beside it.
    for graph, nodes in population.rows.parts if len(population.graphs) == 1 else ():
        rows[pd.Index(cells).isin(np.delete(ids_of(graph), nodes).astype(str))] = -1
    if not (unknown := filled[rows < 0]).size:
        return rows
    cell, cause = ids.cell(unknown[0]), "is an unknown id. Correct it, or check that the file is for this graph."
    for graph in population.data.graphs:
        if (node := _found(np.array([cell]), ids_of(graph).astype(str))[0]) >= 0:
            split = next((name for name, mask in graph.masks.items() if mask[node]), "no split")
            what = "a training node" if split == "train" else f"a node in {split}"
            cause = f"names {what}, and the labels must be of test nodes. For another graph's, give --dataset."
            if population.without_learnt:
                cause = "names a row whose label the model has learnt from, so it cannot measure it. Remove that row."
            break
    raise table.error(unknown, ids, f"{quoted(cell)} {cause} {note_rounding(table, ids)}")


def _found(cells: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The index of each cell in `known`, or -1. Another spelling counts where it can stand for one id only."""

    def among(keys: Any, texts: Any) -> np.ndarray:
        unique = pd.Series(keys, dtype=object).drop_duplicates(keep=False)
        return np.append(unique.index, -1)[pd.Index(unique).get_indexer(texts)]

    def key(text: str) -> str:
        text = loose_key(as_whole(text))
        return text.lstrip("0") or "0" if text.isdigit() else text

    found = among(known, cells)
    for spelt in (str, key):
        if (rest := found < 0).any():
            found[rest] = among(list(map(spelt, known)), [spelt(without_guard(cell)) for cell in cells[rest]])
    return found
