"""A set of nodes across graphs, whose features are read in chunks of bounded size."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from ..api.dataset import Dataset, NodeData
from ..api.mapped import blocks, once

Matrix: TypeAlias = np.ndarray | sp.csr_matrix

_VALUES_PER_CHUNK = 2**18


class Extent(NamedTuple):
    """For each feature, its least and greatest value and the number of values that are not 0."""

    low: np.ndarray
    high: np.ndarray
    nonzero: np.ndarray


class Rows:
    def __init__(self, parts: Iterable[tuple[NodeData, np.ndarray]]) -> None:
        """Each part is a graph and indices of its nodes."""
        self.parts = [(graph, nodes) for graph, nodes in parts if len(nodes)]

    @classmethod
    def of_split(cls, dataset: Dataset, split: str) -> "Rows":
        return cls((graph, np.flatnonzero(graph.masks.get(split, False))) for graph in dataset.graphs)

    @classmethod
    def of_graphs(cls, graphs: Iterable[NodeData]) -> "Rows":
        return cls((graph, np.arange(graph.num_nodes)) for graph in graphs)

    def __len__(self) -> int:
        return sum(len(nodes) for _, nodes in self.parts)

    @cached_property
    def y(self) -> np.ndarray:
        return np.concatenate([graph.y[nodes] for graph, nodes in self.parts])

    def take(self, positions: np.ndarray) -> "Rows":
        """The rows at these positions, which must be sorted."""
        starts = np.cumsum([0, *(len(nodes) for _, nodes in self.parts)])
        pieces = np.split(positions, np.searchsorted(positions, starts[1:-1]))
        return Rows((graph, nodes[pieces[at] - starts[at]]) for at, (graph, nodes) in enumerate(self.parts))

    def sample(self, count: int) -> "Rows":
        """At most `count` rows, the same on every call."""
        if len(self) <= count:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), count, replace=False)))

    def chunks(self) -> Iterator[Matrix]:
        for graph, nodes in self.parts:
            x = graph.x if sp.issparse(graph.x) else np.asarray(graph.x)
            step = max(int(_VALUES_PER_CHUNK / values_per_row(graph)), 1)
            for start in range(0, len(nodes), step):
                yield x[nodes[start : start + step]].astype(np.float32, copy=False)

    def features(self, indices: np.ndarray) -> np.ndarray:
        """`[rows, indices]`, dense."""
        return np.concatenate([dense(chunk[:, indices]) for chunk in self.chunks()])

    def count(self, values: np.ndarray) -> np.ndarray:
        """For each feature, the rows that hold its entry of `values`."""
        total = np.zeros(len(values), np.int64)
        for chunk in self.chunks():
            if isinstance(chunk, np.ndarray):
                total += (chunk == values).sum(axis=0)
            else:
                total += np.bincount(chunk.indices[chunk.data == values[chunk.indices]], minlength=len(values))
                total += (chunk.shape[0] - chunk.getnnz(axis=0)) * (values == 0)
        return total

    @cached_property
    def extent(self) -> Extent:
        return self.extent_between(None)

    def extent_between(self, ends: tuple[np.ndarray, np.ndarray] | None) -> Extent:
        """Of the values strictly between the ends. Where there are none, `low` is inf and `high` is -inf."""
        width = self.parts[0][0].x.shape[1]
        low, high = np.full(width, np.inf, np.float32), np.full(width, -np.inf, np.float32)
        nonzero = np.zeros(width, np.int64)
        for chunk in self.chunks():
            if isinstance(chunk, np.ndarray):
                if ends is not None:
                    chunk[(chunk <= ends[0]) | (chunk >= ends[1])] = np.nan
                low, high = np.fmin(low, np.fmin.reduce(chunk)), np.fmax(high, np.fmax.reduce(chunk))
                nonzero += (np.abs(chunk) > 0).sum(axis=0, dtype=np.int32)
                continue
            values, indices, zeros = chunk.data, chunk.indices, chunk.getnnz(axis=0) < chunk.shape[0]
            if ends is not None:
                inside = (values > ends[0][indices]) & (values < ends[1][indices])
                values, indices, zeros = values[inside], indices[inside], zeros & (ends[0] < 0) & (ends[1] > 0)
            np.minimum.at(low, indices, values)
            np.maximum.at(high, indices, values)
            low[zeros & (low > 0)], high[zeros & (high < 0)] = 0, 0
            nonzero += np.bincount(indices[values != 0], minlength=width)
        return Extent(low, high, nonzero)


def values_per_row(graph: NodeData) -> float:
    """The mean number of stored values, and at least 1."""
    return max(graph.x.size / graph.num_nodes, 1)


def value_range(array: np.ndarray) -> tuple[float, float]:
    """The least and the greatest of 0 and the values, or NaN if there is one."""

    def read() -> tuple[float, float]:
        ends = np.array([(0, 0), *((block.min(initial=0), block.max(initial=0)) for block in blocks(array))])
        return ends.min().item(), ends.max().item()

    return once(array, "range", read)


def dense(x: Matrix) -> np.ndarray:
    return x if isinstance(x, np.ndarray) else x.toarray()
