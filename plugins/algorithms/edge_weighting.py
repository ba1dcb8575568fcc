"""What GSAT, DIR and CIGA share: each learns to weigh the edges that a backbone then passes messages along."""

import torch
from torch import Tensor

from good_backbones import Backbone, Graph, Tap, UsageError
from good_backbones.api.contracts import no_tap


def with_node_states(backbone: Backbone, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor, Tensor]:
    """The logits, the features, and the last state that has a row for each node."""
    states = []

    def keep(state: Tensor) -> Tensor:
        state = tap(state)
        if len(state) == graph.num_nodes:
            states.append(state)
        return state

    logits, features, *terms = backbone(graph, keep)
    if not states:
        raise UsageError("It scores edges by the states of their nodes, and this backbone shows none.")
    if any(terms):
        raise UsageError("It would drop the loss terms that this backbone adds.")
    return logits, features, states[-1]


def widths_of(backbone: Backbone, graph: Graph) -> list[int]:
    """Of the three results of `with_node_states`. It refuses a backbone that edge weights do not reach."""
    weights = torch.linspace(0.5, 1, graph.num_edges, device=graph.device, requires_grad=True)
    with torch.enable_grad():
        found = with_node_states(backbone.eval(), weighted(graph, weights))
        (slopes,) = torch.autograd.grad(found[0].square().sum(), weights, allow_unused=True)
    backbone.train()
    if slopes is None or not slopes.any():
        raise UsageError("It weighs the edges, and this backbone takes no edge weights. GIN, DGAT and GCN do.")
    return [one.shape[1] for one in found]


def weighted(graph: Graph, weights: Tensor) -> Graph:
    return graph.with_edges(graph.edge_index, weights if graph.edge_weight is None else weights * graph.edge_weight)


def both_ends(states: Tensor, graph: Graph) -> Tensor:
    return torch.cat([states.index_select(0, end) for end in graph.edge_index], dim=1)


def shared_by_directions(values: Tensor, graph: Graph) -> Tensor:
    """The mean of an edge's value and that of its reverse."""
    reverse = graph.reverse_edges
    return torch.where(reverse >= 0, (values + values.index_select(0, reverse.clamp_min(0))) / 2, values)
