"""The checks of a regularizer."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..api.contracts import Regularizer
from ..api.graph import Graph
from ..config import Config
from ..devices import seed_all
from ..training.probe import random_graph
from .common import (
    EDGE_FEATURES,
    FEATURES,
    NotApplicable,
    close,
    jitter,
    permuted,
    require,
    require_edge_features,
    require_gradients,
    tensors_of,
    unchanged,
    weighted,
)

_WIDTHS = [7, 5]


def valid_edit(config: Config) -> None:
    """An edit keeps the nodes, and gives valid edges with their weights."""
    regularizer = _regularizer(config)
    for graph in (random_graph(FEATURES), weighted(random_graph(FEATURES, 53, seed=1))):
        edited = regularizer.edit(graph)
        require(isinstance(edited, Graph), f"edit must return a Graph, not a {type(edited).__name__}.")
        require(edited.features.shape == graph.features.shape, "edit must keep every node and feature.")
        edges, weight = edited.edge_index, edited.edge_weight
        require(edges.dtype == torch.long and edges.dim() == 2 and len(edges) == 2, "edge_index must be [2, E] int64.")
        require(((edges >= 0) & (edges < graph.num_nodes)).all(), "An edited edge names a node that does not exist.")
        require(weight is not None or graph.edge_weight is None, "edit loses the edge weights. Try graph.keep_edges.")
        require(weight is None or weight.shape == edges.shape[1:], "edit must leave one weight for each edge.")


def edge_features(config: Config) -> None:
    """An edit keeps the edges' features."""
    graph = random_graph(FEATURES, edge_dim=EDGE_FEATURES)
    edited = _regularizer(config).edit(graph)
    require_edge_features(graph, edited.edge_index, edited.edge_attr, "Try graph.keep_edges or graph.with_edges.")


def finite_penalty(config: Config) -> None:
    """The penalty is a scalar with a finite value and gradient, also where all rows are equal."""
    regularizer = _penalising(config)
    for graph in (random_graph(FEATURES), random_graph(FEATURES, 53, seed=1)):
        for spread, kind in ((1.0, "random"), (0.0, "equal")):
            states = _states(graph, spread)
            penalty = regularizer.penalty(states, graph)
            require(isinstance(penalty, Tensor) and penalty.dim() == 0, "penalty must return a scalar tensor.")
            require(penalty.isfinite(), f"The penalty is NaN or infinite on states with {kind} rows.")
            finite = all(gradient.isfinite().all() for gradient in _gradients(penalty, states))
            require(finite, f"The penalty's gradient is NaN or infinite on states with {kind} rows.")


def finite_logit_penalty(config: Config) -> None:
    """A penalty on the logits is finite and has a gradient, also with one logit."""
    for width in (3, 1):
        penalty, logits = _logit_penalty(_regularizer(config), width)
        if penalty is None:
            raise NotApplicable("It has no penalty on the logits.")
        require(isinstance(penalty, Tensor) and penalty.dim() == 0, "logit_penalty must return a scalar tensor.")
        found = _gradients(penalty, [logits])
        useful = bool(found) and penalty.isfinite() and found[0].isfinite().all() and found[0].any()
        require(useful, f"With {width} logit(s) a node, the penalty or its gradient is NaN, infinite or always 0.")


def has_effect(config: Config) -> None:
    """It changes the graph, adds a penalty with a gradient, or makes the final weights."""
    regularizer, graph = _regularizer(config), random_graph(FEATURES, 200)
    edited = tensors_of(regularizer.edit(graph))
    edits = not all(tensor.equal(edited[name]) for name, tensor in tensors_of(graph).items())
    pulls = regularizer.has_penalty and any(
        gradient.any()
        for states in _varied_states(graph)
        for gradient in _gradients(regularizer.penalty(states, graph), states)
    )
    acts = edits or pulls or regularizer.makes_weights or _logit_penalty(regularizer, 3)[0] is not None
    require(acts, "It neither edits the graph nor gives the states a gradient.")


def gradients(config: Config) -> None:
    """Its parameters get gradients."""
    regularizer, graph = _penalising(config), random_graph(FEATURES)
    for states in _varied_states(graph):
        if (penalty := regularizer.penalty(states, regularizer.edit(graph))).requires_grad:
            penalty.backward()
    require_gradients(regularizer.named_parameters())


def permutation_invariance(config: Config) -> None:
    """The order of nodes and edges does not change the penalty."""
    graph = weighted(random_graph(FEATURES))
    shuffled, order = permuted(graph)
    regularizer = _penalising(config)
    for states in _varied_states(graph):
        expected = regularizer.penalty(states, graph)
        if not regularizer.penalty(states, graph).equal(expected):
            raise NotApplicable("The penalty is random, or depends on earlier calls.")
        got = regularizer.penalty([state[order] for state in states], shuffled)
        require(close(got, expected), "The penalty depends on the order of the nodes or edges.")


def inputs_unmodified(config: Config) -> None:
    """The graph and the states stay as they were."""
    regularizer, graph = _regularizer(config), weighted(random_graph(FEATURES))
    states = [state.clone() for state in _states(graph, 1.0)]
    with unchanged({**tensors_of(graph), **{f"state {index + 1}": state for index, state in enumerate(states)}}):
        regularizer.edit(graph)
        regularizer.penalty(states, graph)


def _regularizer(config: Config) -> Regularizer:
    (choice,) = config.regularizers
    seed_all(0, choice.name)
    regularizer = choice.build(widths=_WIDTHS)
    require(isinstance(regularizer, Regularizer), "Its factory must give a good_backbones.Regularizer.")
    jitter(regularizer)
    return regularizer


def _penalising(config: Config) -> Regularizer:
    regularizer = _regularizer(config)
    if not regularizer.has_penalty:
        raise NotApplicable("It has no penalty.")
    return regularizer


def _logit_penalty(regularizer: Regularizer, width: int) -> tuple[Tensor | None, Tensor]:
    logits = torch.randn(40, width, requires_grad=True)
    return regularizer.logit_penalty(logits, lambda: logits + torch.randn_like(logits)), logits


def _states(graph: Graph, spread: float) -> list[Tensor]:
    return [(1 + spread * torch.randn(graph.num_nodes, width)).requires_grad_() for width in _WIDTHS]


def _varied_states(graph: Graph) -> list[list[Tensor]]:
    """Rough and smooth ones, since a hinge acts on only one side."""
    return [_states(graph, spread) for spread in (10.0, 1.0, 0.05)]


def _gradients(penalty: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
    found = torch.autograd.grad(penalty, states, allow_unused=True) if penalty.requires_grad else ()
    return [gradient for gradient in found if gradient is not None]
