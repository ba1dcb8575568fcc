"""Changes to a graph's edges that several data sets need."""

import numpy as np

from ..api.dataset import NodeData


def distinct_edges(edge_index: np.ndarray, symmetric: bool = False, loops: bool = True) -> np.ndarray:
    """Each edge once, sorted by source and then target. With `symmetric`, in both directions."""
    source, target = np.asarray(edge_index, np.int64)
    if not loops:
        source, target = source[source != target], target[source != target]
    size = int(edge_index.max(initial=0)) + 1
    keys = source * size + target
    keys = np.sort(np.concatenate([keys, target * size + source]) if symmetric else keys)
    return np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], size))


def induced(graph: NodeData, keep: np.ndarray, name: str = "") -> NodeData:
    """The nodes in the mask `keep`, in their order, and the edges among them. A split left without nodes is dropped."""

    def rows(values: np.ndarray | None, kept: np.ndarray = keep) -> np.ndarray | None:
        return None if values is None else values[kept]

    inside = keep[graph.edge_index].all(axis=0)
    return NodeData(
        x=graph.x[keep],
        edge_index=(np.cumsum(keep) - 1)[graph.edge_index[:, inside]],
        y=graph.y[keep],
        edge_weight=rows(graph.edge_weight, inside),
        masks={split: mask[keep] for split, mask in graph.masks.items() if mask[keep].any()},
        env_id=rows(graph.env_id),
        domain_id=rows(graph.domain_id),
        columns={column: values[keep] for column, values in graph.columns.items()},
        node_ids=rows(graph.node_ids),
        name=name,
    )
