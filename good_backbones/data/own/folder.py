"""Find the two tables of a folder or a workbook, and read each by its kind."""

import re
from collections.abc import Container
from functools import partial
from pathlib import Path

from ...errors import UsageError, first_few
from .delimited import FindHeader, parse_delimited
from .frames import read_parquet
from .headers import edge_header, node_header
from .networks import edges_with_dicts
from .options import TableOptions
from .table import Table
from .text_encodings import read_utf8
from .workbooks import read_sheet

_ENDINGS = (r"(csv|tsv)(\.gz)?|parquet", r"(txt|edgelist|tab|dat)(\.gz)?|xlsx|xlsm")
"""The second kinds are often the originals of the first, and count only without them."""
_PART_OF_A_GRAPH = re.compile(r"(?<![a-z])(split|train|val|valid|test|mask|label|feat|feature|weight)s?(?![a-z])")


def has_table(folder: Path, stem: str) -> bool:
    return any(re.fullmatch(rf"{stem}\.({'|'.join(_ENDINGS)})", path.name, re.IGNORECASE) for path in folder.iterdir())


def find_table(folder: Path, stem: str) -> Path:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise UsageError(f"Cannot read {folder}: {error.strerror}.") from error
    for endings in _ENDINGS:
        found = [path for path in paths if re.fullmatch(rf"{stem}\.({endings})", path.name, re.IGNORECASE)]
        if len(found) > 1:
            raise UsageError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one of them.")
        if found:
            return found[0]
    present = first_few([path.name for path in paths], 8) or "nothing"
    raise UsageError(f"{folder} has no {stem}.csv, nor {stem} as .tsv, .txt, .xlsx or .parquet. It has: {present}.")


def read_node_table(path: Path, options: TableOptions) -> Table:
    table = read_table(path, "nodes", partial(node_header, path, options), options)
    # Only a folder of its own says that the files beside it belong to the graph.
    beside = sorted(path.parent.iterdir()) if path.name.lower().startswith("nodes.") else []
    if others := [one.name for one in beside if _PART_OF_A_GRAPH.search(one.name.lower())]:
        table.notes.append(f"Not used: {first_few(others, 8)}. A split, labels and features belong in {path.name}.")
    return table


def read_edge_table(path: Path, ids: Container[str], options: TableOptions) -> Table:
    return read_table(path, "edges", partial(edge_header, path, ids, options), options)


def read_table(path: Path, stem: str, find_header: FindHeader, options: TableOptions) -> Table:
    if path.suffix.lower() == ".parquet":
        return read_parquet(path, options if stem == "nodes" else None)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return read_sheet(path, stem, find_header)
    content = read_utf8(path, options.text_encoding)
    table = edges_with_dicts(path, content) if stem == "edges" else None
    return parse_delimited(path, content, find_header) if table is None else table
