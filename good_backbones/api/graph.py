"""The graph that a backbone sees."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..ops import Features, SparseMatrix, Structure

T = TypeVar("T")


def _once(derive: Callable[["Graph"], SparseMatrix]) -> Callable[["Graph"], SparseMatrix]:
    @wraps(derive)
    def kept(graph: "Graph") -> SparseMatrix:
        if derive.__name__ not in graph._matrices:
            graph._matrices[derive.__name__] = derive(graph)
        return graph._matrices[derive.__name__]

    return kept


class Graph:
    """Features and edges, without labels. Treat it as immutable: an edit makes a new one.

    What is derived from a graph is cached on it, never in a layer, where it would outlive DropEdge's or EERM's edits.
    In every matrix here, row i holds the edges into node i.
    """

    def __init__(self, x: Tensor | Features, edge_index: Tensor, edge_weight: Tensor | None = None) -> None:
        self._features = x if isinstance(x, Features) else Features(x)
        self._edge_index = edge_index
        self._edge_weight = edge_weight
        self._derived: dict[Hashable, Any] = {}
        self._matrices: dict[str, SparseMatrix] = {}

    @property
    def features(self) -> Features:
        """The input, sparse where that pays."""
        return self._features

    @property
    def x(self) -> Tensor:
        """The input as a dense tensor."""
        return self._features.dense

    @property
    def edge_index(self) -> Tensor:
        """`[2, edges]`: messages go from row 0 to row 1."""
        return self._edge_index

    @property
    def edge_weight(self) -> Tensor | None:
        return self._edge_weight

    @property
    def num_nodes(self) -> int:
        return self._features.shape[0]

    @property
    def num_edges(self) -> int:
        return self._edge_index.shape[1]

    @property
    def device(self) -> torch.device:
        return self._edge_index.device

    def cached(self, key: Hashable, derive: Callable[[], T]) -> T:
        """`derive()`, computed once for this graph. It must not depend on parameters."""
        if key not in self._derived:
            self._derived[key] = derive()
        return self._derived[key]

    def with_edges(self, edge_index: Tensor, edge_weight: Tensor | None = None) -> "Graph":
        return Graph(self._features, edge_index, edge_weight)

    def with_features(self, x: Tensor | Features) -> "Graph":
        """It shares the adjacency matrices of this graph."""
        other = Graph(x, self._edge_index, self._edge_weight)
        other._matrices = self._matrices
        return other

    def keep_edges(self, kept: Tensor) -> "Graph":
        """The graph with the edges that a mask or a list of positions picks."""
        weight = self._edge_weight
        return self.with_edges(self._edge_index[:, kept], None if weight is None else weight[kept])

    def subgraph(self, nodes: Tensor) -> "Graph":
        """The graph induced by `nodes`, which become 0, 1, ... in the order given."""
        position = torch.full((self.num_nodes,), -1, device=self.device)
        position[nodes] = torch.arange(len(nodes), device=self.device)
        inner = self.keep_edges((position[self._edge_index] >= 0).all(dim=0))
        return Graph(self._features.select_rows(nodes), position[inner.edge_index], inner.edge_weight)

    def to(self, device: torch.device) -> "Graph":
        weight = None if self._edge_weight is None else self._edge_weight.to(device)
        return Graph(self._features.to(device), self._edge_index.to(device), weight)

    @property
    @_once
    def adjacency(self) -> SparseMatrix:
        """A: the edges as given, with their weights."""
        source, target = self._edge_index
        return SparseMatrix.from_entries(target, source, self._weights(), (self.num_nodes, self.num_nodes))

    @property
    @_once
    def mean_adjacency(self) -> SparseMatrix:
        """D⁻¹A: the weighted mean over in-neighbours, and 0 for a node that has none."""
        structure, weights = self.adjacency.structure, self.adjacency.values
        return SparseMatrix(structure, weights * _power(structure.row_sums(weights), -1).index_select(0, structure.row))

    @property
    @_once
    def normalized_adjacency(self) -> SparseMatrix:
        """Â = D^-½ (A + I) D^-½, with in-degrees. A node that has a self-loop keeps its weight and gets no second."""
        count = self.num_nodes
        source, target = self._edge_index.int()
        weights = self._weights()
        loop_weights = weights.new_ones(count)
        if (is_loop := source == target).any():
            loop_weights.scatter_reduce_(0, source[is_loop].long(), weights[is_loop], "amax", include_self=False)
            source, target, weights = source[~is_loop], target[~is_loop], weights[~is_loop]
        nodes = torch.arange(count, device=self.device, dtype=torch.int32)
        looped = SparseMatrix.from_entries(
            torch.cat([target, nodes]), torch.cat([source, nodes]), torch.cat([weights, loop_weights]), (count, count)
        )
        structure = looped.structure
        scale = _power(structure.row_sums(looped.values), -0.5)
        return looped.with_values(
            scale.index_select(0, structure.row) * looped.values * scale.index_select(0, structure.col)
        )

    @property
    def neighbourhoods(self) -> Structure:
        """Each node's in-neighbours and itself: what attention ranges over."""
        return self.normalized_adjacency.structure

    @property
    @_once
    def undirected_adjacency(self) -> SparseMatrix:
        """A made symmetric, without weights, self-loops or repeats: the A of the energies' L = D - A."""
        count = self.num_nodes
        source, target = self._edge_index[:, self._edge_index[0] != self._edge_index[1]]
        pairs = torch.cat([source * count + target, target * count + source]).unique()
        ones = self._features.stored.new_ones(len(pairs))
        return SparseMatrix.from_entries(pairs // count, pairs % count, ones, (count, count))

    def _weights(self) -> Tensor:
        stored = self._features.stored
        return stored.new_ones(self.num_edges) if self._edge_weight is None else self._edge_weight.to(stored.dtype)


def _power(degree: Tensor, exponent: float) -> Tensor:
    return degree.pow(exponent).masked_fill(degree == 0, 0)
