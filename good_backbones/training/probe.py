"""Try a network, to learn what its code does not declare."""

import torch

from ..api.graph import Graph
from ..api.graph_set import GraphSet
from ..api.inference import Predictor
from ..config import Config
from ..devices import borrowing_random_state, seed_all
from ..errors import UsageError
from ..nn.model import Model
from .building import build_backbone, differ


def random_graph(features: int, nodes: int = 40, seed: int = 0, edge_dim: int = 0) -> Graph:
    """Mostly undirected, with some one-way edges, a self-loop on the first node and no edge at the last."""
    generator = torch.Generator().manual_seed(seed)
    pairs = torch.randint(nodes - 1, (2, 2 * nodes), generator=generator)
    edges = torch.cat([pairs, pairs[:, nodes // 4 :].flip(0), torch.zeros(2, 1, dtype=torch.long)], dim=1)
    x, edges = torch.randn(nodes, features, generator=generator), edges.unique(dim=1)
    return Graph(x, edges, None, torch.rand(edges.shape[1], edge_dim, generator=generator) if edge_dim else None)


def random_graphs(features: int, edge_dim: int = 0, seed: int = 0) -> Graph:
    """The union of three such graphs."""
    parts = [random_graph(features, 12, seed + index, edge_dim) for index in range(3)]
    edges = torch.cat([part.edge_index + 12 * index for index, part in enumerate(parts)], dim=1)
    attr = torch.cat([part.edge_attr for part in parts]) if edge_dim else None  # type: ignore[misc]
    return Graph(torch.cat([part.x for part in parts]), edges, None, attr, torch.arange(3).repeat_interleave(12))


def mixes_union(model: Predictor, union: Graph) -> bool:
    """Whether a graph's output depends on the others in its batch, as under PairNorm or attention over all nodes."""
    assert union.batch is not None
    half = union.num_graphs // 2
    with borrowing_random_state(union.device):
        logits = model.evaluate(union).logits
        if not half or differ(logits, model.evaluate(union).logits):  # it draws at random
            return False
        first = union.subgraph((union.batch < half).nonzero()[:, 0])
        first.num_graphs = half
        # The median, since rounding may tip a choice among one graph's edges.
        changes = (logits[:half] - model.evaluate(first).logits).abs().amax(dim=1)
    return bool(changes.median() > 1e-5 * logits.abs().max())


def mixing_error(config: Config) -> UsageError:
    norm = f" with {config.norm.name}" if config.norm and config.norm.name != "BatchNorm" else ""
    return UsageError(
        f"{config.backbone.name}{norm} mixes the nodes of different graphs, so a graph's prediction would depend on "
        "the others in its batch. Use another backbone or norm for whole graphs."
    )


def depends_on_numbering(model: Predictor, graph: Graph) -> bool:
    """As a backbone with an embedding of each node does. One that cannot be tried so is taken not to."""
    if isinstance(graph, GraphSet):
        return False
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
