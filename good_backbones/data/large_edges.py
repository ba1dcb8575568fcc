"""`merge_edges` in bounded memory."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from .. import memory
from ..api.mapped import Blocks, row_blocks, stored
from .edges import Edges, RepeatedEdges, degrees, merge_edges

_MOST_EDGES = 2**24
_MOST_PIECES = 64
_MEMORY_PER_EDGE = 512
"""A piece has one edge for so many bytes of memory. Merging it takes about a sixth of them."""


def merged_pieces(
    edge_index: np.ndarray,
    weight: np.ndarray | None,
    count: int,
    directed: bool,
    repeated: RepeatedEdges | None = None,
    conflict: Callable[[int, int], Exception] = ValueError,
) -> Iterator[Edges]:
    """The result of `merge_edges` in order, for one range of sources at a time."""
    edge_index = np.asarray(edge_index)
    ends = edge_index[: 1 if directed else 2]
    load = np.cumsum(sum(degrees(end, count) for end in ends))
    size = max(min(memory.limit() // _MEMORY_PER_EDGE, _MOST_EDGES), ends.size // _MOST_PIECES, 1)
    for low, high in pairwise([0, *np.flatnonzero(np.diff(load // size)) + 1, count]):
        found = [_positions(end, low, high) for end in ends]
        if weight is None and repeated != "sum":  # only the direction that begins in the range need be sorted
            source, target = (
                np.concatenate([edge_index[end ^ row][at] for row, at in enumerate(found)]) for end in (0, 1)
            )
            yield merge_edges(source, target, None, count, directed=True)
            continue
        at = np.concatenate([found[0], *(one[(ends[0][one] < low) | (ends[0][one] >= high)] for one in found[1:])])

        def named(first: int, second: int, at: np.ndarray = at) -> Exception:
            return conflict(*sorted(at[[first, second]]))

        given = None if weight is None else weight[at]
        edges, weights = merge_edges(edge_index[0][at], edge_index[1][at], given, count, directed, repeated, named)
        own = slice(*np.searchsorted(edges[0], [low, high]))
        yield edges[:, own], None if weights is None else weights[own]


def _positions(nodes: np.ndarray, low: int, high: int) -> np.ndarray:
    found = (at.start + np.flatnonzero((nodes[at] >= low) & (nodes[at] < high)) for at in row_blocks(len(nodes), 16))
    return np.concatenate([np.zeros(0, np.int64), *found])


def as_arrays(pieces: Iterator[Edges]) -> dict[str, Blocks]:
    """`edge_index` and, if there are weights, `edge_weight`."""
    kept = [(stored(Blocks.of(edges), on_disk=True), None if one is None else one.copy()) for edges, one in pieces]
    shape = (2, sum(edges.shape[1] for edges, _ in kept))
    edge_index = Blocks(shape, np.dtype(np.int64), lambda: (edges[row] for row in (0, 1) for edges, _ in kept))
    weights = [weight for _, weight in kept if weight is not None]
    return {"edge_index": edge_index, **({"edge_weight": Blocks.of(*weights)} if weights else {})}
