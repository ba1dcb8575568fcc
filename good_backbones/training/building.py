"""Build the configured components, and refuse a combination that cannot be trained correctly."""

import inspect
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ..api.contracts import Algorithm, Backbone, Regularizer, no_tap
from ..api.graph import Graph
from ..api.graph_set import GraphSet
from ..api.inference import Calibration, Predictor
from ..api.learner import Learner
from ..api.options import refuse_other_level
from ..api.task import Task
from ..config import Choice, Config
from ..devices import borrowing_random_state, seed_all
from ..errors import RunFailed, UsageError, explained, first_few, is_out_of_memory
from ..nn.model import Model
from ..nn.norms import NoNorm
from ..nn.pooled import Pooled

_POOLED_WIDTH = 64
"""For a backbone without `hidden_channels`."""


@dataclass(frozen=True)
class Built:
    model: Model
    feature_channels: int
    widths: list[int]
    """Of the hidden states."""


def build_model(config: Config, graph: Graph, out_channels: int, seed: int) -> Built:
    """The backbone and its regularizers, on the device of `graph`, which is used once to find the widths."""
    seed_all(seed, "backbone")
    backbone = build_backbone(config, graph := tried_on(graph), out_channels)
    output, states = Model(backbone).hidden_states(graph)
    check_logits(output.logits, graph.num_rows, out_channels, config.backbone.name)
    refuse_unreached_parameters(config, backbone, graph, out_channels)
    widths = [state.shape[1] for state in states]
    regularizers = {}
    for choice in config.regularizers:
        seed_all(seed, choice.name)
        regularizer = regularizers[choice.name] = choice.build(widths=widths)
        if not isinstance(regularizer, Regularizer):
            raise UsageError(f"The factory of {choice.name} must give a good_backbones.Regularizer.")
        refuse_other_level(regularizer, choice.name, graph.level)
        if regularizer.has_penalty and not widths:
            raise UsageError(
                f"{choice.name} works on hidden states, and {config.backbone.name} shows none. "
                "It needs two layers or more, and a Backbone must pass each one's output through tap."
            )
    model = Model(backbone, regularizers).to(graph.device)
    model.edge_dim = graph.edge_dim
    return Built(model, output.features.shape[1], widths)


def restore_model(
    config: Config, weights: Mapping[str, Tensor], graph: Graph, task: Task, seed: int, calibration: Calibration
) -> Predictor:
    """The trained backbone, for inference. Regularizers act in training only."""
    seed_all(seed, "backbone")
    if config.backbone.component.is_learner:
        learner = build_learner(config, task, graph)
        learner.restore(weights)
        learner.calibration = calibration
        return learner.to(graph.device)
    model = Model(build_backbone(config, graph := tried_on(graph), task.out_channels))
    model.task, model.calibration, model.edge_dim = task, calibration, graph.edge_dim
    if any(map(nn.parameter.is_lazy, model.parameters())):
        model.evaluate(graph if getattr(model.backbone, "needs_own_graph", False) else graph.excerpt)
    try:
        model.load_state_dict({name: one for name, one in weights.items() if name.startswith("backbone.")})
    except RuntimeError as error:
        raise UsageError(
            f"The stored weights do not fit {config.backbone.name} as it is now. Use the version that the run's "
            f"versions.json names, or train again. {' '.join(str(error).split())[:300]}"
        ) from error
    return model.eval()


def build_learner(config: Config, task: Task, graph: Graph) -> Learner:
    learner = _built_module(config.backbone, graph, task.out_channels)
    if not isinstance(learner, Learner):
        raise UsageError(f"{config.backbone.name} is not differentiable, so it must be a good_backbones.Learner.")
    task.refuse_unserved(learner, config.backbone.name)
    refuse_other_level(learner, config.backbone.name, graph.level)
    learner.task = task
    return learner.eval()


def tried_on(graph: Graph) -> Graph:
    """Of a set of whole graphs, a few of them as one. Any other graph stands for itself."""
    return graph.excerpt.union if isinstance(graph, GraphSet) else graph


def build_backbone(config: Config, graph: Graph, out_channels: int) -> Backbone:
    """With the read-out that it needs, and whatever the algorithm builds around it."""
    if graph.batch is None:
        if config.readout:
            raise UsageError("model.readout pools whole graphs, and here the nodes have the labels. Leave it out.")
        build = partial(_backbone, config, graph, out_channels)
    else:
        build = partial(_for_whole_graphs, config, graph, out_channels)
    factory = config.algorithm.component.factory
    if getattr(factory, "wrap_backbone", Algorithm.wrap_backbone) is Algorithm.wrap_backbone:
        return build()
    refuse_other_level(factory, config.algorithm.name, graph.level)
    try:
        return config.algorithm.build(num_envs=1, feature_channels=1).wrap_backbone(build, graph).to(graph.device)
    except UsageError as error:
        raise UsageError(f"{config.algorithm.name} cannot use {config.backbone.name}. {error}") from error


def _for_whole_graphs(config: Config, graph: Graph, out_channels: int) -> Backbone:
    def output_shape(backbone: Backbone) -> torch.Size:
        with torch.no_grad():
            shape = backbone.eval()(graph, no_tap)[0].shape
        backbone.train()
        return shape

    name, backbone = config.backbone.name, _backbone(config, graph, out_channels)
    if (shape := output_shape(backbone))[0] == graph.num_graphs:
        if config.readout:
            raise UsageError(f"{name} pools the nodes itself, so model.readout does not apply. Leave it out.")
        return backbone
    if shape[0] != graph.num_nodes:
        raise UsageError(
            f"{name} gives an output of shape {list(shape)} for {graph.num_graphs} graphs of {graph.num_nodes} nodes "
            "in all. It must give a row for each graph, by pooling along the argument `batch`, or one for each node."
        )
    backbone = _backbone(config, graph, config.backbone.options.get("hidden_channels") or _POOLED_WIDTH)
    return Pooled(backbone, output_shape(backbone)[1], out_channels, config.readout or "mean").to(graph.device)


def _backbone(config: Config, graph: Graph, out_channels: int) -> Backbone:
    choice = config.backbone
    factory = choice.component.factory
    norm = NoNorm if config.norm is None or config.norm.component.factory is NoNorm else config.norm.build
    # PyG's own models have an argument `norm` too, with another meaning.
    has_slot = choice.component.declares("norm") and (not inspect.isclass(factory) or issubclass(factory, Backbone))
    slot = {"norm": norm} if has_slot and config.norm is not None else {}
    module = _built_module(choice, graph, out_channels, **slot)
    if isinstance(module.to(graph.device), Learner):
        raise UsageError(f"{choice.name} builds a Learner. Register its class, and pin the arguments with fixed=.")
    if not isinstance(module, Backbone):
        from ..nn.adapter import PlainModule  # loads PyG, which is slow
        from ..nn.calling import uncompiled

        if not isinstance(module := uncompiled(module), Backbone):
            return PlainModule(module, graph, NoNorm if has_slot else norm).to(graph.device)
    refuse_other_level(module, choice.name, graph.level)
    if norm is not NoNorm and not has_slot:
        raise UsageError(f"{choice.name} has no argument 'norm', so --norm cannot be applied to it.")
    return module


def _with_edge_dim(choice: Choice, edge_dim: int) -> Choice:
    """The width of the graph's edge features takes the place of the factory's default."""
    if not edge_dim or not choice.component.declares("edge_dim"):
        return choice
    if (given := choice.options.get("edge_dim", edge_dim)) not in (edge_dim, choice.component.default_of("edge_dim")):
        raise UsageError(f"model.edge_dim is {given}, and the graph has {edge_dim} edge features. Leave it out.")
    return replace(choice, options={**choice.options, "edge_dim": edge_dim})


def _built_module(choice: Choice, graph: Graph, out_channels: int, **supplied: Any) -> nn.Module:
    if isinstance(choice.component.factory, nn.Module):
        raise UsageError(
            f"{choice.name} is a module that is built already, and each seed needs a new one. Give its class, or a "
            "function of in_channels and out_channels that builds it."
        )
    widths = {"in_channels": graph.features.shape[1], "out_channels": out_channels, "edge_width": graph.edge_dim or 1}
    try:
        module = _with_edge_dim(choice, graph.edge_dim).build(**widths, **supplied)
    except (TypeError, ValueError, AssertionError, RuntimeError) as error:  # how layers refuse their arguments
        if isinstance(error, UsageError) or is_out_of_memory(error):
            raise
        raise UsageError(
            f"{choice.name} cannot be built: {explained(error)}\nIt gets in_channels and out_channels if it names them "
            f"as arguments, and these options: {json.dumps(dict(choice.options), default=repr)}."
        ) from error
    if not isinstance(module, nn.Module):
        raise UsageError(f"The factory of {choice.name} must give a torch module, not a {type(module).__name__}.")
    return module


def refuse_unreached_parameters(config: Config, backbone: Backbone, graph: Graph, out_channels: int) -> None:
    """After an evaluation pass. A lazy parameter that training does not reach either has no shape to be saved in."""
    if not any(map(nn.parameter.is_lazy, backbone.parameters())):
        return
    with borrowing_random_state(graph.device), torch.no_grad():
        spare = Model(build_backbone(config, graph, out_channels))  # a training pass would move batch norm's statistics
        spare.evaluate(graph)
        spare.train()(graph)
    lazy = [
        name.removeprefix("module.") for name, one in spare.backbone.named_parameters() if nn.parameter.is_lazy(one)
    ]
    if lazy:
        raise UsageError(
            f"No forward pass of {config.backbone.name} reaches its lazy parameter {first_few(lazy, 5)}, so it "
            "gets no size. Use that layer, remove it (such as an edge_dim without edge features), or replace its -1."
        )


def check_logits(logits: Tensor, num_nodes: int, out_channels: int, name: str) -> None:
    if logits.shape != (num_nodes, out_channels):
        raise UsageError(
            f"{name} gives an output of shape {list(logits.shape)}, and logits of [{num_nodes}, {out_channels}] are "
            "needed. Its factory should take out_channels."
        )
    if not logits.isfinite().all():
        raise RunFailed(f"{name} gives NaN or infinite logits before any training.")
    if looks_like_probabilities(logits):
        raise UsageError(f"{name} gives probabilities. Remove its last softmax: the loss takes logits.")


def looks_like_probabilities(logits: Tensor) -> bool:
    return bool((logits >= 0).all()) and torch.allclose(logits.sum(dim=1), logits.new_ones(()), atol=1e-4)


def uses_edge_weights(model: Predictor, graph: Graph) -> bool:
    if isinstance(model, Model) and getattr(model.backbone, "caches_graph", False):
        return getattr(model.backbone, "takes_weights", False)
    weights = torch.linspace(0.5, 2, graph.num_edges, device=graph.device)
    return differ(model.evaluate(graph).logits, model.evaluate(graph.with_edges(graph.edge_index, weights)).logits)


def uses_edge_features(model: Predictor, graph: Graph) -> bool:
    """Tried with the graph's own values and zeros, since a module may take them as indices."""
    assert graph.edge_attr is not None
    attr = graph.edge_attr.flip(0) * (torch.arange(graph.num_edges, device=graph.device) % 2).unsqueeze(1)
    other = graph.with_edges(graph.edge_index, graph.edge_weight, edge_attr=attr)
    return differ(model.evaluate(graph).logits, model.evaluate(other).logits)


def differ(first: Tensor, second: Tensor) -> bool:
    """By more than rounding: CUDA sums in no fixed order."""
    return bool((first - second).abs().max() > 1e-4 * first.abs().max())
