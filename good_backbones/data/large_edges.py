"""`merge_edges` in bounded memory."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from .. import memory
from ..api.mapped import Blocks, spans, stored
from .edges import Edges, RepeatedEdges, degrees, merge_edges

_MOST_EDGES = 2**24
_MOST_PIECES = 64
_MEMORY_PER_EDGE = 512
"""Merging takes about a sixth of it."""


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
        found = [
            span.start + np.flatnonzero(((ends[:, span] >= low) & (ends[:, span] < high)).any(axis=0))
            for span in spans(ends.shape[1], 16)
        ]
        at = np.concatenate([np.zeros(0, np.int64), *found])
        del found
        source, target = edge_index[0][at], edge_index[1][at]

        def named(first: int, second: int, at: np.ndarray = at) -> Exception:
            return conflict(at[first], at[second])

        edges, weights = merge_edges(
            source, target, None if weight is None else weight[at], count, directed, repeated, named
        )
        own = slice(*np.searchsorted(edges[0], [low, high]))
        yield edges[:, own], None if weights is None else weights[own]
        del edges, source, target


def as_arrays(pieces: Iterator[Edges]) -> dict[str, Blocks]:
    """`edge_index` and, if there are weights, `edge_weight`."""
    kept = [(stored(Blocks.of(edges), on_disk=True), None if one is None else one.copy()) for edges, one in pieces]
    shape = (2, sum(edges.shape[1] for edges, _ in kept))
    edge_index = Blocks(shape, np.dtype(np.int64), lambda: (edges[row] for row in (0, 1) for edges, _ in kept))
    weights = [weight for _, weight in kept if weight is not None]
    return {"edge_index": edge_index, **({"edge_weight": Blocks.of(*weights)} if weights else {})}
