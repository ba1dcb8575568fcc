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
    old = NodeData(known.x, known.edge_index, y, known.edge_weight, node_ids=known.node_ids)
    whole = replace(join([old, replace(added, edge_index=added.edge_index - count)]), env_id=None)
    if len(inner := added.edge_index[:, (added.edge_index < count).all(axis=0)].T):
        pair = " and ".join(map(str, inner[0] if known.node_ids is None else known.node_ids[inner[0]]))
        raise UsageError(f"An edge joins {pair}, which are both known. With new nodes, give only the edges of those.")
    return replace(new, graphs=(whole,), info={**new.info, KNOWN_NODES: count})


def is_arrays(source: Any) -> bool:
    is_short = isinstance(source, tuple | list) and len(source) in (2, 3)
    return is_short and all(hasattr(one, "shape") and not hasattr(one, "columns") for one in source)


def linked_arrays(training: Dataset, arrays: Sequence[Any]) -> Dataset:
    """From `x`, `edge_index` and perhaps `edge_weight`. The edges go both ways if the known ones do."""
    if training.encoding:
        raise UsageError("The run was trained on tables, so give the new nodes and their edges as two DataFrames.")
    known = graph_to_link_to(training)
    x, edges, *weights = (one.numpy(force=True) if hasattr(one, "detach") else one for one in arrays)
    x = sp.csr_matrix(x, dtype=np.float32) if sp.issparse(x) else np.asarray(x, np.float32)
    if x.ndim != 2 or x.shape[1] != training.num_features or not x.shape[0]:
        raise UsageError(f"The new nodes' x has shape {list(x.shape)}; expected [nodes, {training.num_features}].")
    count = known.num_nodes + x.shape[0]
    if edges.dtype.kind not in "iu" or edges.shape[:-1] != (2,) or ((edges < 0) | (edges >= count)).any():
        raise UsageError(
            f"The new nodes' edge_index must be [2, edges] whole numbers: 0 to {known.num_nodes - 1} for the known "
            f"nodes, and {known.num_nodes} to {count - 1} for the new ones."
        )
    if [one.shape for one in weights] != [edges.shape[1:]] * (known.edge_weight is not None):
        form = (
            "(x, edge_index)" if known.edge_weight is None else "(x, edge_index, edge_weight), a weight for each edge"
        )
        raise UsageError(f"The known graph has {'no ' * (known.edge_weight is None)}edge weights, so give {form}.")
    edges, weight = edges.astype(np.int64), weights[0].astype(np.float32) if weights else None
    if _is_symmetric(known):
        edges, weight = merge_edges(edges[0], edges[1], weight, count, False, None, _conflict)
    ids = None if known.node_ids is None else np.arange(known.num_nodes, count).astype(str)
    added = NodeData(x, edges, no_labels(x.shape[0], *known.y.shape[1:]), weight, node_ids=ids)
    whole = linked(known, Dataset((added,), training.class_names, task=training.task))
    check_graph(whole.graphs[0], training.num_features, "The new nodes")
    return whole


def _is_symmetric(graph: NodeData) -> bool:
    def distinct(directed: bool) -> int:
        return sum(edges.shape[1] for edges, _ in merged_pieces(graph.edge_index, None, graph.num_nodes, directed))

    return once(graph.edge_index, "symmetric", lambda: distinct(True) == distinct(False))


def _conflict(first: int, second: int) -> UsageError:
    return UsageError(f"The new edges {first} and {second} join the same nodes and have different weights.")
