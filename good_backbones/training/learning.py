"""Train a `Learner`, behind the methods that a stored run calls on the trainer. All of it is one epoch."""

from typing import Any

import torch

from ..api.batch import Batch
from ..api.inference import Predictor
from ..config import Config
from ..devices import seed_all
from ..errors import UsageError
from ..evaluation.problem import Problem
from ..evaluation.scoring import evaluate
from ..evaluation.subsets import Subset
from .building import build_learner, check_logits
from .trainer import Record, Trainer


class Learning:
    saw = "source"

    def __init__(self, config: Config, problem: Problem, seed: int) -> None:
        self.config, self.problem, self.seed = config, problem, seed
        self.batch, self.notes = problem.source(config.train.class_weight), list(problem.notes)
        self.model = build_learner(config, problem.task, self.batch.graph)
        self.history: list[Record] = []
        self.best_weights: dict[str, dict[str, Any]] = {}

    @property
    def finished(self) -> bool:
        return bool(self.history)

    def run_epoch(self) -> Record:
        problem, name = self.problem, self.config.backbone.name
        for split in problem.validation_splits:
            seed_all(self.seed, "training")
            validation = [self._batch_of(one) for one in problem.subsets_in(split) if one.is_scored]
            if not isinstance(state := self.model.learn(self.batch, validation, self.seed), dict):
                raise UsageError(f"{name}.learn must return a dict of what it learnt, not a {type(state).__name__}.")
            self.best_weights[split] = state
        logits = self.best(problem.validation_splits[0])[0].evaluate_logits(self.batch.graph)
        check_logits(logits, self.batch.graph.num_nodes, problem.task.out_channels, name)
        losses = dict.fromkeys(("total", "task"), float(self.batch.losses(logits).mean()))
        self.history.append({"epoch": 1, "losses": losses, **evaluate(self.model, problem)})
        return self.history[-1]

    def best(self, split: str) -> tuple[Predictor, Record]:
        self.model.restore(self.best_weights[split])
        return self.model, {"epoch": 1, "notes": list(self.model.notes)}

    def weights(self) -> dict[str, Any]:
        return self.best_weights[self.problem.validation_splits[0]]

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "best_weights": self.best_weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.history, self.best_weights = state["history"], state["best_weights"]

    def _batch_of(self, subset: Subset) -> Batch:
        nodes = subset.labelled(subset.nodes)
        return Batch(subset.graph, self.batch.task, nodes, subset.labelled(subset.y), torch.zeros_like(nodes))


def trainer_of(config: Config, problem: Problem, seed: int) -> Trainer | Learning:
    return (Learning if config.backbone.component.is_learner else Trainer)(config, problem, seed)
