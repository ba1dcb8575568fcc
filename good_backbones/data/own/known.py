"""The edges of a table of new nodes may also name the nodes of a known graph."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from threading import Lock

import numpy as np

from ...api.dataset import Dataset, NodeData
from ...errors import UsageError, first_few
from ..linking import Known
from .nodes import Nodes, as_whole
from .table import Column, quoted

KnownGraph = Callable[[], NodeData | Known]
"""Loads it. That is only done for an edge that the table cannot explain, or if it `is_forced`."""
_IDS_SHOWN = 3


def numbers_of(known: Known, names: Sequence[str]) -> np.ndarray:
    """Of the nodes with these ids, or -1. 3.0 is node 3 unless there is a node 3.0."""
    if (graph := known.graph).node_ids is None:
        return np.array([int(one) if one.isdecimal() and int(one) < graph.num_nodes else -1 for one in names], np.int64)

    def index() -> dict[str, int]:
        exact = {name: number for number, name in enumerate(map(str, np.asarray(graph.node_ids).tolist()))}
        return {**{as_whole(name): number for name, number in exact.items() if not name.isalnum()}, **exact}

    places = known.cached("numbers", index)
    return np.array([places.get(name, places.get(as_whole(name), -1)) for name in names], np.int64)


def _by_digits(graph: NodeData) -> dict[str, str]:
    """The ids that begin with zeros, by what a reader of numbers makes of them."""
    ids = map(str, () if graph.node_ids is None else np.asarray(graph.node_ids).tolist())
    return {name.lstrip("0") or "0": name for name in ids if name[:1] == "0" and name.isdecimal()}


class NodesBeside(Nodes):
    """A table's nodes, and after them the known ones that its edges name."""

    def __init__(self, own: Nodes, load: KnownGraph | None) -> None:
        vars(self).update(vars(own))
        self._own, self._load = own, load
        self._named: dict[int, int] = {}
        """Their numbers here, by those in the known graph."""
        self._loading = Lock()  # the two ends are looked up side by side

    def find(self, column: Column, count: int | None = None) -> np.ndarray:
        found = self._own.find(column).copy()
        if self._load is None or not (rows := np.flatnonzero(found < 0)).size:
            return found
        texts = column.texts.take(rows).to_pylist()
        with self._loading:
            try:
                known = self._known
            except UsageError as error:
                missing = f"The node {quoted(texts[0])} is not among the {len(self._own):,} of {self.table.path.name}"
                raise UsageError(f"{missing}, and cannot be looked up in the known graph. {error}") from error
            for row, number in zip(rows, numbers_of(known, texts).tolist(), strict=True):
                if number >= 0:
                    found[row] = self._named.setdefault(number, len(self._own) + len(self._named))
            self.ids = np.array([*self._own.ids, *np.asarray(known.graph.node_ids)[list(self._named)]], object)
        return found

    def joined(self, new: Dataset) -> Dataset:
        """`new` has the table's nodes, and edges in this numbering."""
        if not (self._named or getattr(self._load, "is_forced", False)):
            if not len(self._own):
                raise UsageError(f"{self.table.path} has a header and no rows.")
            return new
        (graph,), known = new.graphs, self._known
        places = numbers_of(known, self._own.ids.tolist())
        if len(changed := self._own.ids[places >= 0]) and not known.is_forced:
            self.table.notes.append(
                f"The edges name known nodes, so {self.table.path.name} is joined to the known graph, whose edges all "
                f"stay. {len(changed):,} of its rows ({first_few(list(map(quoted, changed)), _IDS_SHOWN)}) are known "
                "too, and replace those nodes' features. For a whole graph, add the nodes that it lacks."
            )
        padded = known.cached("padded", lambda: _by_digits(known.graph))
        for name in [name for name in self._own.ids[places < 0] if name in padded][:1]:
            self.table.notes.append(
                f"The id {quoted(name)} is taken for a new node. If it is the known {quoted(padded[name])} without "
                "its zeros, read the ids as text."
            )
        places[places < 0] = known.graph.num_nodes + np.arange((places < 0).sum())
        if len(set(places)) < len(places):
            raise UsageError(f"Two ids of {self.table.path} are spellings of one known node. Keep one.")
        edges = np.concatenate([places, np.array(list(self._named), np.int64)])[graph.edge_index]
        if not graph.x.shape[1]:  # features that come from the edges are made afterwards, for all nodes
            known = Known(replace(known.graph, x=known.graph.x[:, :0]))
        return known.linked(replace(new, graphs=(replace(graph, edge_index=edges),)), places)

    @cached_property
    def _known(self) -> Known:
        assert self._load is not None
        return known if isinstance(known := self._load(), Known) else Known(known)
