"""Graphs that are arrays already: PyG's objects, and folders in the layouts of OGB and of the TU collection."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...api.dataset import NodeData
from ...api.packed import PackedGraphs, starts_of
from ...errors import UsageError
from ..formats.pyg import pyg_fields
from ..rows import dense
from .graph_tables import packed_union

log = logging.getLogger(__name__)

Source = tuple[pd.DataFrame, PackedGraphs | None]
"""A row for each graph, and the graphs. Without them, the column `smiles` holds them."""

_MOST_COLUMNS_OF_CODES, _MOST_CODES = 16, 1000
_STRUCTURE = ("x", "edge_index", "edge_attr", "edge_weight", "y", "num_nodes")
_COLUMNS = {"env_id": "env", "y": "label"}
_OGB_SPLITS = {"train": "train", "valid": "ood_val", "test": "ood_test"}


def from_pyg(source: Any) -> Source:
    """A field that is one number or text becomes a column, such as `split`, `env` or a domain."""
    source = source.to_data_list() if hasattr(source, "to_data_list") else source
    source = [source] if hasattr(source, "edge_index") and hasattr(source, "to_dict") else source
    graphs = [pyg_fields(one, f"Graph {index}") for index, one in enumerate(source)]
    sizes = [int(one["x"].shape[0] if "x" in one else source[index].num_nodes or 0) for index, one in enumerate(graphs)]
    edges = [np.asarray(one.get("edge_index", np.zeros((2, 0), int))) for one in graphs]
    for index, (one, size, pairs) in enumerate(zip(graphs, sizes, edges, strict=True)):
        if pairs.ndim != 2 or len(pairs) != 2 or pairs.dtype.kind not in "iu":
            raise UsageError(f"Graph {index}: edge_index must be whole numbers of shape [2, edges].")
        for name in (name for name in ("edge_attr", "edge_weight") if name in one and len(one[name]) != pairs.shape[1]):
            raise UsageError(f"Graph {index} has {pairs.shape[1]} edges, and {len(one[name])} rows in {name}.")
        one.setdefault("x", np.ones((size, 1), np.float32))
    counts = [pairs.shape[1] for pairs in edges]
    weight = _stacked(graphs, "edge_weight", counts)
    packed = PackedGraphs(
        _stacked(graphs, "x", sizes),  # type: ignore[arg-type]
        np.concatenate(edges, axis=1).T.copy(),
        starts_of(sizes),
        starts_of(counts),
        _stacked(graphs, "edge_attr", counts),
        None if weight is None else weight[:, 0].astype(np.float32),
    )
    is_text = any(np.asarray(one.get("y", ())).dtype.kind in "OU" for one in graphs)
    frame = pd.DataFrame(index=range(len(graphs))) if is_text else label_frame(_labels(graphs))
    for key in dict.fromkeys(key for one in graphs for key in one if key not in _STRUCTURE or (is_text and key == "y")):
        if all(np.size(one[key]) == 1 for one in graphs if key in one):
            cells = [np.asarray(one[key]).item() if key in one else None for one in graphs]
            frame[_COLUMNS.get(key, key)] = pd.array(cells) if None in cells else cells
    if "env" in frame and pd.api.types.is_integer_dtype(frame["env"]):
        frame["env"] = frame["env"].where(frame["env"] >= 0)
    return frame, with_codes(packed)


def from_ogb(folder: Path) -> Source:
    """Molecules are read from their SMILES, so that the model can predict others."""
    frame = label_frame(read_numbers(folder / "raw" / "graph-label.csv", float, blanks=True))
    splits = sorted(path for path in folder.glob("split/*") if path.is_dir())
    if splits:
        frame["split"] = ""
        for part, name in _OGB_SPLITS.items():
            rows = read_numbers(splits[0] / f"{part}.csv", int)[:, 0]
            _require(bool(((rows >= 0) & (rows < len(frame))).all()), splits[0], f"{part} names a graph that is absent")
            frame.loc[rows, "split"] = name.replace("ood", "id") if splits[0].name == "random" else name
    if (mapping := _found(folder / "mapping" / "mol.csv")).exists():
        smiles = pd.read_csv(mapping, dtype=str, keep_default_na=False).get("smiles", ())
        _require(len(smiles) == len(frame), mapping, "it lacks a SMILES for each row of graph-label.csv")
        return frame.assign(smiles=smiles), None
    sizes, counts = (read_numbers(folder / "raw" / f"num-{what}-list.csv", int)[:, 0] for what in ("node", "edge"))
    x, attr = (_optional(folder / "raw" / f"{what}-feat.csv") for what in ("node", "edge"))
    x, edges = np.ones((sizes.sum(), 1)) if x is None else x, read_numbers(folder / "raw" / "edge.csv", int)
    lengths = (len(sizes), len(counts), len(x), len(edges), len(edges if attr is None else attr))
    _require(
        lengths == (len(frame), len(frame), sizes.sum(), *[counts.sum()] * 2), folder, "its files differ in length"
    )
    return frame, with_codes(PackedGraphs(x, edges, starts_of(sizes), starts_of(counts), attr, both_ways=True))


def from_tu(folder: Path) -> Source:
    indicator = next(path for place in ("", "raw/") for path in sorted(folder.glob(f"{place}*_graph_indicator.txt*")))
    name = indicator.name.partition("_graph_indicator")[0]

    def file(part: str) -> Path:
        return indicator.with_name(f"{name}_{part}.txt")

    def features(what: str, count: int) -> tuple[np.ndarray | None, int]:
        """With the number of columns that hold codes."""
        codes, numbers = _optional(file(f"{what}_labels")), _optional(file(f"{what}_attributes"))
        parts = [one for one in (codes, numbers) if one is not None]
        _require(all(len(one) == count for one in parts), folder, f"its files differ in the number of {what}s")
        return np.hstack(parts) if parts else None, 0 if codes is None else codes.shape[1]

    graph_of, edges = read_numbers(indicator, int)[:, 0] - 1, read_numbers(file("A"), int).T - 1
    y = _optional(file("graph_labels"))
    y = _optional(file("graph_attributes")) if y is None else y
    count = graph_of.max() + 1
    _require(graph_of.min() >= 0 and (y is None or len(y) == count), folder, "its files differ in the number of graphs")
    _require(bool(((edges >= 0) & (edges < len(graph_of))).all()), file("A"), "it names a node that no graph has")
    _require(bool(np.equal(*graph_of[edges]).all()), file("A"), "an edge joins two graphs")
    (x, node_codes), (attr, edge_codes) = features("node", len(graph_of)), features("edge", edges.shape[1])
    union = NodeData(np.ones((len(graph_of), 1)) if x is None else x, edges, graph_of, edge_attr=attr)
    frame = pd.DataFrame(index=range(count)) if y is None else label_frame(y)
    return frame, with_codes(packed_union(union, graph_of, count), node_codes, edge_codes)


def label_frame(y: np.ndarray) -> pd.DataFrame:
    """Several labels are one column of lists, which stands for its parts."""
    if y.shape[1] > 1:
        return pd.DataFrame({"label": list(y.astype(float))})
    is_whole = bool((y[~np.isnan(y)] % 1 == 0).all()) and np.abs(np.nan_to_num(y)).max(initial=0) < 2**53
    frame = pd.DataFrame(y, columns=["label"][: y.shape[1]])
    return frame.astype("Int64") if is_whole else frame


def with_codes(packed: PackedGraphs, node_columns: int | None = None, edge_columns: int | None = None) -> PackedGraphs:
    """A few columns of small whole numbers are category codes, as in PyG's molecules. Each gets a spare category."""

    def coded(values: np.ndarray | None, columns: int | None) -> tuple[Any, tuple[int, ...]]:
        if values is None:
            return None, ()
        if columns is None:
            are_codes = values.dtype.kind in "iu" and values.shape[1] <= _MOST_COLUMNS_OF_CODES
            columns = values.shape[1] * (
                are_codes and 0 <= values.min(initial=0) <= values.max(initial=0) < _MOST_CODES
            )
        if not 0 <= values[:, :columns].min(initial=0) <= values[:, :columns].max(initial=0) < _MOST_CODES:
            raise UsageError(f"The category codes of nodes and edges must be 0 to {_MOST_CODES - 1}.")
        codes = tuple(int(most) + 2 for most in values[:, :columns].max(axis=0, initial=0))
        return values.astype(np.int16 if columns == values.shape[1] else np.float32), codes

    (x, node_codes), (attr, edge_codes) = coded(packed.x, node_columns), coded(packed.edge_attr, edge_columns)
    return replace(packed, x=x, edge_attr=attr, node_codes=node_codes, edge_codes=edge_codes)


def like_trained(packed: PackedGraphs, trained: Mapping[str, Any]) -> PackedGraphs:
    """With the categories of a run, where the same columns hold codes."""
    if not trained.get("weighted") and packed.edge_weight is not None:
        log.warning("The run was trained without edge weights, so edge_weight is not used.")
        packed = replace(packed, edge_weight=None)
    if trained.get("weighted") and packed.edge_weight is None and len(packed.edges):
        raise UsageError("The graphs have no edge_weight, and the run was trained with edge weights.")
    if not trained["edge_features"]:
        packed = replace(packed, edge_attr=None, edge_codes=())
    elif not len(packed.edges):
        width = trained["edge_features"] - sum(trained["edge_codes"]) + len(trained["edge_codes"])
        packed = replace(packed, edge_attr=np.zeros((0, width), np.float32), edge_codes=trained["edge_codes"])
    names = ("node_codes", "edge_codes")
    fitting = {name: tuple(trained[name]) for name in names if len(trained[name]) in (0, len(getattr(packed, name)))}
    return replace(packed, **fitting)  # type: ignore[arg-type]


def read_numbers(path: Path, kind: type | None = None, blanks: bool = False) -> np.ndarray:
    """A table without a header, which may be zipped. With `blanks`, an empty line is a row without values."""
    try:
        return pd.read_csv(_found(path), header=None, dtype=kind, skip_blank_lines=not blanks).to_numpy(kind)
    except (OSError, ValueError, EOFError) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def _optional(path: Path) -> np.ndarray | None:
    if not _found(path).exists():
        return None
    values = read_numbers(path)
    _require(values.dtype.kind in "iuf", path, "it holds text")
    return values


def _found(path: Path) -> Path:
    return zipped if not path.exists() and (zipped := path.with_name(f"{path.name}.gz")).exists() else path


def _require(holds: bool, path: Path, fault: str) -> None:
    if not holds:
        raise UsageError(f"{path} is damaged: {fault}.")


def _stacked(graphs: Sequence[Mapping[str, Any]], name: str, lengths: Sequence[int]) -> np.ndarray | None:
    """Of the graphs that have any rows: an empty array often has no width."""
    parts = {index: one.get(name) for index, one in enumerate(graphs) if lengths[index]}
    if all(part is None for part in parts.values()):
        return np.zeros((0, 1)) if name == "x" else None
    arrays = {index: None if one is None else dense(one).reshape(lengths[index], -1) for index, one in parts.items()}
    widths = {index: 0 if one is None else one.shape[1] for index, one in arrays.items()}
    first = next(iter(widths))
    for index in (index for index, width in widths.items() if width != widths[first]):
        raise UsageError(
            f"The {name} of graph {index} has {widths[index]} columns, and that of graph {first} {widths[first]}."
        )
    return np.concatenate([one for one in arrays.values() if one is not None])


def _labels(graphs: Sequence[Mapping[str, Any]]) -> np.ndarray:
    each = [np.asarray(one.get("y", ()), float).ravel() for one in graphs]
    y = np.full((len(each), max(map(len, each))), np.nan)
    for index, labels in enumerate(each):
        if len(labels) not in (0, y.shape[1]):
            raise UsageError(
                f"Graph {index} has {len(labels)} labels, and another has {y.shape[1]}. A list of graphs has the same "
                "labels for each graph. For labels on nodes, give one graph."
            )
        y[index, : len(labels)] = labels
    return y
