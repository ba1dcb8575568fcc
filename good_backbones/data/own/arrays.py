"""A graph that is arrays already: an .npz or .pt file, or an object in memory."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from ...api.dataset import UNLABELLED, Dataset, NodeData
from ...errors import UsageError
from ..checks import check_graph
from ..edges import RepeatedEdges, merge_edges
from ..npz import read_npz
from ..pickles import load_torch_file
from ..pyg import dataset_from_pyg
from ..shifts import is_missing
from .edges import CONFLICT_REMEDY
from .labels import MAX_CLASSES
from .options import Shift
from .splitting import check_shift, split_by_options


def name_of(source: Any) -> str:
    return str(source) if isinstance(source, Path) else "the graph passed in Python"


def read_arrays(source: Any, directed: bool | None, repeated: RepeatedEdges | None, needs_labels: bool) -> Dataset:
    """Features stay as they are, and so do edges unless an option says otherwise."""
    where = name_of(source)
    dataset = _load(source, where, needs_labels)
    for graph in dataset.graphs:
        check_graph(graph, graph.x.shape[-1], where)
    if directed is not False and repeated is None:
        return dataset
    graphs = tuple(_with_distinct_edges(graph, directed is not False, repeated, where) for graph in dataset.graphs)
    return replace(
        dataset, graphs=graphs, info={**dataset.info, **({"edges": "symmetric"} if directed is False else {})}
    )


def split_arrays(dataset: Dataset, shift: Shift, where: str) -> Dataset:
    has_own_split = any(graph.masks for graph in dataset.graphs)
    check_shift(shift, has_own_split)
    graph = dataset.graphs[0]
    if (values := graph.columns.get(shift.domain or "")) is not None and (
        without := np.flatnonzero(is_missing(values) & (graph.y != UNLABELLED))
    ).size:
        raise UsageError(f"{where}: node {without[0]} has a label and no '{shift.domain}'. Give it one.")
    dataset = split_by_options(replace(dataset, info={"split": "given", **dataset.info}), shift, where)
    if shift.shift_type is None and not has_own_split and graph.env_id is not None:
        (split,) = dataset.graphs
        return replace(dataset, graphs=(replace(split, env_id=np.where(split.masks["train"], graph.env_id, -1)),))
    return dataset


def _load(source: Any, where: str, needs_labels: bool) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if isinstance(source, NodeData):
        if (largest := source.y.max(initial=0)) >= max(source.num_nodes, MAX_CLASSES):
            raise UsageError(
                f"{where}: y holds {largest}, and there are {source.num_nodes} nodes. Number the classes from 0."
            )
        return Dataset.of(source)
    if isinstance(source, Path) and source.suffix.lower() == ".npz":
        if needs_labels or (fields := _unlabelled_npz(source)) is None:
            return read_npz(source)
        source = fields
    elif isinstance(source, Path):
        if source.suffix.lower() not in (".pt", ".pth"):
            raise UsageError(
                f"{source} is not a graph. Give an .npz file, a .pt file, or the folder with nodes.csv and edges.csv."
            )
        source = load_torch_file(source)
    return dataset_from_pyg(source if needs_labels else _with_labels(source), where)


def _unlabelled_npz(path: Path) -> dict[str, np.ndarray] | None:
    """None for any other file, whose faults `read_npz` explains."""
    with (
        suppress(OSError, ValueError, EOFError, BadZipFile, zlib.error),
        path.open("rb") as file,
        NpzFile(file) as archive,
    ):
        if "x" in archive and not {"y", "labels"} & set(archive):
            return {name: archive[name] for name in ("x", "edge_index", "edge_weight", "node_ids") if name in archive}
    return None


def _with_labels(data: Any) -> Any:
    """A graph to predict on may come without `y`."""
    fields = data.to_dict() if hasattr(data, "to_dict") else data
    if isinstance(fields, Mapping) and fields.get("y") is None and hasattr(fields.get("x"), "shape"):
        return {**fields, "y": np.full(fields["x"].shape[:1], UNLABELLED)}
    return data


def _with_distinct_edges(graph: NodeData, directed: bool, repeated: RepeatedEdges | None, where: str) -> NodeData:
    def conflict(first: int, second: int) -> UsageError:
        return UsageError(f"{where}: edges {first} and {second} join the same nodes and differ. {CONFLICT_REMEDY}")

    source, target = graph.edge_index
    edge_index, weight = merge_edges(source, target, graph.edge_weight, graph.num_nodes, directed, repeated, conflict)
    return replace(graph, edge_index=edge_index, edge_weight=weight)
