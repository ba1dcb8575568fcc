"""The edges of a table of new nodes may also name the nodes of a known graph."""

from collections.abc import Callable
from dataclasses import replace
from threading import Lock

import numpy as np

from ...api.dataset import Dataset, NodeData
from ...errors import UsageError
from ..linking import linked
from .nodes import Nodes, as_whole
from .table import Column, quoted

KnownGraph = Callable[[], NodeData]
"""Loads it. That is only done for an edge that the table cannot explain."""


class NodesBeside(Nodes):
    """A table's nodes, and after them the known ones, once an edge has named one of those."""

    def __init__(self, own: Nodes, load: KnownGraph | None) -> None:
        vars(self).update(vars(own))
        self._own, self._load = own, load
        self._known: NodeData | None = None
        self._loading = Lock()  # the two ends are looked up side by side

    def find(self, column: Column, count: int | None = None) -> np.ndarray:
        found = self._own.find(column).copy()
        if self._load is None or not (rows := np.flatnonzero(found < 0)).size:
            return found
        texts = column.texts.take(rows).to_pylist()
        missing = f"The node {quoted(texts[0])} is not among the {len(self._own):,} of {self.table.path.name}"
        try:
            with self._loading:
                known = self._load()
        except UsageError as error:
            raise UsageError(f"{missing}, and cannot be looked up in the known graph. {error}") from error
        ids = [] if known.node_ids is None else known.node_ids.tolist()
        exact = {name: number for number, name in enumerate(ids, len(self._own))}
        places = {as_whole(name): number for name, number in exact.items()}
        found[rows] = [exact.get(text, places.get(as_whole(text), -1)) for text in texts]
        if (found[rows] >= 0).any():
            for name in (name for name in self._own.ids if as_whole(name) in places):
                raise UsageError(
                    f"{missing}. Add it, or remove its edges. To link new nodes to known ones, give only the new "
                    f"ones: {quoted(name)} is in the known graph."
                )
            self._known, self.ids = known, np.array([*self._own.ids, *ids], object)
        return found

    def joined(self, new: Dataset) -> Dataset:
        """`new` has the table's nodes, and edges in this numbering."""
        if self._known is None:
            return new
        (graph,) = new.graphs
        known_first = (graph.edge_index + self._known.num_nodes) % len(self)
        # Features that come from the edges are made afterwards, for all nodes.
        known = replace(self._known, x=self._known.x[:, : graph.x.shape[1]])
        return linked(known, replace(new, graphs=(replace(graph, edge_index=known_first),)))
