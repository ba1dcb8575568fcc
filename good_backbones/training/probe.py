"""Try a network, to learn what its code does not declare."""

import torch

from ..api.graph import Graph
from ..api.inference import Predictor
from ..config import Config
from ..devices import borrowing_random_state, seed_all
from ..nn.model import Model
from .building import build_backbone, differ


def random_graph(features: int, nodes: int = 40, seed: int = 0, edge_dim: int = 0) -> Graph:
    """Mostly undirected, with some one-way edges, a self-loop on the first node and no edge at the last."""
    generator = torch.Generator().manual_seed(seed)
    pairs = torch.randint(nodes - 1, (2, 2 * nodes), generator=generator)
    edges = torch.cat([pairs, pairs[:, nodes // 4 :].flip(0), torch.zeros(2, 1, dtype=torch.long)], dim=1)
    x, edges = torch.randn(nodes, features, generator=generator), edges.unique(dim=1)
    return Graph(x, edges, None, torch.rand(edges.shape[1], edge_dim, generator=generator) if edge_dim else None)


def depends_on_numbering(model: Predictor, graph: Graph) -> bool:
    """As a backbone with an embedding of each node does. One that cannot be tried so is taken not to."""
    backbone = getattr(model, "backbone", None)
    if getattr(backbone, "needs_own_graph", False) and not getattr(backbone, "caches_graph", False):
        return True
    graph = graph.excerpt
    order = torch.arange(graph.num_nodes, device=graph.device).roll(1)
    with borrowing_random_state(graph.device):
        try:
            logits = model.evaluate(graph).logits
            if differ(logits, model.evaluate(graph).logits):  # it draws at random
                return False
            renumbered = model.evaluate(graph.subgraph(order)).logits
        except Exception:  # such as a layer that caches its graph, or needs sorted edges
            return False
    return differ(logits[order], renumbered)


def ignores_seed(config: Config, model: Model, graph: Graph, out_channels: int, seed: int) -> bool:
    """Whether another seed gives the untrained `model`'s weights again."""
    with borrowing_random_state(graph.device):
        seed_all(seed + 1, "backbone")
        other = Model(build_backbone(config, graph, out_channels))
        other.evaluate(graph)  # gives lazy layers their weights
    pairs = zip(model.backbone.parameters(), other.parameters(), strict=False)
    return all(torch.equal(*pair) for pair in pairs if not any(map(torch.nn.parameter.is_lazy, pair)))
