"""Read a sheet of an Excel workbook."""

import warnings
from pathlib import Path

import pandas as pd

from ...errors import UsageError, first_few
from .delimited import FindHeader, parse_delimited
from .names import name_key
from .table import Table

_SHEETS = {"nodes": ("nodes", "vertices"), "edges": ("edges", "links", "relationships")}
_WITHOUT_PARTNER = ("labels", "molecules")


def read_sheet(path: Path, stem: str, find_header: FindHeader) -> Table:
    """The sheet named after `stem`, or the fullest one of a workbook that is."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about styles and other things that are not cells
            sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except Exception as error:  # a damaged workbook can raise anything
        raise UsageError(f"{path} is damaged, locked or not an .xlsx workbook ({error}).") from error
    names, is_alone = (
        [name for name, cells in sheets.items() if not cells.empty],
        stem in (path.stem.lower(), *_WITHOUT_PARTNER),
    )
    if not (fitting := [name for name in names if name_key(name) in _SHEETS.get(stem, [stem])] or names * is_alone):
        raise UsageError(f"{path} has no sheet '{stem}' with cells. It has: {first_few(names, 8) or 'none'}.")
    name = max(fitting, key=lambda name: sheets[name].size)
    # As text, a sheet has its titles, blank rows and typed-in numbers read as those of any other file.
    content = sheets[name].to_csv(header=False, index=False).encode()
    table = parse_delimited(path if is_alone else Path(f"{path} ({name})"), content, find_header)
    known = (*_SHEETS["nodes"], *_SHEETS["edges"])
    if (is_alone or stem == "nodes") and (
        unused := [one for one in names if one != name and name_key(one) not in known]
    ):
        table.notes.append(f"In {path.name}, the sheet '{name}' holds the {stem}. Not used: {first_few(unused, 8)}.")
    return table
