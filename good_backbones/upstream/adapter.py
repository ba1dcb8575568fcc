"""One model for all nine of GOOD's node-level algorithms."""

from typing import Any

import torch
from munch import Munch
from torch import Tensor, nn

from good_backbones_plugins.algorithms.two_branch import TwoBranch, check_two_branch

from ..api.batch import Batch
from ..api.contracts import Algorithm
from ..api.graph import Graph
from ..api.task import Task
from ..devices import borrowing_random_state, seed_all
from ..errors import RunFailed, UsageError
from ..nn import reverse_gradient
from ..ops import Features
from ..training.averaging import Averaging
from ..training.building import build_model
from ..training.probe import random_graph
from .settings import Settings


class GoodModel(nn.Module):
    """Gives what GOOD's algorithm expects of a model, from any backbone with its regularizers."""

    def __init__(self, settings: Settings, config: Munch) -> None:
        super().__init__()
        if config.model.get("model_level", "node") != "node":
            raise UsageError(f"These backbones classify nodes, and {config.dataset.dataset_name} is not such a task.")
        self.config, self.algorithm = config, settings.algorithm
        # Not from num_classes alone: GOOD's SRGNN turns a 1 there into 2.
        binary = getattr(config.get("metric"), "dataset_task", None) == "Binary classification"
        classes = int(config.dataset.num_classes)
        self.task = Task(2, one_logit=True) if binary or classes == 1 else Task(classes)
        probe, seed = random_graph(int(config.dataset.dim_node)), config.get("random_seed", 0)
        with borrowing_random_state(torch.device(config.get("device") or "cpu")):
            built = build_model(settings.config, probe, self.task.out_channels, seed)
            self.gnn = built.model
            """Under EERM, GOOD trains and saves this attribute alone."""
            if averaging := Averaging.of(self.gnn):
                raise UsageError(f"{averaging.name} makes the final weights, and GOOD chooses its own. Use goodb-run.")
            self.gnn.evaluate(probe.keep_edges(torch.arange(probe.num_edges)))  # refuses a module that caches a graph
            if self.algorithm == "Mixup":
                check_two_branch(self.gnn, probe, torch.arange(probe.num_nodes))
            seed_all(seed, "algorithm")
            if self.algorithm == "DANN":
                self.environment_classifier = nn.Linear(built.feature_channels, int(config.dataset.num_envs))
            if settings.eerm is not None:
                self.eerm: Algorithm = settings.eerm.build(feature_channels=built.feature_channels)
        self._eerm_batch: Batch | None = None
        self._optimizer: torch.optim.Optimizer | None = None

    def forward(self, data: Any, edge_weight: Tensor | None = None, ood_algorithm: Any = None) -> Any:
        graph = Graph(Features(data.x), data.edge_index, edge_weight)
        if not self.training:
            return self._plain(graph)
        self._regroup(getattr(ood_algorithm, "optimizer", None))
        if self.algorithm == "Mixup":
            output: Any = self._mixed(graph, data.train_mask.nonzero()[:, 0], ood_algorithm)
        else:
            output = self._variance_and_mean(graph, data) if self.algorithm == "EERM" else self._plain(graph)
        if isinstance(output, Tensor):
            return self._penalised(output)
        return self._penalised(output[0]), output[1]

    def _plain(self, graph: Graph) -> Tensor | tuple[Tensor, Tensor]:
        logits, features = self.gnn(graph)
        if self.algorithm == "DANN":
            return logits, self.environment_classifier(reverse_gradient(features, float(self.config.train.alpha)))
        return (logits, features) if self.algorithm in ("Coral", "SRGNN") else logits

    def _mixed(self, graph: Graph, nodes: Tensor, mixup: Any) -> Tensor:
        """Logits for all nodes, in which each training node's row is that of its blend with its partner."""
        if getattr(mixup, "id_a2b", None) is None:
            raise UsageError("Training under Mixup needs ood_algorithm=, after its input_preprocess has paired nodes.")
        branches = TwoBranch(nodes, mixup.id_a2b.to(nodes.device)[nodes], float(mixup.lam))
        logits = self.gnn(graph, branches).logits
        return logits[: graph.num_nodes].index_copy(0, nodes, branches.mixed(logits))

    def _variance_and_mean(self, graph: Graph, data: Any) -> tuple[Tensor, Tensor]:
        if self._eerm_batch is None:  # GOOD gives EERM the same whole graph at every step
            nodes = data.train_mask.nonzero()[:, 0]
            self._eerm_batch = Batch(graph, self.task, nodes, data.y[nodes].flatten().long(), torch.zeros_like(nodes))
            self.eerm.prepare(self.gnn, self._eerm_batch)
        terms = self.eerm.losses(self.gnn, self._eerm_batch, 0.0)
        return terms["eerm"], terms["task"]

    def _penalised(self, output: Tensor) -> Tensor:
        penalties = self.gnn.take_penalties()
        if bad := [f"{name} = {value.item()}" for name, value in penalties.items() if not value.isfinite()]:
            raise RunFailed(f"A penalty is not finite ({', '.join(bad)}). Lower its weight or --lr.")
        return _CarryPenalty.apply(output, torch.stack(list(penalties.values())).sum()) if penalties else output

    def _regroup(self, optimizer: torch.optim.Optimizer | None) -> None:
        """GOOD's optimiser treats all parameters alike. Give it the groups that the components ask for."""
        if optimizer is None or optimizer is self._optimizer:
            return
        self._optimizer = optimizer
        groups = [{**group, "params": list(group["params"])} for group in self.gnn.parameter_groups()]
        ordinary = {parameter for group in groups if group.keys() == {"params"} for parameter in group["params"]}
        moved = set(self.gnn.parameters()) - ordinary
        for group in optimizer.param_groups:
            group["params"] = [parameter for parameter in group["params"] if parameter not in moved]
        for group in groups:
            if group["params"] and group.keys() != {"params"}:
                optimizer.add_param_group(group)


class _CarryPenalty(torch.autograd.Function):
    """Returns `output`. A backward pass through it also descends on `penalty`, as if that were part of the loss.

    GOOD has no channel for a model's own penalty. This one works with any of its pipelines, so none can drop it.
    """

    @staticmethod
    def forward(ctx: Any, output: Tensor, penalty: Tensor) -> Tensor:
        ctx.one = torch.ones_like(penalty)
        return output.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient, ctx.one
