"""A table with one molecule in each row."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import UsageError, first_few
from ..own.delimited import Header
from ..own.folder import read_table
from ..own.frames import frame_as_table
from ..own.headers import header_with
from ..own.names import bare_key
from ..own.options import TableOptions
from ..own.table import Column, Table
from ..own.text_encodings import read_utf8
from .molecules import molecule_graphs
from .rows import GRAPH_IDS, GraphRows

_SMI_LINE = r"(?P<smiles>\S+(?:\s+\|[^|]*\|)?)(?:\s+(?P<id>.*))?"
"""A CXSMILES has a part between bars."""
_REMEDY = (
    "One table is read as molecules: name their column with --smiles_column. For one graph, give the folder with "
    "nodes.csv and edges.csv, or in Python the pair (nodes, edges)."
)


def smiles_table(source: Path | pd.DataFrame, options: TableOptions) -> Table:
    if isinstance(source, Path):
        if ".smi" in map(str.lower, source.suffixes) and (table := _smi_table(source, options)) is not None:
            return table
        return read_table(source, "molecules", partial(_header, options), options)
    has_ids = options.id_column or {bare_key(str(name)) for name in (*source, *source.index.names)} & {*GRAPH_IDS}
    is_usable = source.index.nlevels == 1 and source.index.name is None and source.index.is_unique
    return frame_as_table(Path("the DataFrame"), source.rename_axis("id") if is_usable and not has_ids else source)


def molecule_rows(
    table: Table, options: TableOptions, spelling: Any, trained: Mapping[str, Any] | None, any_valence: bool = False
) -> GraphRows:
    """`trained` is what a run knows about its graphs."""
    rows, column = GraphRows(table, options, spelling), _smiles_column(table, options)
    packed, reasons = molecule_graphs(column.texts.to_numpy(), any_valence)
    if trained and packed.edge_attr is not None:  # GOOD's files do not say which bonds are in a ring
        count = len(trained["edge_codes"])
        packed = replace(packed, edge_attr=packed.edge_attr[:, :count], edge_codes=packed.edge_codes[:count])
    rows.structure.append(column)
    rows.hold(packed, reasons, column)
    return rows


def _smiles_column(table: Table, options: TableOptions) -> Column:
    if options.smiles_column:
        return table.column(options.smiles_column, "See --smiles_column.")
    likely = [column for key, column in table.columns.items() if "smiles" in key]
    if len(likely) > 1 and not table.find("smiles"):
        names = first_few([f"'{column.name}'" for column in likely], 5)
        raise UsageError(f"{table.path} has the columns {names}. Choose one with --smiles_column.")
    return table.find("smiles") or (likely[0] if likely else table.column("smiles", _REMEDY))


def _smi_table(path: Path, options: TableOptions) -> Table | None:
    """Each line has a SMILES, and perhaps a name. With a header, the file is a table like any other."""
    lines = pd.Series(read_utf8(path, options.text_encoding).decode().splitlines(), dtype=object).str.strip()
    lines = lines[(lines != "") & ~lines.str.startswith("#")]
    if lines.empty or options.smiles_column or "smiles" in lines.iloc[0].lower():
        return None
    table = frame_as_table(path, lines.str.extract(_SMI_LINE).dropna(axis=1, how="all").reset_index(drop=True))
    return replace(table, rows=lines.index.to_numpy() + 1, unit="line")


def _header(options: TableOptions, rows: list[Header]) -> Header:
    wanted = options.smiles_column
    if found := header_with(rows, lambda key: key == bare_key(wanted) if wanted else "smiles" in key):
        return replace(found, keeps_gaps=found.width == 1)
    return max(rows[:10], key=lambda row: len(row.names))  # for the message that names its columns
