"""A small graph to try a network on, where no data set is at hand."""

import torch

from ..api.graph import Graph


def random_graph(features: int, nodes: int = 40, seed: int = 0) -> Graph:
    """Mostly undirected, with some one-way edges, a self-loop on the first node and no edge at the last."""
    generator = torch.Generator().manual_seed(seed)
    pairs = torch.randint(nodes - 1, (2, 2 * nodes), generator=generator)
    edges = torch.cat([pairs, pairs[:, nodes // 4 :].flip(0), torch.zeros(2, 1, dtype=torch.long)], dim=1)
    return Graph(torch.randn(nodes, features, generator=generator), edges.unique(dim=1))
