"""Logits of a plain module on a graph too large for one pass: from the neighbourhoods of some nodes at a time."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .. import memory
from ..api.graph import Graph
from ..ops import ALL_NEIGHBOURS

log = logging.getLogger(__name__)

_COPIES = 3
"""Of each edge's message, that PyG's layers hold at once."""
_WHOLE_SHARE, _PIECE_SHARE = 1 / 2, 1 / 8
"""Of the memory."""
_MOST_WORK = 50
"""Exact neighbourhoods overlap. Past this many times the graph's size in all, they are sampled."""
_FANOUT = (15, 10, 5)
_MOST_SEEDS, _TRIED_SEEDS = 65536, 16

Network = Callable[[Graph], Tensor]


class Reach(NamedTuple):
    fanout: tuple[int, ...]
    keep_degrees: bool


class KHop:
    """For a network that propagates `hops` times, with states of up to `width`."""

    def __init__(self, name: str, hops: int, width: int, takes_weights: bool) -> None:
        self.name, self.hops, self.width, self.takes_weights = name, hops, width, takes_weights
        self.notes: list[str] = []

    def logits(self, network: Network, graph: Graph) -> Tensor:
        per_edge, per_node = (4 * (_COPIES * self.width + own) for own in (graph.edge_dim, graph.features.shape[1]))
        if graph.num_edges * per_edge + graph.num_nodes * per_node <= _WHOLE_SHARE * memory.limit():
            return network(graph)
        room = int(_PIECE_SHARE * memory.limit() / (per_edge + per_node))  # each edge may bring a node
        reach = self._exact_reach(network, graph)
        if reach is None or not _is_affordable(graph, reach, room):
            cause = "depends on more than a few hops" if reach is None else "reaches too many nodes"
            reach = Reach(_FANOUT[: max(self.hops, 1)], self.takes_weights)
            self._note(
                f"This graph is too large for one pass, and {self.name} {cause}. So its outputs come from sampled "
                f"neighbourhoods (fan-out {','.join(map(str, reach.fanout))}) and are approximate. The built-in "
                "backbones are exact at this size."
            )
        return _by_neighbourhoods(network, graph, reach, room)

    def _exact_reach(self, network: Network, graph: Graph) -> Reach | None:
        """Tried on a ring. A layer that divides by its neighbours' degrees needs those, or one hop more."""
        ring = ring_of(graph, self.hops)
        whole = network(ring)
        tried = torch.linspace(0, ring.num_nodes - 1, _TRIED_SEEDS, device=ring.device).long().split(1)
        for hops, keep_degrees in ((self.hops, False), (self.hops, self.takes_weights), (self.hops + 1, False)):
            reach = Reach((ALL_NEIGHBOURS,) * hops, keep_degrees)
            pieces = (ring.around(seed, reach.fanout, keep_degrees=keep_degrees) for seed in tried)
            found = torch.cat([network(piece)[:1] for piece in pieces if piece])
            if (found - whole[torch.cat(tried)]).abs().max() <= 1e-5 * whole.abs().max():
                return reach
        return None

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            log.warning(text)


def ring_of(graph: Graph, hops: int) -> Graph:
    """Rows of `graph`, each linked to near ones: at random, so that degrees vary and some edges are one-way."""
    count, generator = 16 * (hops + 4), torch.Generator().manual_seed(0)
    source = torch.arange(count).repeat(4)
    edges = torch.stack([source, (source + torch.tensor([-2, -1, 1, 2]).repeat_interleave(count)) % count])
    edges = edges[:, torch.rand(len(source), generator=generator) < 0.7].to(graph.device)
    rows = torch.randint(graph.num_nodes, (count,), generator=generator).to(graph.device)
    weight = None if graph.edge_weight is None else torch.linspace(0.5, 2, edges.shape[1], device=graph.device)
    if (attr := graph.edge_attr) is not None:
        attr = torch.cat([attr[:: len(attr) // len(source) + 1], attr.new_zeros(1, graph.edge_dim)])
        attr = attr[torch.randint(len(attr), edges.shape[1:], generator=generator).to(graph.device)]
    return Graph(graph.features.select_rows(rows), edges, weight, attr)


def _is_affordable(graph: Graph, reach: Reach, room: int) -> bool:
    """Whether the largest neighbourhood fits, and all of them take reasonable time. Walks bound their sizes."""
    source, target = graph.edge_index
    walks = sizes = torch.ones(graph.num_nodes, device=graph.device)
    for _ in reach.fanout:
        walks = torch.zeros_like(walks).index_add_(0, target, walks[source])
        sizes = sizes + walks
    return bool(sizes.max() <= room) and bool(sizes.sum() <= _MOST_WORK * (graph.num_nodes + graph.num_edges))


def _by_neighbourhoods(network: Network, graph: Graph, reach: Reach, room: int) -> Tensor:
    parts, start, count = [], 0, min(_MOST_SEEDS, max(room, 1))
    while start < graph.num_nodes:
        seeds = torch.arange(start, min(start + count, graph.num_nodes))
        piece = graph.around(seeds, reach.fanout, 0, reach.keep_degrees, room if count > 1 else None)
        if piece is None:
            count //= 2
            continue
        parts.append(network(piece)[: len(seeds)].clone())
        start += len(seeds)
        count = min(2 * count, _MOST_SEEDS) if 3 * (piece.num_edges + count) < room else count
    return torch.cat(parts)
