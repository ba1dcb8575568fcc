"""Sums and samples over a graph's edges, which are read a block at a time."""

from collections.abc import Callable

import numpy as np

from ...api.dataset import NodeData
from ...api.mapped import edge_blocks

OfEdges = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Gives a value for each edge, from the sources and the targets."""


def sums_into(data: NodeData, value: OfEdges) -> np.ndarray:
    """For each node, the sum of `value(source, target)` over the edges into it."""
    sums = np.zeros(data.num_nodes)
    for source, target in edge_blocks(data.edge_index):
        np.add.at(sums, target, np.asarray(value(source, target), np.float64))
    return sums


def counts_into(data: NodeData, where: OfEdges | None = None) -> np.ndarray:
    """For each node, the edges into it: all, or those `where(source, target)` holds."""
    counts = np.zeros(data.num_nodes, np.int32)
    for source, target in edge_blocks(data.edge_index):
        np.add.at(counts, target.compress(where(source, target)) if where else target, np.int32(1))
    return counts


def sample_edges_into(data: NodeData, nodes: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """`[2, edges]` in random order, without self-loops."""
    is_member = np.zeros(data.num_nodes, bool)
    is_member[nodes] = True

    def eligible(edges: np.ndarray) -> np.ndarray:
        return is_member[edges[1]] & (edges[0] != edges[1])

    starts = np.cumsum([0, *(np.count_nonzero(eligible(edges)) for edges in edge_blocks(data.edge_index))])
    chosen = rng.choice(starts[-1], min(starts[-1], most), replace=False)
    sample = np.empty((2, len(chosen)), np.int64)
    for edges, start, end in zip(edge_blocks(data.edge_index), starts, starts[1:], strict=False):
        here = (start <= chosen) & (chosen < end)
        sample[:, here] = edges[:, np.flatnonzero(eligible(edges))[chosen[here] - start]]
    return sample
