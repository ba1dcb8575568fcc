"""The checks of a backbone."""

from itertools import pairwise

import scipy.sparse as sp
import torch
from torch import Tensor

from good_backbones_plugins.algorithms.two_branch import check_two_branch

from .. import ops
from ..api.contracts import no_tap
from ..api.graph import Graph
from ..config import Config
from ..errors import UsageError
from ..nn.model import Model
from ..ops import Features
from ..training.building import uses_edge_features
from ..training.probe import random_graph
from .common import (
    CLASSES,
    EDGE_FEATURES,
    FEATURES,
    NotApplicable,
    close,
    has_free_edge_dim,
    jittered_model,
    permuted,
    require,
    require_gradients,
    tensors_of,
    unchanged,
    weighted,
)

_MANY_LOGITS = 24
"""So many that they are not all of one sign by chance."""
_PATH_NODES = 12


def shapes(config: Config) -> None:
    """The logits are finite, and they, the features and the tapped states have one row for each node."""
    _require_shapes(config, CLASSES)


def one_logit(config: Config) -> None:
    """So they are with one logit."""
    _require_shapes(config, 1)


def no_trailing_softmax(config: Config) -> None:
    """The output is not probabilities or log-probabilities, and can be negative."""
    graph = random_graph(FEATURES)
    logits = jittered_model(config, graph, _MANY_LOGITS).evaluate(graph).logits
    require((logits < 0).any(), "The output is never negative. Remove the last softmax, sigmoid or ReLU.")
    require(
        not torch.allclose(logits.exp().sum(dim=1), torch.ones(()), atol=1e-4),
        "The output is log-probabilities, which with one logit are always 0. Remove the last log_softmax.",
    )


def gradients(config: Config) -> None:
    """Every trainable parameter gets a finite, non-zero gradient, and is in `parameter_groups()`."""
    graph = random_graph(FEATURES, edge_dim=EDGE_FEATURES * has_free_edge_dim(config))
    model = jittered_model(config, graph)
    for training in (True, False):  # batch norm cancels a bias in training, and some layers act only there
        logits = model.train(training)(graph).logits
        sum(model.take_penalties().values(), (logits * torch.randn_like(logits)).sum()).backward()
    named = dict(model.backbone.named_parameters())
    require_gradients(named.items())
    listed = {parameter for group in model.parameter_groups() for parameter in group["params"]}
    left_out = [name for name, parameter in named.items() if parameter.requires_grad and parameter not in listed]
    require(not left_out, f"parameter_groups leaves out {', '.join(left_out)}, so the optimiser never sees them.")


def same_gradients_on_both_paths(config: Config) -> None:
    """The CPU kernels give the gradients of the portable path. Dropout is off, since their masks differ."""
    for record in (False, True):  # a layer fuses more where nothing is tapped
        fast = _gradients(config, record)
        with ops.portable():
            portable = _gradients(config, record)
        scale = max(float(gradient.abs().max()) for gradient in portable.values())
        differing = [
            name
            for name, one in portable.items()
            if (fast[name] - one).abs().max() > 1e-3 * one.abs().max() + 1e-5 * scale
        ]
        require(not differing, f"The gradient of {', '.join(differing)} on the CPU is not that of the portable path.")


def loss_terms(config: Config) -> None:
    """Its own terms are finite and have gradients."""
    graph = random_graph(FEATURES)
    model = jittered_model(config, graph).train()
    model(graph)
    for name, term in model.take_penalties().items():
        require(term.isfinite(), f"Its term '{name}' is NaN or infinite.")
        require(term.requires_grad, f"Its term '{name}' has no gradient, so it would change nothing.")
        require(name != "task", "Its term cannot be named 'task', as the algorithms' first one is.")


def repeatable_evaluation(config: Config) -> None:
    """Two evaluations agree."""
    graph = random_graph(FEATURES)
    model = jittered_model(config, graph)
    require(
        close(model.evaluate(graph).logits, model.evaluate(graph).logits),
        "Two evaluations of one graph differ. Is training=self.training missing from a dropout?",
    )


def permutation_equivariance(config: Config) -> None:
    """Reordering nodes and edges only reorders the output."""
    graph = weighted(random_graph(FEATURES))
    model = jittered_model(config, graph)
    shuffled, order = permuted(graph)
    for name, got, expected in zip(("logits", "features"), *map(model.evaluate, (shuffled, graph)), strict=True):
        require(close(got, expected[order]), f"The {name} depend on the order of the nodes or edges.")


def second_graph(config: Config) -> None:
    """The output on a graph does not depend on graphs seen before."""
    first = random_graph(FEATURES)
    for second in (random_graph(FEATURES, seed=1), random_graph(FEATURES, 53, seed=2)):
        model = jittered_model(config, first)
        model.evaluate(first)
        require(
            close(model.evaluate(second).logits, jittered_model(config, second).evaluate(second).logits),
            "Its output on a second graph depends on the first. Keep what you derive in graph.cached, not in a layer.",
        )


def edges_matter(config: Config) -> None:
    """Other edges give another output; with `ignores_edges`, the same one."""
    graph = random_graph(FEATURES)
    model = jittered_model(config, graph)
    rewired = graph.with_edges(torch.randperm(graph.num_nodes)[graph.edge_index])
    same = close(model.evaluate(graph).logits, model.evaluate(rewired).logits)
    if config.backbone.component.ignores_edges:
        require(same, "It is registered with ignores_edges=True, and its output depends on the edges.")
    else:
        require(
            not same,
            "Other edges give the same output, so DropEdge and EERM would do nothing. Look for a cached graph. "
            "If that is meant, register it with ignores_edges=True.",
        )


def edge_features(config: Config) -> None:
    """If it takes edge features, they matter, and follow their edges."""
    graph = weighted(random_graph(FEATURES, edge_dim=EDGE_FEATURES))
    try:
        model = jittered_model(config, graph)
    except UsageError as error:
        if has_free_edge_dim(config):
            raise
        raise NotApplicable("It fits edge features of one width only. Its factory could take edge_dim.") from error
    if not uses_edge_features(model, graph):
        require(not has_free_edge_dim(config), "It takes edge_dim, and other edge features give the same output.")
        raise NotApplicable("It does not use edge features.")
    shuffled, order = permuted(graph)
    with unchanged(tensors_of(graph)):
        require(
            close(model.evaluate(shuffled).logits, model.evaluate(graph).logits[order]),
            "The logits depend on the order of the edges. Whatever adds, drops or sorts edges must do so to edge_attr.",
        )


def sparse_features(config: Config) -> None:
    """Sparse and dense features give the same output."""
    edges = random_graph(FEATURES)
    x = edges.x * (torch.rand_like(edges.x) < 0.08)
    dense, sparse = (Graph(values, edges.edge_index) for values in (x, Features.from_array(sp.csr_matrix(x.numpy()))))
    require(
        close(*(jittered_model(config, graph).evaluate(graph).logits for graph in (sparse, dense))),
        "Sparse features give another output than the same values stored densely.",
    )


def inputs_unmodified(config: Config) -> None:
    """Features, edges, weights and the graph's matrices stay as they were."""
    graph = weighted(random_graph(FEATURES))
    with unchanged(tensors_of(graph)):
        model = jittered_model(config, graph)
        model.train()(graph).logits.sum().backward()
        model.evaluate(graph)


def taps(config: Config) -> None:
    """What `tap` returns is used, and no message travels two hops without a tap. Mixup blends at each one."""
    nodes = torch.arange(_PATH_NODES)
    path = Graph(torch.randn(_PATH_NODES + 1, FEATURES), torch.stack([nodes[:-1], nodes[1:]]))  # and a lone last node
    model = jittered_model(config, path)
    output, states = model.hidden_states(path)
    for index in range(len(states)):
        require(
            not _logits_with_noise(model, path, index).equal(output.logits),
            f"What tap {index + 1} returns has no effect on the logits. Write h = tap(h).",
        )
    moved = Graph(torch.cat([path.x[:1] + 10, path.x[1:]]), path.edge_index)
    moved_output, moved_states = model.hidden_states(moved)
    reach = [0]
    for before, after in zip([*states, output.logits], [*moved_states, moved_output.logits], strict=True):
        differs = (before != after).any(dim=1)
        if differs[-1]:
            raise NotApplicable("Statistics over all nodes hide how far a message travels.")
        reach.append(max([reach[-1], *differs.nonzero()[:, 0].tolist()]))
    hops = max(after - before for before, after in pairwise(reach))
    require(hops <= 1, f"A message travels {hops} hops without a tap. Pass the state through tap after each hop.")


def mixup_at_one(config: Config) -> None:
    """Mixup at λ = 1 equals the plain pass."""
    graph = weighted(random_graph(FEATURES))
    check_two_branch(jittered_model(config, graph), graph, torch.arange(0, graph.num_nodes, 2))


def _gradients(config: Config, record: bool) -> dict[str, Tensor]:
    plain = weighted(random_graph(FEATURES))
    assert plain.edge_weight is not None
    inputs = {"the input": plain.x.requires_grad_(), "the edge weights": plain.edge_weight.requires_grad_()}
    backbone, states = jittered_model(config, plain).backbone.eval(), []

    def tap(state: Tensor) -> Tensor:
        states.append(state)
        return state

    # Another graph on the same tensors, since the first may have cached what it derived without gradients.
    logits, features, *_ = backbone(plain.with_edges(plain.edge_index, plain.edge_weight), tap if record else no_tap)
    tapped = {f"tapped state {number}": state for number, state in enumerate(states, start=1)}
    named = {**inputs, "the features": features, **tapped, **dict(backbone.named_parameters())}
    named = {name: tensor for name, tensor in named.items() if tensor.requires_grad}
    found = torch.autograd.grad(logits.sin().sum() + features.square().mean(), list(named.values()), allow_unused=True)
    return {name: torch.zeros(()) if one is None else one for name, one in zip(named, found, strict=True)}


def _require_shapes(config: Config, out_channels: int) -> None:
    graph = random_graph(FEATURES)
    model, count = jittered_model(config, graph, out_channels), graph.num_nodes
    evaluated, states = model.hidden_states(graph)
    for logits, features in (evaluated, model.train()(graph)):
        require(
            logits.shape == (count, out_channels),
            f"The logits have shape {list(logits.shape)}; expected [{count}, {out_channels}].",
        )
        require(logits.isfinite().all(), "The logits are NaN or infinite. The graph has a node without edges.")
        for name, state in (("The features have", features), *(("A tapped state has", one) for one in states)):
            require(
                state.dim() == 2 and len(state) == count,
                f"{name} shape {list(state.shape)}; expected [{count}, width].",
            )


@torch.no_grad()
def _logits_with_noise(model: Model, graph: Graph, index: int) -> Tensor:
    calls = 0

    def tap(state: Tensor) -> Tensor:
        nonlocal calls
        calls += 1
        return state + torch.randn_like(state) * (1 + state.abs().max()) if calls == index + 1 else state

    return model.backbone.eval()(graph, tap)[0]
