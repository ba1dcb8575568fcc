"""Join a few new nodes to a graph that is known already."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..api.dataset import Dataset, NodeData, join, no_labels
from ..api.mapped import once
from ..errors import UsageError
from .checks import check_graph
from .edges import merge_edges
from .large_edges import merged_pieces

KNOWN_NODES = "known_nodes"
"""In the `info` of a joined graph: so many nodes come before the new ones."""


def graph_to_link_to(training: Dataset) -> NodeData:
    """The target, if there is one."""
    if len(training.graphs) > 1 and not training.graphs[-1].is_target:
        raise UsageError("The run knows several graphs, so new nodes cannot be linked to one. Give a whole graph.")
    return training.graphs[-1]


def linked(known: NodeData, new: Dataset) -> Dataset:
    """The edges of `new` count the known nodes first, and then its own."""
    (added,), count = new.graphs, known.num_nodes
    y = no_labels(count, *added.y.shape[1:])
    old = NodeData(known.x, known.edge_index, y, known.edge_weight, node_ids=known.node_ids, edge_attr=known.edge_attr)
    whole = replace(join([old, replace(added, edge_index=added.edge_index - count)]), env_id=None)
    if len(inner := added.edge_index[:, (added.edge_index < count).all(axis=0)].T):
        pair = " and ".join(map(str, inner[0] if known.node_ids is None else known.node_ids[inner[0]]))
        raise UsageError(f"An edge joins {pair}, which are both known. With new nodes, give only the edges of those.")
    return replace(new, graphs=(whole,), info={**new.info, KNOWN_NODES: count})


def is_arrays(source: Any) -> bool:
    is_short = isinstance(source, tuple | list) and len(source) in (2, 3, 4)
    return is_short and all(hasattr(one, "shape") and not hasattr(one, "columns") for one in source)


def linked_arrays(training: Dataset, arrays: Sequence[Any]) -> Dataset:
    """From `x`, `edge_index` and perhaps `edge_weight` and `edge_attr`. Edges go both ways if the known ones do."""
    if training.encoding:
        raise UsageError("The run was trained on tables, so give the new nodes and their edges as two DataFrames.")
    known = graph_to_link_to(training)
    x, edges, *values = (one.numpy(force=True) if hasattr(one, "detach") else one for one in arrays)
    x = sp.csr_matrix(x, dtype=np.float32) if sp.issparse(x) else np.asarray(x, np.float32)
    if x.ndim != 2 or x.shape[1] != training.num_features or not x.shape[0]:
        raise UsageError(f"The new nodes' x has shape {list(x.shape)}; expected [nodes, {training.num_features}].")
    count = known.num_nodes + x.shape[0]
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
    ids = None if known.node_ids is None else np.arange(known.num_nodes, count).astype(str)
    added = NodeData(x, edges.astype(np.int64), no_labels(x.shape[0], *known.y.shape[1:]), node_ids=ids, **given)
    if _is_symmetric(known):
        added = _both_ways(added, count)
    whole = linked(known, Dataset((added,), training.class_names, task=training.task))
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
