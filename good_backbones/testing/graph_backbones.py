"""The checks of a backbone for whole graphs."""

import torch

from ..api.graph import Graph
from ..config import Config
from ..nn.model import Model
from ..training.probe import mixes_union, random_graphs
from .common import (
    CLASSES,
    EDGE_FEATURES,
    FEATURES,
    close,
    has_free_edge_dim,
    jittered_model,
    reordering,
    require,
    require_gradients,
)


def shapes(config: Config) -> None:
    """The logits are finite, also for a graph without edges, and they and the features have a row for each graph."""
    model, graphs = _built(config)
    for union in (graphs, graphs.keep_edges(graphs.edge_index[0, :0])):
        for logits, features in (model.evaluate(union), model.train()(union)):
            expected = [union.num_graphs, CLASSES]
            require(list(logits.shape) == expected, f"The logits have shape {list(logits.shape)}; expected {expected}.")
            require(logits.isfinite().all(), "The logits are NaN or infinite. Some graphs have no edges.")
            require(len(features) == len(logits), f"The features have shape {list(features.shape)}. Pool them too.")


def gradients(config: Config) -> None:
    """Every trainable parameter gets a finite, non-zero gradient."""
    model, graphs = _built(config)
    for training in (True, False):
        logits = model.train(training)(graphs).logits
        (logits * torch.randn_like(logits)).sum().backward()
    require_gradients(model.backbone.named_parameters())


def permutation_invariance(config: Config) -> None:
    """Reordering a graph's nodes and edges changes nothing, and neither does evaluating it again."""
    model, graphs = _built(config)
    assert graphs.batch is not None
    order = reordering(graphs.num_nodes)
    shuffled = graphs.subgraph(order[graphs.batch[order].argsort(stable=True)]).keep_edges(reordering(graphs.num_edges))
    same = close(model.evaluate(shuffled).logits, model.evaluate(graphs).logits)
    require(same, "The logits depend on the order of the nodes or edges, or on a dropout that stays on.")


def graphs_stay_apart(config: Config) -> None:
    """A graph's output does not depend on the others in its batch."""
    require(not mixes_union(*_built(config)), "A graph's logits depend on the other graphs. Pool along `batch`.")


def _built(config: Config) -> tuple[Model, Graph]:
    graphs = random_graphs(FEATURES, EDGE_FEATURES * has_free_edge_dim(config))
    return jittered_model(config, graphs), graphs
