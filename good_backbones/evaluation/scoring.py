"""Score outputs against labels: the data set's metric on every split."""

import math
from collections.abc import Callable
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..api.dataset import SPLITS
from ..api.graph import Graph
from ..api.inference import Predictor
from ..api.task import Task
from ..devices import to_host
from ..errors import UsageError
from .curves import curves, pooled
from .inference import Outputs, of_subsets
from .problem import Problem
from .subsets import Subset

TESTS = ("id_test", "ood_test")
_SIGNIFICANT = 2.0


def evaluate(
    model: Predictor, problem: Problem, with_tests: bool = True, by_loss: Task | None = None
) -> dict[str, Any]:
    """`scores` and `graphs`, `risks` by environment, and with `by_loss` the `validation_losses` under that task."""
    logits = epoch_logits(model, problem, with_tests)
    return epoch_scores(problem, dict(zip(logits, to_host(list(logits.values())), strict=True)), with_tests, by_loss)


def epoch_logits(model: Predictor, problem: Problem, with_tests: bool) -> dict[Graph, Tensor]:
    """The device's half of `evaluate`. It reads nothing back."""
    return {graph: model.evaluate_logits(graph) for graph in _scored(problem, with_tests)}


def epoch_scores(
    problem: Problem, logits: dict[Graph, Tensor], with_tests: bool, by_loss: Task | None
) -> dict[str, Any]:
    """The host's half."""
    found: Outputs = {}
    for graph, subsets in _scored(problem, with_tests).items():
        found.update(of_subsets(subsets, logits[graph]))
    training = sorted((subset for subset in found if subset.split == "train"), key=lambda subset: subset.index)
    record = {**scores(problem.task, found), "risks": {}}
    if training:
        losses = torch.cat([problem.task.losses(found[subset].logits, subset.y) for subset in training])
        record["risks"] = dict(zip(problem.env_names, problem.host_batch.risks(losses).tolist(), strict=True))
    if by_loss:
        validation = {subset: output for subset, output in found.items() if subset.split in problem.validation_splits}
        by_graph = _by_graph(validation, lambda logits, y: float(by_loss.losses(logits, y).mean()))
        record["validation_losses"] = {split: fmean(by_graph[split].values()) for split in problem.validation_splits}
    return record


def _scored(problem: Problem, with_tests: bool) -> dict[Graph, list[Subset]]:
    """Training nodes come with the pass that validation needs. Whole graphs would take a long one of their own."""
    by_graph: dict[Graph, list[Subset]] = {}
    skipped = () if with_tests else TESTS if problem.dataset.packed is None else ("train", *TESTS)
    for subset in problem.host_subsets:
        if subset.is_scored and subset.split not in skipped:
            by_graph.setdefault(subset.graph, []).append(subset)
    return by_graph


def scores(task: Task, found: Outputs) -> dict[str, Any]:
    """`scores` by split with the gap, and `graphs` for a split that spans several, whose score is their mean."""
    by_graph = _by_graph(found, task.score)
    means = {split: fmean(values.values()) if values else None for split, values in by_graph.items()}
    if undefined := [split for split, mean in means.items() if mean is not None and not math.isfinite(mean)]:
        raise UsageError(f"The metric {task.metric} is undefined on {undefined[0]}. Choose another with --metric.")
    id_test, ood_test = means["id_test"], means["ood_test"]
    return {
        "scores": {**means, "gap": None if id_test is None or ood_test is None else id_test - ood_test},
        "graphs": {split: values for split, values in by_graph.items() if len(values) > 1},
    }


def new_graph_scores(task: Task, found: Outputs) -> dict[str, Any]:
    """Means over the graphs. A label that training lacks counts as an error, and leaves only the accuracy defined."""
    paired = [task.paired(one.labelled(found[one].logits), one.labelled(one.y)) for one in found if one.is_scored]
    means, unknown = {}, [one.y >= task.num_classes for one in paired if one.y.ndim == 1]
    if not paired or (unknown and all(one.all() for one in unknown)):
        return {}
    if unknown:
        means["accuracy"] = fmean(np.mean(one.classes == one.y) for one in paired)
    if task.scorer and not any(one.any() for one in unknown):
        means.setdefault(task.metric, fmean(map(task.scorer.score, paired)))
    defined = {name: score for name, score in means.items() if math.isfinite(score)}
    return {"labelled": sum(map(len, paired)), "scores": defined, **curves(pooled(paired))}


def merits(task: Task, logits: Tensor | np.ndarray, y: Tensor | np.ndarray, by_loss: bool = False) -> np.ndarray:
    """For each node, 1 if its class is right and otherwise 0, or else minus its loss."""
    logits, y = torch.as_tensor(logits).cpu(), torch.as_tensor(y).cpu()
    right = task.predictions(logits) == y if task.has_classes and not by_loss else -task.losses(logits, y)
    return right.double().numpy()


def paired_gain(own: np.ndarray, rival: np.ndarray) -> tuple[float, bool]:
    """The mean gain in `merits` on the same nodes, and whether it is significant. For classes, by McNemar's test."""
    gains = own - rival
    return float(gains.mean()), bool(abs(gains.sum()) > _SIGNIFICANT * np.linalg.norm(gains))


def _by_graph(found: Outputs, measure: Callable[[Tensor, Tensor], float]) -> dict[str, dict[str, float]]:
    by_graph: dict[str, dict[str, float]] = {split: {} for split in SPLITS}
    for subset in sorted((subset for subset in found if subset.is_scored), key=lambda subset: subset.index):
        name = subset.name if subset.name not in by_graph[subset.split] else f"{subset.name} ({subset.index})"
        by_graph[subset.split][name] = measure(subset.labelled(found[subset].logits), subset.labelled(subset.y))
    return by_graph
