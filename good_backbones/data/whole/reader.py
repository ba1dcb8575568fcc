"""From any source of whole graphs to a data set."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...api.dataset import Dataset
from ...api.packed import PackedGraphs
from ...config.levels import layout_of
from ...errors import UsageError
from ...nouns import reworded, rewording_errors
from ..checks import check_packed
from ..edges import RepeatedEdges
from ..encodings import READING
from ..own.arrays import name_of
from ..own.faults import all_faults
from ..own.frames import frame_as_table
from ..own.names import name_key
from ..own.options import Shift, TableOptions, listed
from ..own.table import Table
from ..own.tabular import Opened, read_rows, read_rows_like
from ..own.vectors import with_vectors
from ..splits.scaffolds import with_scaffold_environments
from .graph_tables import TablesOfGraphs, three_tables
from .layouts import from_ogb, from_pyg, from_tu, like_trained
from .rows import GRAPH_IDS, GraphRows
from .smiles_tables import molecule_rows, smiles_table

_OF_EDGE_TABLES = ("edge_columns", "weight_column", "edge_features")
_KINDS = {
    "molecules": "molecules, as SMILES",
    "tables": "the three tables graphs, nodes and edges",
    "arrays": "graphs as arrays",
}


class WholeGraphs(NamedTuple):
    """What a data set plugin gives to `read_own_graph`."""

    table: pd.DataFrame
    """A row for each graph, with the columns that a user's table may have."""
    packed: PackedGraphs | None = None
    """By default, the molecules of the column `smiles`."""
    name: str = "The table"
    any_valence: bool = False
    """Also read the molecules whose valences only older versions of RDKit accept."""


def read_whole_graphs(
    source: Any,
    options: TableOptions,
    shift: Shift,
    directed: bool | None,
    repeated: RepeatedEdges | None,
    encoding: Mapping[str, Any] | None,
) -> Dataset:
    """With the `encoding` of a run, they are read for prediction."""
    trained, layout = None if encoding is None else encoding["graphs"], layout_of(source)
    with all_faults():
        rows = _rows(source, options, (encoding or {}).get(READING, {}).get("spelling"), trained, directed, repeated)
    opened = Opened(rows, lambda *_: (np.zeros((2, 0), np.int64), None, None), False)
    with rewording_errors(noun := rows.packed.noun):
        if encoding is None:
            dataset = read_rows(lambda *_: opened, options, shift, None, None)
        else:
            dataset = read_rows_like(lambda *_: opened, options, encoding, None)
    if layout == "ogb" and noun == "molecule" and encoding is None and dataset.info["split"] == "given":
        dataset = with_scaffold_environments(dataset)
    notes = (*(reworded(note, noun) for note in dataset.notes), *rows.inner_notes)
    return replace(dataset, notes=notes, info={key: value for key, value in dataset.info.items() if key != "edges"})


def _rows(
    source: Any,
    options: TableOptions,
    spelling: Any,
    trained: Mapping[str, Any] | None,
    directed: bool | None,
    repeated: RepeatedEdges | None,
) -> GraphRows:
    layout, where = "given" if isinstance(source, WholeGraphs) else layout_of(source), name_of(source)
    if layout is None and not hasattr(source[0] if isinstance(source, list) and source else source, "edge_index"):
        raise UsageError(f"The run was trained on {_KINDS[(trained or {})['kind']]}, and {where} holds none.")
    if layout == "tables":
        _require_kind("tables", trained, where)
        if options.smiles_column or options.edge_columns:
            option = "smiles_column" if options.smiles_column else "edge_columns"
            raise UsageError(f"dataset.{option} does not apply to the three tables of many graphs. Leave it out.")
        graphs, *others = three_tables(source, options)
        return TablesOfGraphs([_prepared(graphs, options), *others], options, spelling, trained, directed, repeated)
    given = {
        "directed": directed,
        "repeated_edges": repeated,
        **{key: getattr(options, key) for key in _OF_EDGE_TABLES},
    }
    for option in (
        key for key, value in given.items() if value is not None and (key, value) != ("edge_features", "all")
    ):
        raise UsageError(f"dataset.{option} applies to a table of edges, which {where} has not. Leave it out.")
    if layout == "molecules":
        _require_kind("molecules", trained, where)
        return molecule_rows(_prepared(smiles_table(source, options), options), options, spelling, trained)
    if layout != "given":
        frame, packed = {"ogb": from_ogb, "tu": from_tu}.get(str(layout), from_pyg)(source)
        source = WholeGraphs(frame, packed, where if isinstance(source, Path) else "The list of graphs", True)
    table = _prepared(frame_as_table(Path(source.name), source.table, "graph"), options)
    smiles, packed = table.find("smiles"), source.packed
    if packed is None or (smiles and trained and trained["kind"] == "molecules"):
        _require_kind("molecules", trained, where)
        return molecule_rows(table, options, spelling, trained, source.any_valence)
    _require_kind("arrays", trained, where)
    rows = GraphRows(table, options, spelling)
    rows.structure += [smiles] if smiles else []
    packed = replace(packed, smiles=smiles.texts.to_numpy()) if smiles else packed
    rows.hold(like_trained(packed, trained) if trained else packed)
    check_packed(rows.packed, source.name)
    return rows


def _prepared(table: Table, options: TableOptions) -> Table:
    """Only a column that is asked for is split into the parts of its vectors."""
    wanted = {name_key(name) for name in (*listed(options.feature_columns), *(options.label_columns or ["label"]))}
    return with_vectors(table, (table.columns.keys() - wanted) | {*GRAPH_IDS})


def _require_kind(kind: str, trained: Mapping[str, Any] | None, where: str) -> None:
    if trained and trained["kind"] != kind:
        raise UsageError(
            f"The run was trained on {_KINDS[trained['kind']]}, and {where} holds {_KINDS[kind]}. Their features "
            "would mean other things, so give the graphs as in training."
        )
