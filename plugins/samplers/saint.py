"""GraphSAINT's random-walk sampler (Zeng et al. 2020), with the weights that GOOD gets from PyG's."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from good_backbones import Batch, Graph, Sampler
from good_backbones.api.batch import Reference
from good_backbones.api.options import Count, Few
from good_backbones.ops import Structure

_UNSEEN_COUNT = 0.1
_MAX_EDGE_WEIGHT = 1e4


class Saint(Sampler):
    """GraphSAINT: the subgraph of random walks from `train_bs` roots, weighted against bias (Zeng et al. 2020)."""

    def __init__(
        self,
        train_bs: Annotated[int, Field(ge=1, le=10**8)] = 4096,
        num_steps: Count = 10,
        walk_length: Few = 2,
        sample_coverage: Few = 100,
    ) -> None:
        self.steps = num_steps
        self.settings = (train_bs, walk_length, sample_coverage)

    def batches(self, whole: Batch, seed: int) -> Iterator[Batch]:
        walks = whole.graph.cached(("saint", *self.settings), lambda: SaintSampler(whole.graph, *self.settings))
        return walks.batches(whole, self.steps, seed)


class Sample(NamedTuple):
    nodes: Tensor
    edge_index: Tensor
    """Between positions in `nodes`."""
    edges: Tensor
    """Positions in the whole graph's `edge_index`."""


class SaintSampler:
    """Subgraphs induced by random walks along out-edges from uniformly drawn roots.

    The weights come from sampling until the graph has been covered `coverage` times. That estimate has a fixed seed:
    it belongs to the graph, and all runs on it share it.
    """

    def __init__(self, graph: Graph, roots: int, walk_length: int, coverage: int) -> None:
        self.graph, self.roots, self.walk_length = graph, roots, walk_length
        source, target = graph.edge_index
        self._outgoing, self._edge_of_entry = Structure.from_entries(source, target, (graph.num_nodes,) * 2)
        self._position = torch.full((graph.num_nodes,), -1, dtype=torch.int32, device=graph.device)
        """-1 between samples, so that a sample costs its own size and not the graph's."""
        self.node_weight, self.edge_weight = self._estimate_weights(coverage)

    def batches(self, whole: Batch, steps: int, seed: int) -> Iterator[Batch]:
        """`steps` samples of `whole`, less those that hold too few nodes or no training node."""
        generator = torch.Generator(self.graph.device).manual_seed(seed)
        slot = self._positions(whole.nodes)
        reference = whole.reference
        is_reference = self._positions(reference.nodes) >= 0 if reference and reference.graph is whole.graph else None
        for _ in range(steps):
            nodes, edge_index, edges = self.sample(generator)
            training = (slot[nodes] >= 0).nonzero()[:, 0]
            if len(nodes) < 2 or not len(training):
                continue
            attr = None if self.graph.edge_attr is None else self.graph.edge_attr[edges]
            graph = Graph(self.graph.features.select_rows(nodes), edge_index, self.edge_weight[edges], attr)
            if is_reference is not None:
                sampled = is_reference[nodes].nonzero()[:, 0]
                reference = Reference(graph, sampled) if len(sampled) else None
            slots, weight = slot[nodes[training]], self.node_weight[nodes[training]]
            yield Batch(graph, whole.task, training, whole.y[slots], whole.env[slots], weight, reference=reference)

    def sample(self, generator: torch.Generator) -> Sample:
        nodes = self._walk(generator)
        leaving, entries = self._outgoing.select_rows(nodes)
        self._position[nodes] = torch.arange(len(nodes), dtype=torch.int32, device=nodes.device)
        target = self._position.index_select(0, leaving.col)
        self._position[nodes] = -1
        inside = (target >= 0).nonzero()[:, 0]
        edge_index = torch.stack([leaving.row[inside], target[inside]]).long()
        return Sample(nodes, edge_index, self._edge_of_entry[entries[inside]].long())

    def _walk(self, generator: torch.Generator) -> Tensor:
        """The visited nodes, ascending. A walk that reaches a node without out-edges stays there."""
        device, rowptr, col = self.graph.device, self._outgoing.rowptr, self._outgoing.col
        at = torch.randint(self.graph.num_nodes, (self.roots,), generator=generator, device=device)
        visited = [at]
        for _ in range(self.walk_length if len(col) else 0):
            start, degree = rowptr[at], rowptr[at + 1] - rowptr[at]
            step = torch.randint(2**62, at.shape, generator=generator, device=device) % degree.clamp_min(1)
            at = torch.where(degree > 0, col[(start + step).clamp_max(len(col) - 1)].long(), at)
            visited.append(at)
        nodes = torch.cat(visited)
        if not nodes.is_cpu:
            return nodes.unique()
        return torch.from_numpy(np.sort(nodes.numpy())).unique_consecutive()  # NumPy sorts ten times as fast

    def _positions(self, nodes: Tensor) -> Tensor:
        """For every node its position in `nodes`, or -1."""
        positions = torch.full((self.graph.num_nodes,), -1, device=nodes.device)
        return positions.index_copy_(0, nodes, torch.arange(len(nodes), device=nodes.device))

    def _estimate_weights(self, coverage: int) -> tuple[Tensor, Tensor]:
        graph = self.graph
        generator = torch.Generator(graph.device).manual_seed(0)
        node_counts, edge_counts = (graph.features.stored.new_zeros(n) for n in (graph.num_nodes, graph.num_edges))
        is_sampled, entry_counts = torch.zeros_like(node_counts, dtype=torch.bool), torch.zeros_like(edge_counts)
        samples = sampled_nodes = 0
        while sampled_nodes < coverage * graph.num_nodes:
            nodes = self._walk(generator)
            node_counts[nodes] += 1
            self._outgoing.count_among(nodes, is_sampled.index_fill_(0, nodes, True), entry_counts)
            is_sampled.index_fill_(0, nodes, False)
            samples, sampled_nodes = samples + 1, sampled_nodes + len(nodes)
        edge_counts[self._edge_of_entry] = entry_counts
        source_counts = node_counts[graph.edge_index[0]]
        edge_weight = torch.where(source_counts > 0, source_counts / edge_counts, _UNSEEN_COUNT)
        edge_weight = edge_weight.clamp_max(_MAX_EDGE_WEIGHT)
        node_weight = samples / node_counts.clamp_min(_UNSEEN_COUNT) / graph.num_nodes
        return node_weight, edge_weight if graph.edge_weight is None else edge_weight * graph.edge_weight
