"""Whether a user's data is many whole graphs. Defaults depend on that, so it is told without reading the data."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

GRAPH_SAMPLER = "graphs"
Layout = Literal["molecules", "tables", "ogb", "tu", "pyg"]

_GRAPHS_TRIED = 10
_TABLE = r"\.((csv|tsv|txt|smi)(\.gz)?|parquet|xlsx|xlsm)"
_SHEET_OF_A_GRAPH = re.compile(rb'<(\w+:)?sheet [^>]*name=" *(nodes|vertices|edges|links|relationships) *"', re.I)


def holds_whole_graphs(source: Any) -> bool:
    return layout_of(source) is not None


def layout_of(source: Any) -> Layout | None:
    """Of a path or an object. None for one graph."""
    if not isinstance(source, Path):
        if hasattr(source, "columns") and hasattr(source, "iloc"):
            return "molecules"
        if isinstance(source, tuple | list) and len(source) == 3 and all(hasattr(one, "iloc") for one in source):
            return "tables"
        return "pyg" if _are_pyg_graphs(source) else None
    if re.search(f"{_TABLE}$", source.name, re.I):
        return None if _is_workbook_of_a_graph(source) else "molecules"
    if not source.is_dir():
        return None
    with suppress(OSError):
        if any(re.fullmatch(f"graphs{_TABLE}", path.name, re.I) for path in source.iterdir()):
            return "tables"
    if any(source.glob("raw/graph-label.csv*")):
        return "ogb"
    return (
        "tu" if any(path for place in ("", "raw/") for path in source.glob(f"{place}*_graph_indicator.txt*")) else None
    )


def _are_pyg_graphs(source: Any) -> bool:
    """A list or a PyG data set, whose labels are not one for each node."""
    is_collection = isinstance(source, list | tuple) or (hasattr(source, "__getitem__") and hasattr(source, "indices"))
    if not is_collection or hasattr(source, "shape") or not len(source):
        return False
    first = [source[index] for index in range(min(len(source), _GRAPHS_TRIED))]
    if not all(hasattr(one, "edge_index") and hasattr(one, "to_dict") for one in first):
        return False
    labelled = [one for one in first if getattr(one, "y", None) is not None]
    by_node = (getattr(one.y, "shape", ())[:1] == (one.num_nodes,) != (1,) for one in labelled)
    return not all(by_node) if labelled else len(source) > 1


def _is_workbook_of_a_graph(path: Path) -> bool:
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return _SHEET_OF_A_GRAPH.search(archive.read("xl/workbook.xml")) is not None
    except (OSError, KeyError, zipfile.BadZipFile):  # its reader says what is wrong
        return True
