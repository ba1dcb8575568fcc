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


class Neighbourhood(NamedTuple):
    nodes: Tensor
    """The seeds in their order, and then hop after hop."""
    edge_index: Tensor
    """Between positions in `nodes`."""
    edge_weight: Tensor | None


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
        The seeds must be distinct. The result is None past `most_edges`.
        """
        kernels, position = host_kernels(), self._position
        levels, hops = [array(seeds.cpu()).astype(np.int64)], []
        if len(levels[0]) and not 0 <= levels[0].min() <= levels[0].max() < len(position):
            raise IndexError(f"a seed lies outside the {len(position)} nodes")
        position[levels[0]], found, edges = np.arange(len(seeds)), len(seeds), 0
        try:
            for hop, most in enumerate(fanout):
                counts = self._rowptr[levels[-1] + 1] - self._rowptr[levels[-1]]
                counts = counts if most == ALL else np.minimum(counts, most)
                edges += (size := int(counts.sum()))
                if most_edges is not None and edges > most_edges:
                    return None
                entries = np.empty(size, np.int64)
                kernels.draw_entries(self._rowptr, levels[-1], counts, (seed * len(fanout) + hop) % 2**63, entries)
                source, new = self._col[entries].astype(np.int64), np.empty(size, np.int64)
                levels.append(new[: kernels.renumber(source, position, found, new)])
                found += len(levels[-1])
                hops.append((source, counts, entries))
        finally:
            position[nodes := np.concatenate(levels)] = -1
        source, counts, entries = map(np.concatenate, zip(*hops, strict=True)) if hops else np.zeros((3, 0), np.int64)
        target = np.repeat(np.arange(len(counts)), counts)
        weight = None if self._weights is None else self._weights[entries]
        if keep_degrees:
            drawn = counts if weight is None else np.bincount(target, weight, len(counts))
            scale = np.divide(self._degree[nodes[: len(counts)]], drawn, np.ones(len(counts)), where=drawn != 0)
            weight = np.repeat(scale.astype(np.float32), counts) * (1 if weight is None else weight)
            last = len(counts) + np.flatnonzero(self._degree[levels[-1]])
            source, target = np.concatenate([source, last]), np.concatenate([target, last])
            weight = np.concatenate([weight, self._looped_degree[nodes[last]]])
        edge_index = torch.from_numpy(np.stack([source, target]))
        return Neighbourhood(torch.from_numpy(nodes), edge_index, None if weight is None else torch.from_numpy(weight))
