"""Read a sheet of an Excel workbook."""

import warnings
from pathlib import Path

import pandas as pd

from ...errors import UsageError, first_few
from .delimited import FindHeader, parse_delimited
from .names import name_key
from .table import Table

_SHEETS = {"nodes": ("nodes", "vertices"), "edges": ("edges", "links", "relationships")}


def read_sheet(path: Path, stem: str, find_header: FindHeader) -> Table:
    """The sheet named after `stem`, or the first one of a workbook that is."""
    is_alone = path.stem.lower() == stem
    try:
        with warnings.catch_warnings(), pd.ExcelFile(path, engine="openpyxl") as book:
            warnings.simplefilter("ignore", UserWarning)  # about styles and other things that are not cells
            names = [name for name in map(str, book.sheet_names) if not book.parse(name, header=None, nrows=100).empty]
            name = next((name for name in names if name_key(name) in _SHEETS[stem]), None)
            name = name or (names[0] if is_alone and names else None)
            cells = None if name is None else book.parse(name, header=None, dtype=object, na_filter=False)
    except Exception as error:  # a damaged workbook can raise anything
        raise UsageError(f"{path} is damaged, locked or not an .xlsx workbook ({error}).") from error
    if cells is None:
        raise UsageError(f"{path} has no sheet '{stem}' with cells. It has: {first_few(names, 8) or 'none'}.")
    # As text, a sheet has its titles, blank rows and typed-in numbers read as those of any other file.
    content = cells.to_csv(header=False, index=False).encode()
    table = parse_delimited(path if is_alone else Path(f"{path} ({name})"), content, find_header)
    known = [] if is_alone else [*_SHEETS["nodes"], *_SHEETS["edges"]]
    if (unused := [one for one in names if one != name and name_key(one) not in known]) and (
        is_alone or stem == "nodes"
    ):
        table.notes.append(f"In {path.name}, these sheets are not used: {first_few(unused, 8)}.")
    return table
