"""The neighbourhoods of some nodes, whole or sampled. They are found on the host, by compiled kernels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .backend import array, host_kernels
from .structure import check_entries

ALL = -1
"""As a fan-out: every neighbour."""
_NONE = np.zeros(0, np.int64)


class Neighbourhood(NamedTuple):
    nodes: Tensor
    """The seeds in their order, and then hop after hop."""
    edge_index: Tensor
    """Between positions in `nodes`."""
    edge_weight: Tensor | None
    entries: Tensor
    """The places of the drawn edges among all, stably sorted by target. Self-loops that stand in come after them."""


class Neighbours:
    """Each node's incoming edges. One sample costs time in proportion to its own size, and not to the graph's."""

    def __init__(self, edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int) -> None:
        source, target = array(edge_index.cpu())
        check_entries(source, target, (num_nodes, num_nodes))
        kernels, weights = host_kernels(), None if edge_weight is None else array(edge_weight.cpu().float())
        self._rowptr, self._col = np.zeros(num_nodes + 1, np.int32), np.empty(len(source), np.int32)
        self._weights = None if weights is None else np.empty_like(weights)
        kernels.count_rows(source, target, False, self._rowptr)
        kernels.fill_rows(source, target, weights, False, self._rowptr, self._col, self._weights)
        self._degree, self._looped_degree = np.empty((2, num_nodes), np.float32)
        kernels.degrees(self._rowptr, self._col, self._weights, self._degree, self._looped_degree)
        self._position = np.full(num_nodes, -1, np.int32)

    def around(
        self,
        seeds: Tensor,
        fanout: Sequence[int],
        seed: int = 0,
        keep_degrees: bool = True,
        most_edges: int | None = None,
    ) -> Neighbourhood | None:
        """Hop k draws up to `fanout[k]` edges, without replacement, into each node that the hop before found first.

        With `keep_degrees`, each node has the weighted degree that it has in the whole graph: the drawn edges stand
        for all of a node's, and a node of the last hop stands in for its own neighbours through a weighted self-loop.
        Weighted edges are then drawn in proportion to their weights, and a node's self-loop beside the fan-out.
        The seeds must be distinct. The result is None past `most_edges`.
        """
        kernels, position = host_kernels(), self._position
        levels, hops = [array(seeds.cpu()).astype(np.int64)], [(_NONE, _NONE, _NONE, _NONE.astype(np.float32))]
        if len(levels[0]) and not 0 <= levels[0].min() <= levels[0].max() < len(position):
            raise IndexError(f"a seed lies outside the {len(position)} nodes")
        position[levels[0]], found, edges = np.arange(len(seeds)), len(seeds), 0
        try:
            for hop, most in enumerate(fanout):
                counts = self._counts(levels[-1], most, keep_degrees)
                edges += (size := int(counts.sum()))
                if most_edges is not None and edges > most_edges:
                    return None
                entries, weight = self._draw(levels[-1], counts, (seed * len(fanout) + hop) % 2**63, keep_degrees)
                source, new = self._col[entries].astype(np.int64), np.empty(size, np.int64)
                levels.append(new[: kernels.renumber(source, position, found, new)])
                found += len(levels[-1])
                hops.append((source, counts, entries, weight))
        finally:
            position[nodes := np.concatenate(levels)] = -1
        source, counts, entries, weight = map(np.concatenate, zip(*hops, strict=True))
        target = np.repeat(np.arange(len(counts)), counts)
        if keep_degrees:
            last = len(counts) + np.flatnonzero(self._degree[levels[-1]])
            source, target = np.concatenate([source, last]), np.concatenate([target, last])
            weight = np.concatenate([weight, self._looped_degree[nodes[last]]])
        found_nodes, edge_index, drawn = map(torch.from_numpy, (nodes, np.stack([source, target]), entries))
        is_weighted = keep_degrees or self._weights is not None
        return Neighbourhood(found_nodes, edge_index, torch.from_numpy(weight) if is_weighted else None, drawn)

    def _counts(self, rows: np.ndarray, most: int, keep_degrees: bool) -> np.ndarray:
        counts = self._rowptr[rows + 1] - self._rowptr[rows]
        if most == ALL:
            return counts
        if keep_degrees and self._weights is not None:  # Â would give a node that lost its self-loop a new one
            return np.minimum(counts, (self._looped_degree[rows] == self._degree[rows]) + np.int64(most))
        return np.minimum(counts, most)

    def _draw(
        self, rows: np.ndarray, counts: np.ndarray, seed: int, keep_degrees: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The drawn entries, and their weights."""
        entries, weight = np.empty(counts.sum(), np.int64), np.empty(counts.sum(), np.float32)
        if keep_degrees and self._weights is not None:
            host_kernels().draw_by_weight(self._rowptr, self._col, self._weights, rows, counts, seed, entries, weight)
            return entries, weight
        host_kernels().draw_entries(self._rowptr, rows, counts, seed, entries)
        if self._weights is not None:
            return entries, self._weights[entries]
        return entries, np.repeat((self._degree[rows] / np.maximum(counts, 1)).astype(np.float32), counts)
