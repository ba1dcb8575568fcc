"""The one training loop, for every backbone, algorithm and regularizer."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..api.batch import Batch
from ..api.contracts import Algorithm
from ..config import Config
from ..data.saint import SaintSampler
from ..errors import RunFailed, UsageError
from .building import build_model, uses_edge_weights
from .devices import random_state, seed_all, set_random_state, stream_seed
from .diagnostics import layer_energies
from .evaluation import evaluate
from .problem import Problem
from .selection import Selection

Record = dict[str, Any]
"""What one epoch leaves in the history."""


class Trainer:
    """One seed of one configuration. It touches no file."""

    def __init__(self, config: Config, problem: Problem, seed: int) -> None:
        self.config, self.problem, self.seed = config, problem, seed
        self.batch = problem.batch
        self.batch.graph.features.keeps_products = config.train.sampler == "full"
        built = build_model(config, self.batch.graph, problem.task.out_channels, seed)
        self.model = built.model
        self.notes = list(problem.notes)
        """What a reader of the scores should know."""
        if self.batch.graph.edge_weight is not None and not uses_edge_weights(self.model, self.batch.graph):
            self.notes.append(f"{config.backbone.name} cannot use the edge weights of this graph and ignores them.")
        self.algorithm = self._build_algorithm(built.feature_channels)
        self.optimizer = self._build_optimizer()
        self.history: list[Record] = []
        # Rounded down to whole epochs, so that however short the run, its last epoch is past the warm-up.
        warmup_epochs = math.floor(round(self.algorithm.warmup * config.train.max_epoch, 9))
        self.algorithm.warmup = warmup_epochs / config.train.max_epoch
        self.selections = {rule: Selection(config.train.patience, warmup_epochs + 1) for rule in problem.rules}
        self.best_weights: dict[str, dict[str, Any]] = {}
        seed_all(seed, "training")

    @property
    def finished(self) -> bool:
        settled = all(selection.settled for selection in self.selections.values())
        return settled or len(self.history) >= self.config.train.max_epoch

    def run_epoch(self) -> Record:
        epoch = len(self.history) + 1
        losses = self._train(epoch)
        record = {"epoch": epoch, "losses": losses, **evaluate(self.model, self.problem, self.config.train.test_curves)}
        self.history.append(record)
        improved = [rule for rule, choice in self.selections.items() if choice.offer(epoch, record["scores"][rule])]
        if improved:
            self.best_weights.update(dict.fromkeys(improved, self.weights()))
        return record

    def step(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """One update. It reads nothing back from the device."""
        terms = {**self.algorithm.losses(self.model, batch, progress), **self.model.take_penalties()}
        total = torch.stack(list(terms.values())).sum()
        total.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return {"total": total.detach(), **{name: term.detach() for name, term in terms.items()}}

    def weights(self) -> dict[str, Any]:
        return {name: v.clone() if isinstance(v, Tensor) else v for name, v in self.model.state_dict().items()}

    def energies(self) -> list[Record]:
        return layer_energies(self.model, self.batch.graph)

    def chosen(self, rule: str) -> Record:
        """The epoch that `rule` chose, with its scores. It may leave the model with that epoch's weights."""
        train, record = self.config.train, self.history[self.selections[rule].epoch - 1]
        if train.energies or not train.test_curves:
            self.model.load_state_dict(self.best_weights[rule])
        if not train.test_curves:
            record = {**record, **evaluate(self.model, self.problem)}
        chosen = {key: record[key] for key in ("epoch", "scores", "graphs")}
        return {**chosen, "energies": self.energies()} if train.energies else chosen

    def state_dict(self) -> dict[str, Any]:
        """All that the next epoch depends on."""
        return {
            "model": self.model.state_dict(),
            "algorithm": self.algorithm.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "random": random_state(self.problem.device),
            "history": self.history,
            "best_weights": self.best_weights,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.model.load_state_dict(state["model"])
        self.algorithm.load_state_dict(state["algorithm"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.history, self.best_weights = state["history"], state["best_weights"]
        for record in self.history:
            for rule, selection in self.selections.items():
                selection.offer(record["epoch"], record["scores"][rule])
        set_random_state(state["random"], self.problem.device)

    def _train(self, epoch: int) -> dict[str, float]:
        """Each loss term, averaged over the epoch's steps."""
        train = self.config.train
        for group in self.optimizer.param_groups:
            group["lr"] = group["base_lr"] * 0.1 ** sum(stone < epoch for stone in train.mile_stones)
        steps = train.num_steps if train.sampler == "saint" else 1
        taken = [
            self.step(batch, (epoch - 1 + index / steps) / train.max_epoch)
            for index, batch in enumerate(self._batches(epoch))
        ]
        if not taken:
            raise RunFailed(f"No sampled batch of epoch {epoch} held a training node. Raise --train_bs.")
        names = dict.fromkeys(name for terms in taken for name in terms)
        losses = {name: sum(float(terms[name]) for terms in taken if name in terms) / len(taken) for name in names}
        if bad := [f"{name} = {value}" for name, value in losses.items() if not math.isfinite(value)]:
            raise RunFailed(
                f"The loss is not finite in epoch {epoch} ({', '.join(bad)}). Lower --lr or --ood_param, "
                "or rescale the features."
            )
        return losses

    def _batches(self, epoch: int) -> Iterable[Batch]:
        train, graph = self.config.train, self.batch.graph
        if train.sampler == "full":
            return [self.batch]
        assert train.train_bs and train.walk_length
        settings = (train.train_bs, train.walk_length, train.sample_coverage)
        sampler = graph.cached(("saint", *settings), lambda: SaintSampler(graph, *settings))
        return sampler.batches(self.batch, train.num_steps, stream_seed(self.seed, f"batches {epoch}"))

    def _build_algorithm(self, feature_channels: int) -> Algorithm:
        choice, problem = self.config.algorithm, self.problem
        seed_all(self.seed, "algorithm")
        algorithm = choice.build(num_envs=len(problem.env_names), feature_channels=feature_channels)
        if not isinstance(algorithm, Algorithm):
            raise UsageError(f"The factory of {choice.name} must give a good_backbones.Algorithm.")
        if algorithm.needs_environments and len(problem.env_names) < 2:
            raise UsageError(
                f"{choice.name} needs two training environments or more, and this data set has one. "
                "Split it along a domain (--domain degree --shift_type covariate), or use ERM, Mixup or EERM."
            )
        if algorithm.sees_validation_nodes:
            self.batch = replace(self.batch, reference=problem.reference)
            self.notes.append(f"{choice.name} saw the {problem.rules[-1]} nodes in training, without their labels.")
        algorithm.to(problem.device).prepare(self.model, self.batch)
        return algorithm

    def _build_optimizer(self) -> torch.optim.Optimizer:
        train = self.config.train
        groups = [*self.model.parameter_groups(), *self.algorithm.parameter_groups()]
        groups = [{**group, "base_lr": group.get("lr", train.lr)} for group in groups if group["params"]]
        if not groups:
            raise UsageError(f"{self.config.backbone.name} has no parameters to train.")
        kind = torch.optim.AdamW if train.optimizer == "adamw" else torch.optim.Adam
        device = self.problem.device.type
        fused = device == "cuda" or (device == "cpu" and torch.__version__ >= "2.4")
        return kind(groups, lr=train.lr, weight_decay=train.weight_decay, fused=fused)
