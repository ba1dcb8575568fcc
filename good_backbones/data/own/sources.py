"""The two tables of any source that has them."""

import re
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ...errors import UsageError
from ..formats.members import array_files
from . import networks
from .folder import find_table, has_table, read_edge_table, read_node_table
from .frames import frame_as_table, with_ids
from .options import TableOptions
from .table import Table


class Tables(NamedTuple):
    nodes: Table
    edges: Callable[[Container[str]], Table]
    """Given the node ids, which tell a header from a first edge."""
    directed: bool = False


def holds_tables(source: Any) -> bool:
    if isinstance(source, Path) and source.is_dir():
        return not array_files(source) or has_table(source, "nodes")
    if isinstance(source, Path):
        return source.suffix.lower() in (".xlsx", ".xlsm") or network_kind(source) is not None
    parts = source if isinstance(source, tuple | list) else [source]
    return hasattr(source, "is_multigraph") or any(isinstance(part, pd.DataFrame) for part in parts)


def network_kind(source: Any) -> str | None:
    is_file = isinstance(source, Path) and not source.is_dir()
    match = is_file and re.search(r"\.(graphml|gexf|gml|net|json)(\.gz)?$", source.name.lower())
    return match[1] if match else None


def open_tables(source: Any, options: TableOptions) -> Tables:
    if hasattr(source, "is_multigraph"):
        return _of_network(source, Path("the NetworkX graph"), options)
    if kind := network_kind(source):
        from .network_files import read_network  # NetworkX is slow to import

        notes: list[str] = []
        tables = _of_network(read_network(source, kind, options, notes), source, options)
        tables.nodes.notes.extend(notes)
        return tables
    if isinstance(source, Path):
        nodes, edges = (find_table(source, stem) if source.is_dir() else source for stem in ("nodes", "edges"))
        return Tables(read_node_table(nodes, options), lambda ids: read_edge_table(edges, ids, options))
    if isinstance(source, pd.DataFrame) or [isinstance(part, pd.DataFrame) for part in source] != [True, True]:
        raise UsageError("A graph takes two DataFrames. Give them as a pair: (nodes, edges).")
    table = frame_as_table(Path("the nodes DataFrame"), with_ids(source[0], options.id_column))
    return Tables(table, lambda _: frame_as_table(Path("the edges DataFrame"), source[1]))


def _of_network(graph: Any, path: Path, options: TableOptions) -> Tables:
    nodes = networks.node_table(graph, path, options.id_column)
    return Tables(nodes, lambda _: networks.edge_table(graph, path, options.id_column), graph.is_directed())
