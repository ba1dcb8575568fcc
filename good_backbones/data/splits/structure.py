"""The structural scores of Bazhenov et al. (2023). They ignore the edges' direction and weight, and self-loops."""

import logging
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from ... import memory
from ...api.dataset import NodeData
from ...errors import UsageError
from ..edges import distinct_edges
from ..large_edges import merged_pieces

log = logging.getLogger(__name__)

RESTART = 0.15
_MAX_STEPS = 1000
_KEPT_BITS = 32
_PRODUCTS_PER_CHUNK = 2**23
_BYTES_PER_EDGE = {"popularity": 16, "locality": 16, "density": 56}
_MANY_EDGES = 10**7


def popularity(graph: NodeData) -> np.ndarray:
    """PageRank."""
    return _pagerank(_adjacency(graph, "popularity"), np.ones(graph.num_nodes))


def locality(graph: NodeData) -> np.ndarray:
    """PageRank that always restarts at the node of highest PageRank."""
    adjacency, restart = _adjacency(graph, "locality"), np.zeros(graph.num_nodes)
    restart[_pagerank(adjacency, np.ones(graph.num_nodes)).argmax()] = 1
    return _pagerank(adjacency, restart)


def density(graph: NodeData) -> np.ndarray:
    """The local clustering coefficient, and 0 below degree 2."""
    adjacency = _adjacency(graph, "density")
    degree = np.diff(adjacency.indptr).astype(np.int64)
    return _triangles(adjacency) / np.maximum(degree * (degree - 1) // 2, 1)


STRUCTURAL_DOMAINS: dict[str, Callable[[NodeData], np.ndarray]] = {
    score.__name__: score for score in (popularity, locality, density)
}


def _adjacency(graph: NodeData, domain: str) -> sp.csr_matrix:
    count, edges = graph.num_nodes, graph.edge_index.shape[1]
    if (needed := _BYTES_PER_EDGE[domain] * edges) > memory.limit() / 2:
        raise UsageError(
            f"The domain '{domain}' needs the {edges:,} edges in memory, about {needed / 1e9:.2g} GB, which is over "
            f"half of the {memory.limit() / 1e9:.2g} GB at hand. Use the domain 'degree', or give the values as a "
            "node column."
        )
    if edges > _MANY_EDGES:
        log.info("Computing the %s of %s nodes. `goodb data export` keeps the split.", domain, f"{count:,}")
    degree, targets = np.zeros(count, np.int64), []
    for (source, target), _ in merged_pieces(graph.edge_index, None, count, directed=False):
        degree += np.bincount(source[source != target], minlength=count)
        targets.append(target[source != target].astype(np.int32 if count < 2**31 else np.int64))
    indices = np.concatenate(targets)
    del targets
    return sp.csr_matrix((np.ones(len(indices)), indices, np.append(0, degree.cumsum())), shape=(count, count))


def _pagerank(adjacency: sp.csr_matrix, restart: np.ndarray) -> np.ndarray:
    """The sum over walks of every length. Normalising it at the end sends dangling mass to `restart`."""
    onward = (1 - RESTART) / np.maximum(np.diff(adjacency.indptr), 1)
    score, walk = restart.copy(), restart
    for _ in range(_MAX_STEPS):
        walk = adjacency @ (walk * onward)
        score += walk
        if (walk <= 1e-14 * score).all():  # relative, since far nodes are ranked by tiny scores
            break
    # Rounded, so that nodes in equivalent positions tie whatever the order of the sums.
    fraction, exponent = np.frexp(score / score.sum())
    return np.ldexp(np.round(fraction * 2**_KEPT_BITS), exponent - _KEPT_BITS)


def _triangles(adjacency: sp.csr_matrix) -> np.ndarray:
    """The triangles at each node. Edges point to the end of higher degree, so a hub's neighbours are never paired."""
    order = np.argsort(np.diff(adjacency.indptr), kind="stable")
    upward = sp.triu(adjacency[order][:, order], format="csr")
    counts = np.zeros(len(order))
    # A triangle a < b < c is found at its edge (a, c) by the first product, and at (b, c) by the second.
    for left, counts_top in ((upward, True), (upward.T.tocsr(), False)):
        chunk = np.cumsum(left @ np.diff(upward.indptr)) // _PRODUCTS_PER_CHUNK
        for start, end in pairwise([0, *np.flatnonzero(np.diff(chunk)) + 1, len(order)]):
            closed = (left[start:end] @ upward).multiply(upward[start:end])
            counts[start:end] += np.asarray(closed.sum(axis=1)).ravel()
            if counts_top:
                counts += np.asarray(closed.sum(axis=0)).ravel()
    return counts[np.argsort(order)]


PROFILE_NOTE = (
    "The nodes have no features, so they get five from the structure of the whole graph: the logarithm of the degree, "
    "and its least, greatest, mean and spread among the neighbours."
)


def degree_profile(edge_index: np.ndarray, count: int) -> np.ndarray:
    """The local degree profile of Cai and Wang (2018) on logarithms, which need no further scaling."""
    node, neighbour = distinct_edges(edge_index, symmetric=True, loops=False)
    degree = np.bincount(node, minlength=count)
    profile, linked = np.zeros((count, 5)), degree > 0
    profile[:, 0] = np.log1p(degree)
    values, starts = profile[neighbour, 0], (np.cumsum(degree) - degree)[linked]
    least, most, total = (reduce.reduceat(values, starts) for reduce in (np.minimum, np.maximum, np.add))
    mean = total / degree[linked]
    variance = np.add.reduceat((values - np.repeat(mean, degree[linked])) ** 2, starts) / degree[linked]
    profile[linked, 1:] = np.column_stack([least, most, mean, np.sqrt(variance).round(9)])
    return profile.astype(np.float32)
