"""A NetworkX graph as the two tables."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import UsageError, first_few
from .frames import frame_as_table
from .names import name_key
from .table import Table

_BOOKKEEPING = {"name", "mode", "node_default", "edge_default", "edge_defaults", "id", "networkx_key"}
_EDGE_WITH_DICT = re.compile(rb"(?:#.*\n)*[^\s,;]+([ \t,;])[^\s,;]+\1\{.*\}\s")


def node_table(graph: Any, path: Path, id_column: str | None) -> Table:
    """The ids are the graph's own keys, or the attribute `id_column`."""
    ids, defaults = _ids(graph, id_column), graph.graph.get("node_default", {})
    frame = pd.DataFrame([{**defaults, **values} for values in graph.nodes.values()], [*map(repr, ids.values())])
    # GEXF and GML repeat a node's name as its label.
    copies = [
        name for name in frame if name in ("id", "label", id_column) and [*map(str, frame[name])] == [*ids.values()]
    ]
    hidden = [name for name in frame if name_key(str(name)) == name_key(id_column or "id") and name not in copies]
    frame = frame.drop(columns=copies + hidden).assign(**{id_column or "id": list(ids.values())})
    table = frame_as_table(path, frame, "node")
    if unused := [f"the {kind}'s '{name}'" for kind, name in _unused(graph, hidden)]:
        table.notes.append(f"In {path.name}, not used: {first_few(unused, 8)}.")
    return table


def edge_table(graph: Any, path: Path, id_column: str | None = None) -> Table:
    ids, defaults = _ids(graph, id_column), graph.graph.get("edge_default", {})
    defaults = defaults if isinstance(defaults, dict) else {}
    edges = [(ids[source], ids[target], {**defaults, **values}) for source, target, values in graph.edges(data=True)]
    frame = pd.DataFrame([values for *_, values in edges], pd.Index([edge[:2] for edge in edges], tupleize_cols=False))
    frame = frame.drop(columns=[name for name in frame if name in _BOOKKEEPING - {"name", "mode"}])
    frame = frame.rename(
        columns=lambda name: f"{name} attribute" if name_key(str(name)) in ("source", "target") else name
    )
    frame = frame.assign(source=[edge[0] for edge in edges], target=[edge[1] for edge in edges])
    if "weight" in frame:  # as NetworkX and Gephi take it
        frame["weight"] = [values.get("weight", 1) for *_, values in edges]
    return frame_as_table(path, frame, "edge")


def edges_with_dicts(path: Path, content: bytes) -> Table | None:
    """What `write_edgelist` writes by default, as in `a b {'weight': 2}`. None for any other file."""
    if not (match := _EDGE_WITH_DICT.match(content)):
        return None
    import networkx as nx

    lines = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", content.decode()).splitlines()
    lines = [line for line in lines if line.strip() and not line.startswith("# ")]
    if short := [line for line in lines if line.count(match[1].decode()) < 2]:  # NetworkX would skip some
        raise UsageError(f"{path}: the line {short[0][:60]!r} is not two nodes and their attributes.")
    try:
        return edge_table(nx.parse_edgelist(lines, "\0", match[1].decode(), nx.MultiDiGraph), path)
    except TypeError as error:
        raise UsageError(f"Cannot read {path}: {error}") from error


def _ids(graph: Any, id_column: str | None) -> dict[Any, str]:
    return {node: str(values.get(id_column, node)) for node, values in graph.nodes.items()}


def _unused(graph: Any, hidden: list[str]) -> list[tuple[str, str]]:
    return [*(("node", name) for name in hidden), *(("graph", key) for key in graph.graph if key not in _BOOKKEEPING)]
