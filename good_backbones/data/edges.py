"""Changes to a graph's edges that several data sets need."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from ..api.dataset import NodeData
from ..api.mapped import Blocks, blocks, edge_blocks, is_mapped, row_blocks, stored

Edges = tuple[np.ndarray, np.ndarray | None]
"""`edge_index` and the weights."""
RepeatedEdges = Literal["sum", "mean", "max"]


def distinct_edges(edge_index: np.ndarray, symmetric: bool = False, loops: bool = True) -> np.ndarray:
    """Each edge once, sorted by source and then target. With `symmetric`, in both directions."""
    source, target = np.asarray(edge_index, np.int64)
    if not loops:
        source, target = source[source != target], target[source != target]
    return merge_edges(source, target, None, int(edge_index.max(initial=0)) + 1, directed=not symmetric)[0]


def merge_edges(
    source: np.ndarray,
    target: np.ndarray,
    weight: np.ndarray | None,
    count: int,
    directed: bool,
    repeated: RepeatedEdges | None = None,
    conflict: Callable[[int, int], Exception] = ValueError,
) -> Edges:
    """`distinct_edges` with weights. `conflict` makes the error for two positions that disagree about a weight."""
    bits = int(count).bit_length()

    def keys_of(first: np.ndarray, second: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        keys = np.left_shift(first, bits, out=out, dtype=np.int64)
        keys |= second
        return keys

    if weight is None and repeated != "sum":
        keys: np.ndarray = np.empty((1 if directed else 2, len(source)), np.int64)
        for row, ends in zip(keys, ((source, target), (target, source)), strict=False):
            keys_of(*ends, out=row)
        keys = keys.ravel()
        keys.sort()
        keys = keys[_begins(keys)]
    else:
        keys = keys_of(source, target) if directed else keys_of(np.minimum(source, target), np.maximum(source, target))
        keys, weight = _merged(keys, np.ones(len(keys)) if weight is None else weight, repeated, conflict)
        if not directed:
            mirrored = keys_of(keys & (2**bits - 1), keys >> bits)
            between = mirrored != keys
            keys = np.concatenate([keys, mirrored[between]])
            del mirrored
            order = np.argsort(keys)
            keys, weight = keys[order], np.concatenate([weight, weight[between]])[order]
    edge_index = np.empty((2, len(keys)), np.int64)
    np.right_shift(keys, bits, out=edge_index[0])
    np.bitwise_and(keys, 2**bits - 1, out=edge_index[1])
    return edge_index, weight


def with_merged_features(
    graph: NodeData,
    directed: bool,
    repeated: RepeatedEdges | None,
    conflict: Callable[[int, int], Exception],
    notes: list[str],
) -> NodeData:
    """`merge_edges` for edges with features. Those that differ in them stay apart, unless `repeated` has a rule."""
    assert graph.edge_attr is not None
    given, attr, weight = graph.edge_index.astype(np.int64), graph.edge_attr + np.float32(0), graph.edge_weight
    ends = given if directed else np.sort(given, axis=0)
    pair = np.unique(ends[0] << 32 | ends[1], return_inverse=True)[1]
    kind = np.unique(np.ascontiguousarray(attr).view(f"V{attr.itemsize * graph.edge_dim}")[:, 0], return_inverse=True)[
        1
    ]
    alike = np.unique(pair << 32 | kind, return_inverse=True)[1]
    order, group = np.argsort(alike), pair if repeated else alike
    starts = np.flatnonzero(_begins(group[order]))
    if weight is not None or repeated == "sum":
        weight = _merged(group, np.ones(len(group)) if weight is None else weight, repeated, conflict)[1]
    if repeated in ("sum", "mean"):
        attr = np.add.reduceat(attr[order], starts, dtype=np.float64) / np.diff(starts, append=len(order))[:, None]
    else:
        attr = np.maximum.reduceat(attr[order], starts)

    if differing := int(alike.max(initial=0) - pair.max(initial=0)):
        fate = f"Each pair gets the {'largest' if repeated == 'max' else 'mean'} of its features, as encoded."
        if repeated is None:
            fate = "They stay separate edges. dataset.repeated_edges merges them"
            fate += "." if directed else ", and dataset.directed=true tells the two directions apart."
        notes.append(f"{differing:,} edges join the same nodes as another, with other features. {fate}")
    if repeated is None and (copies := len(alike) - len(np.unique(2 * alike + (given[0] > given[1])))):
        notes.append(f"{copies:,} edges repeat another in all its features, and count once.")

    ends, rows = ends[:, order[starts]], np.arange(len(starts))
    if not directed:
        between = np.flatnonzero(ends[0] != ends[1])
        ends, rows = np.concatenate([ends, ends[::-1, between]], axis=1), np.concatenate([rows, between])
        order = np.lexsort(ends[::-1])
        ends, rows = ends[:, order], rows[order]
    weight = None if weight is None else weight[rows]
    return replace(graph, edge_index=np.ascontiguousarray(ends), edge_weight=weight, edge_attr=attr[rows].astype("f4"))


def _begins(ordered: np.ndarray) -> np.ndarray:
    begins = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=begins[1:])
    return begins


def _merged(
    keys: np.ndarray, weight: np.ndarray, repeated: RepeatedEdges | None, conflict: Callable[[int, int], Exception]
) -> tuple[np.ndarray, np.ndarray]:
    # Sums are taken in the order of the weights, since rounding would otherwise depend on the order of the rows.
    order = np.lexsort((weight, keys)) if repeated in ("sum", "mean") else np.argsort(keys)
    keys, weight = keys[order], weight[order]
    begins = _begins(keys)
    starts = np.flatnonzero(begins)
    if repeated is None and (differing := np.flatnonzero(~begins[1:] & (np.diff(weight) != 0))).size:
        raise conflict(*sorted(order[differing[0] :][:2]))
    merged = (np.add if repeated in ("sum", "mean") else np.maximum).reduceat(weight, starts)
    if repeated == "mean":
        merged = merged / np.diff(starts, append=len(keys))
    return keys[starts], merged.astype(np.float32)


def degrees(ends: np.ndarray, count: int) -> np.ndarray:
    """How often each node occurs in `ends`. In blocks, since np.bincount copies what it cannot write to."""
    return sum((np.bincount(block, minlength=count) for block in blocks(ends)), np.zeros(count, np.int64))


def edges_among(edge_index: np.ndarray, keep: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges whose ends are both in the mask `keep`, with each node under its new number, and their own mask."""
    inside = np.concatenate([keep[:0], *(keep[block].all(axis=0) for block in edge_blocks(edge_index))])
    edges = Blocks(
        (2, int(inside.sum())),
        np.dtype(np.int64),
        lambda: (numbers[ends[at][inside[at]]] for ends in edge_index for at in row_blocks(len(inside))),
    )
    return stored(edges, on_disk=None if is_mapped(edge_index) else False), inside


def induced(graph: NodeData, keep: np.ndarray, name: str = "") -> NodeData:
    """The nodes in the mask `keep`, in their order, and the edges among them. What is left empty is dropped."""

    def rows(values: np.ndarray | None, kept: np.ndarray = keep) -> np.ndarray | None:
        return None if values is None else values[kept]

    def unless_blank(values: np.ndarray | None, blank: object) -> np.ndarray | None:
        return None if values is None or (values == blank).all() else values

    x, nodes = graph.x, np.flatnonzero(keep)
    features = Blocks(
        (len(nodes), x.shape[1]), x.dtype, lambda: (x[nodes[at]] for at in row_blocks(len(nodes), x.shape[1]))
    )
    edge_index, inside = edges_among(graph.edge_index, keep, np.cumsum(keep) - 1)
    return NodeData(
        x=stored(features) if is_mapped(x) else x[keep],
        edge_index=edge_index,
        y=graph.y[keep],
        edge_weight=rows(graph.edge_weight, inside),
        edge_attr=rows(graph.edge_attr, inside),
        masks={split: mask[keep] for split, mask in graph.masks.items() if mask[keep].any()},
        env_id=rows(graph.env_id),
        domain_id=rows(graph.domain_id),
        columns={column: values[keep] for column, values in graph.columns.items()},
        node_ids=rows(graph.node_ids),
        name=name,
        is_target=graph.is_target,
        arrival=unless_blank(rows(graph.arrival), 0),
        group=unless_blank(rows(graph.group), ""),
    )
