"""Train a `Learner`, behind the methods that a stored run calls on the trainer. All of it is one epoch."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch

from ..api.batch import Batch
from ..api.inference import Predictor
from ..config import Config
from ..devices import seed_all
from ..errors import RunFailed, UsageError
from ..evaluation.problem import Problem
from ..evaluation.scoring import evaluate
from ..evaluation.subsets import Subset
from ..registry.component import BUILT_IN
from .building import build_learner, check_logits, uses_edge_features, uses_edge_weights
from .trainer import Record, Trainer


class Learning:
    saw = "source"

    def __init__(self, config: Config, problem: Problem, seed: int) -> None:
        self.config, self.problem, self.seed = config, problem, seed
        self.batch, self.notes = problem.source(config.train.class_weight), list(problem.notes)
        self.model = build_learner(config, problem.task, self.batch.graph)
        self.history: list[Record] = []
        self.best_weights: dict[str, Mapping[str, Any]] = {}

    @property
    def finished(self) -> bool:
        return bool(self.history)

    def learn(self, split: str) -> None:
        """By a learner of its own, so that one split's model owes nothing to the other's."""
        seed_all(self.seed, "training")
        validation = [self._batch_of(one) for one in self.problem.subsets_in(split) if one.is_scored]
        learner = build_learner(self.config, self.problem.task, self.batch.graph)
        self.best_weights[split] = state = learner.learn(self.batch, validation, self.seed)
        refuse_unstorable(state, self.config.backbone.name)

    def run_epoch(self) -> Record:
        problem, graph = self.problem, self.batch.graph
        for split in problem.validation_splits:
            self.learn(split)
        logits = self.best(problem.validation_splits[0])[0].evaluate_logits(graph)
        if not logits.isfinite().all():
            raise RunFailed(f"{self.config.backbone.name} gives NaN or infinite logits on the graph that it learnt.")
        check_logits(logits, graph.num_nodes, problem.task.out_channels, self.config.backbone.name)
        losses = dict.fromkeys(("total", "task"), float(self.batch.losses(logits).mean()))
        self.history.append({"epoch": 1, "losses": losses, **evaluate(self.model, problem)})
        return self.history[-1]

    def best(self, split: str) -> tuple[Predictor, Record]:
        self.model.restore(self.best_weights[split])
        self.model.to(self.problem.device)
        return self.model, {"epoch": 1, "notes": [*self.model.notes, *self._ignored()]}

    def weights(self) -> Mapping[str, Any]:
        return self.best_weights[self.problem.validation_splits[0]]

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "best_weights": self.best_weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.history, self.best_weights = state["history"], state["best_weights"]

    def _ignored(self) -> Iterator[str]:
        name, graph = self.config.backbone.name, self.batch.graph.excerpt
        if self.config.backbone.component.package == BUILT_IN:
            return
        if graph.edge_weight is not None and not uses_edge_weights(self.model, graph):
            yield f"{name} ignores the edge weights of this graph."
        if graph.edge_dim and graph.num_edges and not uses_edge_features(self.model, graph):
            yield f"{name} ignores the edge features of this graph."

    def _batch_of(self, subset: Subset) -> Batch:
        nodes = subset.labelled(subset.nodes)
        return Batch(subset.graph, self.batch.task, nodes, subset.labelled(subset.y), torch.zeros_like(nodes))


def refuse_unstorable(state: Any, name: str) -> None:
    def visit(value: Any, place: str) -> None:
        if isinstance(value, Mapping | list | tuple):
            for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
                visit(item, f"{place}[{key!r}]")
        elif not isinstance(value, torch.Tensor | str | int | float | None):
            raise UsageError(
                f"{name}.learn returns an object of type {type(value).__name__} as {place}. No pickle is stored, so "
                "give tensors, text and numbers, in dicts and lists."
            )

    if not isinstance(state, Mapping):
        raise UsageError(f"{name}.learn must return a dict of what it learnt, not a {type(state).__name__}.")
    visit(state, "state")


def trainer_of(config: Config, problem: Problem, seed: int) -> Trainer | Learning:
    return (Learning if config.backbone.component.is_learner else Trainer)(config, problem, seed)
