"""The checks of a backbone that is a `Learner`."""

import torch

from ..api.inference import Predictor
from ..config import Config
from ..training.building import build_learner, looks_like_probabilities
from ..training.learning import Learning, refuse_unstorable
from ..training.probe import random_graph
from .common import EDGE_FEATURES, FEATURES, close, permuted, require, small_problem, tensors_of, unchanged, weighted


def shapes(config: Config) -> None:
    """It gives finite logits and features for each node, with several outputs and with one."""
    for one_logit in (False, True):
        model, graph = _learnt(config, one_logit), random_graph(FEATURES, seed=1)
        (logits, features), expected = model.evaluate(graph), [graph.num_nodes, model.task.out_channels]
        require(list(logits.shape) == expected, f"The logits have shape {list(logits.shape)}; expected {expected}.")
        require(
            features.dim() == 2 and len(features) == graph.num_nodes,
            f"The features have shape {list(features.shape)}; expected [{graph.num_nodes}, width].",
        )
        require(
            logits.isfinite().all() and features.isfinite().all(),
            "The logits or features are NaN or infinite. The graph has a node without edges.",
        )
        require(not looks_like_probabilities(logits), "The output is probabilities. Return task.encode of them.")
        require(close(model.evaluate_logits(graph), logits), "evaluate_logits and forward give different logits.")


def no_pickle(config: Config) -> None:
    """`learn` returns only tensors, text and numbers, in dicts and lists."""
    batch = small_problem(config).batch
    refuse_unstorable(build_learner(config, batch.task, batch.graph).learn(batch, [batch], 0), config.backbone.name)


def restore_is_complete(config: Config) -> None:
    """A restored copy gives the logits of the learner that learnt."""
    batch = small_problem(config).batch
    original, copy = (build_learner(config, batch.task, batch.graph) for _ in range(2))
    state = original.learn(batch, [batch], 0)
    for learner in (original, copy):
        learner.restore(state)
    require(
        close(copy.evaluate(batch.graph).logits, original.evaluate(batch.graph).logits),
        "A restored copy gives other logits than the one that learnt. Return from learn all that forward needs.",
    )


def repeatable(config: Config) -> None:
    """One seed gives one model."""
    graph = random_graph(FEATURES, seed=1)
    require(
        close(*(_learnt(config).evaluate(graph).logits for _ in range(2))),
        "One seed gives two models. Pass the seed of learn to whatever draws at random.",
    )


def permutation_equivariance(config: Config) -> None:
    """The order of the nodes and edges does not matter."""
    model, graph = _learnt(config, edge_dim=EDGE_FEATURES), weighted(random_graph(FEATURES, edge_dim=EDGE_FEATURES))
    shuffled, order = permuted(graph)
    for name, got, expected in zip(("logits", "features"), *map(model.evaluate, (shuffled, graph)), strict=True):
        require(close(got, expected[order]), f"The {name} depend on the order of the nodes or edges.")


def second_graph(config: Config) -> None:
    """The output on one graph does not depend on an earlier one."""
    model, second = _learnt(config), random_graph(FEATURES, seed=2)
    model.evaluate(random_graph(FEATURES, seed=1))
    require(
        close(model.evaluate(second).logits, _learnt(config).evaluate(random_graph(FEATURES, seed=2)).logits),
        "Its output on a second graph depends on the first. Keep what you derive in graph.cached.",
    )


def inputs_unmodified(config: Config) -> None:
    """It leaves the graph and the labels as they were."""
    learning = Learning(config, small_problem(config), seed=0)
    with unchanged({**tensors_of(learning.batch.graph), "the labels": learning.batch.y}):
        learning.run_epoch()


def learns(config: Config) -> None:
    """It fits labels that the features give away."""
    model, batch = _learnt(config), small_problem(config).batch
    logits = model.evaluate(batch.graph).logits
    others = torch.stack([batch.losses(logits[torch.randperm(len(logits))]).mean() for _ in range(20)])
    require(
        batch.losses(logits).mean() < others.quantile(0.25),
        "Its logits fit the training labels no better than in a random order, though the features give them away.",
    )


def _learnt(config: Config, one_logit: bool = False, edge_dim: int = 0) -> Predictor:
    learning = Learning(config, small_problem(config, one_logit, edge_dim), seed=0)
    learning.learn("id_val")
    return learning.best("id_val")[0]
