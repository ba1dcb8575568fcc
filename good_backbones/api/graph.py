"""The graph that a backbone sees."""

from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from typing import Any, TypeVar

import torch
from torch import Tensor

from .. import memory
from ..ops import Features, SparseMatrix, Structure
from ..ops.caching import derived
from ..ops.neighbours import Neighbours
from ..ops.normalising import inverse_power, normalized

T = TypeVar("T")

_USUAL_STATE_BYTES = 256
_EXCERPT_EDGES = 2000


def _once(derive: Callable[["Graph"], SparseMatrix]) -> Callable[["Graph"], SparseMatrix]:
    @wraps(derive)
    def kept(graph: "Graph") -> SparseMatrix:
        return derived(graph._matrices, derive.__name__, graph.edge_weight, lambda: derive(graph))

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
        self._matrices: dict[Hashable, Any] = {}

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

    @property
    def has_loops(self) -> bool:
        return self.cached("has loops", lambda: bool(torch.eq(*self._edge_index).any()))

    @property
    def is_large(self) -> bool:
        """Its features are streamed, or a state for each node and edge would be large beside the memory."""
        return self._features.is_streamed or memory.is_large(_USUAL_STATE_BYTES * (self.num_nodes + self.num_edges))

    @property
    def excerpt(self) -> "Graph":
        """A small part of a large graph, to try a network on. A graph that is not large is its own."""

        def cut() -> Graph:
            edges = self._edge_index[:, :_EXCERPT_EDGES]
            first = torch.arange(min(self.num_nodes, _EXCERPT_EDGES), device=self.device)
            nodes, places = torch.cat([edges.flatten(), first]).unique(return_inverse=True)
            weight = None if self._edge_weight is None else self._edge_weight[:_EXCERPT_EDGES]
            return Graph(self._features.select_rows(nodes), places[: edges.numel()].view_as(edges), weight)

        return self.cached("excerpt", cut) if self.is_large else self

    def cached(self, key: Hashable, derive: Callable[[], T]) -> T:
        """`derive()`, computed once for this graph. It must not depend on parameters."""
        return derived(self._derived, key, self._edge_weight, derive)

    def with_edges(self, edge_index: Tensor, edge_weight: Tensor | None = None, new_loops: bool = True) -> "Graph":
        """Without `new_loops`, the caller vouches that it added no self-loop, which spares a GPU one wait."""
        other = Graph(self._features, edge_index, edge_weight)
        if not new_loops and not self.has_loops:
            other.cached("has loops", lambda: False)
        return other

    def with_features(self, x: Tensor | Features) -> "Graph":
        """It shares the adjacency matrices of this graph."""
        other = Graph(x, self._edge_index, self._edge_weight)
        other._matrices = self._matrices
        return other

    def keep_edges(self, kept: Tensor) -> "Graph":
        """The graph with the edges that a mask or a list of positions picks."""
        weight = self._edge_weight
        kept = kept.nonzero()[:, 0] if kept.dtype == torch.bool else kept
        return self.with_edges(self._edge_index[:, kept], None if weight is None else weight[kept], new_loops=False)

    def subgraph(self, nodes: Tensor) -> "Graph":
        """The graph induced by `nodes`, which become 0, 1, ... in the order given."""
        position = torch.full((self.num_nodes,), -1, device=self.device)
        position[nodes] = torch.arange(len(nodes), device=self.device)
        inner = self.keep_edges((position >= 0)[self._edge_index].all(dim=0))
        return Graph(self._features.select_rows(nodes), position[inner.edge_index], inner.edge_weight)

    def around(
        self,
        nodes: Tensor,
        fanout: Sequence[int],
        seed: int = 0,
        keep_degrees: bool = True,
        most_edges: int | None = None,
    ) -> "Graph | None":
        """The distinct `nodes`, which become 0, 1, ..., with up to `fanout[k]` in-neighbours each at hop k.

        `keep_degrees` weights the edges so that each node has its degree in this graph. None is past `most_edges`.
        """
        incoming = self.cached("neighbours", lambda: Neighbours(self._edge_index, self._edge_weight, self.num_nodes))
        if (found := incoming.around(nodes, fanout, seed, keep_degrees, most_edges)) is None:
            return None
        features = self._features.select_rows(
            found.nodes if self._features.is_streamed else found.nodes.to(self.device)
        )
        weight = None if found.edge_weight is None else found.edge_weight.to(features.stored)
        return Graph(features, found.edge_index.to(self.device), weight)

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
        scale = inverse_power(structure.row_sums(weights), 1)
        return SparseMatrix(structure, weights * scale.index_select(0, structure.row))

    @property
    @_once
    def normalized_adjacency(self) -> SparseMatrix:
        """Â = D^-½ (A + I) D^-½, with in-degrees. A node that has a self-loop keeps its weight and gets no second."""
        stored = self._features.stored
        weights = None if self._edge_weight is None else self._weights()
        return normalized(self._edge_index, weights, stored, self.num_nodes, lambda: self.has_loops)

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
