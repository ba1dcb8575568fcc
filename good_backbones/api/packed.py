"""Many small graphs as a few arrays, from which any batch is cut by indexing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..errors import UsageError


@dataclass(frozen=True, eq=False)
class PackedGraphs:
    """The graphs lie end to end. Each has at least one node."""

    x: np.ndarray
    """`[nodes, columns]`. The first columns may hold category codes, and the others hold numbers."""
    edges: np.ndarray
    """`[edges, 2]`: the source and the target, numbered within their graph."""
    node_starts: np.ndarray
    """Where each graph begins in `x`, and after that where the last one ends."""
    edge_starts: np.ndarray
    edge_attr: np.ndarray | None = None
    """`[edges, columns]`, laid out as `x` is."""
    edge_weight: np.ndarray | None = None
    node_codes: Sequence[int] = ()
    """The number of categories in each column of codes. A network gets them one-hot, and a higher code as the last."""
    edge_codes: Sequence[int] = ()
    both_ways: bool = False
    """Each edge also stands for its reverse."""
    smiles: np.ndarray | None = None
    """Of molecules."""
    shared: int = 0
    """So many of the last features of a graph's row are given to each of its nodes."""
    unread: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The input's rows that hold no graph: their `id`, `smiles` and `reason`, and how many graphs come `before`."""

    @classmethod
    def joined(cls, parts: Sequence["PackedGraphs"]) -> "PackedGraphs":
        """Of one layout."""
        if len({part.both_ways for part in parts}) > 1:
            raise UsageError("Graphs that list each edge once and graphs that list both directions cannot be joined.")
        arrays: dict[str, Any] = {
            name: None if any(one is None for one in values) else np.concatenate(values)
            for name in ("x", "edges", "edge_attr", "edge_weight", "smiles")
            for values in [[getattr(part, name) for part in parts]]
        }
        for name in ("node_starts", "edge_starts"):
            arrays[name] = starts_of(np.concatenate([np.diff(getattr(part, name)) for part in parts]))
        return replace(parts[0], **arrays, unread={})

    def __len__(self) -> int:
        return len(self.node_starts) - 1

    @property
    def noun(self) -> str:
        return "graph" if self.smiles is None else "molecule"

    @property
    def sizes(self) -> np.ndarray:
        """The nodes of each graph."""
        return np.diff(self.node_starts)

    @property
    def edge_counts(self) -> np.ndarray:
        """The directed edges of each graph."""
        return np.diff(self.edge_starts) * (1 + self.both_ways)

    @property
    def layout(self) -> dict[str, Any]:
        """What a network gets. A model fits only graphs of the layout that it was trained on."""
        edge_columns = 0 if self.edge_attr is None else self.edge_attr.shape[1]
        return {
            "node_codes": list(self.node_codes),
            "edge_codes": list(self.edge_codes),
            "features": _width(self.x.shape[1], self.node_codes) + self.shared,
            "edge_features": _width(edge_columns, self.edge_codes),
        }

    def union(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, np.ndarray | None, Any]:
        """These graphs as one: its features, `edge_index`, edge weights, edge features, and each node's graph."""
        (nodes, sizes), (edges, counts) = (spans(starts, rows) for starts in (self.node_starts, self.edge_starts))
        edge_index = np.ascontiguousarray(self.edges[edges].T + np.repeat(sizes.cumsum() - sizes, counts))
        if self.both_ways:
            edge_index, edges = np.concatenate([edge_index, edge_index[::-1]], axis=1), np.concatenate([edges, edges])
        weight = None if self.edge_weight is None else self.edge_weight[edges]
        attr = None if self.edge_attr is None else one_hot(self.edge_attr[edges], self.edge_codes)
        return one_hot(self.x[nodes], self.node_codes), edge_index, weight, attr, np.repeat(np.arange(len(rows)), sizes)


def starts_of(sizes: Any) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def spans(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions that belong to these graphs, and how many each has."""
    first = starts[rows]
    sizes = starts[rows + 1] - first
    return np.arange(sizes.sum()) + np.repeat(first - sizes.cumsum() + sizes, sizes), sizes


def one_hot(values: np.ndarray, codes: Sequence[int]) -> np.ndarray:
    """With a feature for each category of the first columns, and the other columns as they are."""
    if not codes:
        return values.astype(np.float32, copy=False)
    counts, width = np.array(codes), _width(values.shape[1], codes)
    out = np.zeros((len(values), width), np.float32)
    places = np.minimum(values[:, : len(codes)], counts - 1).astype(np.int64, copy=False) + (counts.cumsum() - counts)
    out.reshape(-1)[places + width * np.arange(len(values))[:, None]] = 1
    out[:, counts.sum() :] = values[:, len(codes) :]
    return out


def _width(columns: int, codes: Sequence[int]) -> int:
    return int(sum(codes)) + columns - len(codes)
