"""Join a few new or changed nodes, and new edges, to a graph that is known already."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from ..api.dataset import Dataset, NodeData, join, no_labels
from ..api.mapped import once
from ..api.packed import spans, starts_of
from ..errors import UsageError
from .checks import check_graph
from .edges import merge_edges
from .large_edges import merged_pieces

log = logging.getLogger(__name__)

T = TypeVar("T")
KNOWN_NODES = "known_nodes"
"""In the `info` of a data set whose last graph is joined: so many nodes come before the given ones."""
PLACES = "places"
"""In that `info` too: the number of each node in the known graph, after which the new ones count on."""


@dataclass(frozen=True, eq=False)
class Known:
    graph: NodeData
    hops: Callable[[int], int | None] = lambda _: None
    """For so many given nodes, how far around them the graph is needed. None is all of it."""
    is_forced: bool = False
    """A table is joined to it even if no edge names a node outside that table."""
    _facts: dict[str, Any] = field(default_factory=dict)

    def cached(self, name: str, compute: Callable[[], T]) -> T:
        """What takes a pass over the graph. Copies of this object share it."""
        if name not in self._facts:
            self._facts[name] = compute()
        return self._facts[name]

    def joined(self, added: NodeData, places: np.ndarray) -> tuple[NodeData, np.ndarray]:
        """With each node's number in the whole. The nodes of `added` come last, and replace any at their `places`.

        Its edges are between such numbers, and replace any that join the same nodes.
        """
        known, hops, total = self.graph, self.hops(added.num_nodes), self.graph.num_nodes + added.num_nodes
        entries: Any = slice(None)
        edges = known.edge_index
        if hops is None:
            others = np.delete(np.arange(known.num_nodes), places[places < known.num_nodes])
        else:
            entries = self._edges_within(hops, places, added.edge_index)
            edges = np.stack([ends[entries] for ends in edges])
            others = _sorted_without(np.concatenate([edges[0], added.edge_index.ravel()]), places)
        if len(again := added.edge_index[:, (added.edge_index < known.num_nodes).all(axis=0)].T):
            is_replaced = np.isin(edges.T @ [total, 1], again @ [total, 1])
            if is_replaced.any() and (known.edge_weight is not None or known.edge_attr is not None):
                log.warning("Some edges are in the known graph already. They replace those, and do not add up.")
            entries = (np.arange(len(is_replaced)) if hops is None else entries)[~is_replaced]
            edges = edges[:, ~is_replaced]
        order, is_whole = np.concatenate([others, places]), len(others) == known.num_nodes
        by_number = order.argsort(kind="stable")

        def renumbered(ends: np.ndarray) -> np.ndarray:
            return ends if is_whole else by_number[order[by_number].searchsorted(ends)]

        weight, attr = (None if one is None else one[entries] for one in (known.edge_weight, known.edge_attr))
        x, y = known.x if is_whole else known.x[others], no_labels(len(others), *added.y.shape[1:])
        old = NodeData(x, renumbered(edges), y, weight, edge_attr=attr)
        whole = join([old, replace(added, edge_index=renumbered(added.edge_index) - len(others))])
        ids = order if known.node_ids is None else np.concatenate([known.node_ids[others], np.asarray(added.node_ids)])
        return replace(whole, node_ids=ids, env_id=None), order

    def linked(self, new: Dataset, places: np.ndarray) -> Dataset:
        graph, order = self.joined(new.graphs[0], places)
        return replace(new, graphs=(graph,), info={**new.info, KNOWN_NODES: len(order) - len(places), PLACES: order})

    def own_rows(self, nodes: np.ndarray) -> NodeData:
        """These known nodes as they are, to be joined."""
        ids = None if self.graph.node_ids is None else self.graph.node_ids[nodes]
        y = no_labels(len(nodes), *self.graph.y.shape[1:])
        weight, attr = (None if one is None else one[:0] for one in (self.graph.edge_weight, self.graph.edge_attr))
        return NodeData(self.graph.x[nodes], np.zeros((2, 0), np.int64), y, weight, node_ids=ids, edge_attr=attr)

    def around(self, nodes: np.ndarray) -> NodeData:
        return self.joined(self.own_rows(nodes), nodes)[0]

    def _edges_within(self, hops: int, nodes: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The positions of all edges into the nodes within `hops`, so that each of those has its true degree."""
        (source, target), count = self.graph.edge_index, self.graph.num_nodes
        starts, by_target = self.cached(
            "by target",
            lambda: (starts_of(np.bincount(target, minlength=count)), np.argsort(target, kind="stable")),
        )

        def into(some: np.ndarray) -> np.ndarray:
            return by_target[spans(starts, some[some < count])[0]]

        seen, frontier, entries = nodes, nodes, [into(nodes)]
        for _ in range(hops):
            frontier = _sorted_without(np.concatenate([source[entries[-1]], new[0, np.isin(new[1], frontier)]]), seen)
            seen = np.concatenate([seen, frontier])
            entries.append(into(frontier))
        return np.sort(np.concatenate(entries))


def _sorted_without(nodes: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """As `np.setdiff1d`, which takes several times as long."""
    nodes = np.sort(nodes)
    return nodes[(np.diff(nodes, prepend=-1) > 0) & ~np.isin(nodes, left_out)]


def grown(linked: Dataset) -> NodeData:
    """The whole graph of a linked data set, with each node back at its number and without labels."""
    (graph,), order = linked.graphs, linked.info[PLACES]
    graph = replace(graph, y=no_labels(graph.num_nodes, *graph.y.shape[1:]), masks={})
    if (np.diff(order) > 0).all():
        return graph
    back = order.argsort()
    return replace(
        graph, x=graph.x[back], edge_index=order[graph.edge_index], node_ids=np.asarray(graph.node_ids)[back]
    )


def graph_to_link_to(training: Dataset) -> NodeData:
    """The target, if there is one."""
    if training.packed is not None:
        raise UsageError(f"The rows of this model are whole {training.noun}s, which nothing can be linked to.")
    if len(training.graphs) > 1 and not training.graphs[-1].is_target:
        raise UsageError("The run knows several graphs, so new nodes cannot be linked to one. Give a whole graph.")
    return training.graphs[-1]


def is_arrays(source: Any) -> bool:
    is_short = isinstance(source, tuple | list) and len(source) in (2, 3, 4)
    return is_short and all(hasattr(one, "shape") and not hasattr(one, "columns") for one in source)


def linked_arrays(
    training: Dataset, arrays: Sequence[Any], link_to: Known | None = None, changed: Sequence[int] = ()
) -> Dataset:
    """From `x`, `edge_index` and perhaps `edge_weight` and `edge_attr`. Edges go both ways if the known ones do.

    The first rows of `x` are new features for the `changed` nodes.
    """
    if training.encoding:
        raise UsageError("The run was trained on tables, so give the new nodes and their edges as two DataFrames.")
    known = (link_to := link_to or Known(graph_to_link_to(training))).graph
    x, edges, *values = (one.numpy(force=True) if hasattr(one, "detach") else one for one in arrays)
    x = sp.csr_matrix(x, dtype=np.float32) if sp.issparse(x) else np.asarray(x, np.float32)
    if x.ndim != 2 or x.shape[1] != training.num_features or not (x.shape[0] or link_to.is_forced):
        raise UsageError(f"The new nodes' x has shape {list(x.shape)}; expected [nodes, {training.num_features}].")
    if len(changed) > x.shape[0] or len({int(at) for at in changed if 0 <= at < known.num_nodes}) < len(changed):
        raise UsageError(f"`changed` must name distinct nodes from 0 to {known.num_nodes - 1}, each with a row of x.")
    count = known.num_nodes + x.shape[0] - len(changed)
    places = np.concatenate([np.array(changed, np.int64), np.arange(known.num_nodes, count)])
    if edges.dtype.kind not in "iu" or edges.shape[:-1] != (2,) or ((edges < 0) | (edges >= count)).any():
        raise UsageError(
            f"The new nodes' edge_index must be [2, edges] whole numbers: 0 to {known.num_nodes - 1} for the known "
            f"nodes, and {known.num_nodes} to {count - 1} for the new ones."
        )
    shapes = {"edge_weight": edges.shape[1:], "edge_attr": (edges.shape[1], known.edge_dim)}
    shapes = {name: shape for name, shape in shapes.items() if getattr(known, name) is not None}
    if [one.shape for one in values] != list(shapes.values()):
        has = f"{'no ' * (known.edge_weight is None)}edge weights"
        has += f" and {known.edge_dim} edge features" * bool(known.edge_dim)
        each = f", a {'row' if known.edge_dim else 'weight'} for each edge" * bool(shapes)
        raise UsageError(f"The known graph has {has}, so give ({', '.join(['x', 'edge_index', *shapes])}){each}.")
    given: dict[str, Any] = {name: np.asarray(one, np.float32) for name, one in zip(shapes, values, strict=True)}
    if (ids := known.node_ids) is not None:
        numbers = places[len(changed) :]
        ids = np.concatenate([ids[places[: len(changed)]], numbers if ids.dtype.kind in "iu" else numbers.astype(str)])
    added = NodeData(x, edges.astype(np.int64), no_labels(x.shape[0], *known.y.shape[1:]), node_ids=ids, **given)
    if link_to.cached("is symmetric", lambda: _is_symmetric(known)):
        added = _both_ways(added, count)
    whole = link_to.linked(Dataset((added,), training.class_names, task=training.task), places)
    check_graph(whole.graphs[0], training.num_features, "The new nodes")
    return whole


def _both_ways(added: NodeData, count: int) -> NodeData:
    if added.edge_attr is None:
        source, target = added.edge_index
        edges, weight = merge_edges(source, target, added.edge_weight, count, False, None, _conflict)
        return replace(added, edge_index=edges, edge_weight=weight)
    reversed_too = np.isin(*(added.edge_index[row] * count + added.edge_index[1 - row] for row in (0, 1)))
    lone = np.flatnonzero(~reversed_too)  # an edge that is given both ways may have other features each way
    rows = np.concatenate([np.arange(len(reversed_too)), lone])
    edges = np.concatenate([added.edge_index, added.edge_index[::-1, lone]], axis=1)
    weight = None if added.edge_weight is None else added.edge_weight[rows]
    return replace(added, edge_index=edges, edge_weight=weight, edge_attr=added.edge_attr[rows])


def _is_symmetric(graph: NodeData) -> bool:
    def distinct(directed: bool) -> int:
        return sum(edges.shape[1] for edges, _ in merged_pieces(graph.edge_index, None, graph.num_nodes, directed))

    return once(graph.edge_index, "symmetric", lambda: distinct(True) == distinct(False))


def _conflict(first: int, second: int) -> UsageError:
    return UsageError(f"The new edges {first} and {second} join the same nodes and have different weights.")
