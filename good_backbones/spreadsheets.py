"""CSV files for users: where one may be written, and how their text is kept from running as a formula."""

import re
from pathlib import Path

from .errors import UsageError

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
# A sign or an @ before one word or number, as in -5 or @ada, can neither call a function nor reach another program.
_FORMULA = re.compile(r"[=\t\r]|[-+@](?![\w.]*\Z|[\d.]+[eE][-+]\d+\Z)")


def inert(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def without_guard(text: str) -> str:
    """The inverse of `inert`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text[1:]) else text


def separator_for(path: Path) -> str:
    """It refuses a path that no table of predictions should be written to."""
    if path.suffix.lower() not in _SEPARATORS or path.is_dir():
        raise UsageError(f"--to takes a file whose name ends in .csv or .tsv, and got {path}.")
    if path.stem.lower() in ("nodes", "edges") and path.exists():
        raise UsageError(f"{path} looks like one of a graph's own tables and is not overwritten. Choose another --to.")
    return _SEPARATORS[path.suffix.lower()]
