"""The scores of an epoch: the data set's metric on every split."""

import math
from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from ..api.dataset import SPLITS
from ..api.graph import Graph
from ..api.inference import Predictor
from ..api.task import Task
from ..devices import to_host
from ..errors import UsageError
from .parts import Part
from .problem import Problem
from .stage import Outputs, of_parts

TESTS = ("id_test", "ood_test")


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
    for graph, parts in _scored(problem, with_tests).items():
        found.update(of_parts(parts, logits[graph]))
    training = sorted((part for part in found if part.split == "train"), key=lambda part: part.index)
    losses = torch.cat([problem.task.losses(found[part].logits, part.y) for part in training])
    risks = dict(zip(problem.env_names, problem.host_batch.risks(losses).tolist(), strict=True))
    record = {**scores(problem.task, found), "risks": risks}
    if by_loss:
        validation = {part: output for part, output in found.items() if part.split in problem.rules}
        by_graph = _by_graph(validation, lambda logits, y: float(by_loss.losses(logits, y).mean()))
        record["validation_losses"] = {rule: fmean(by_graph[rule].values()) for rule in problem.rules}
    return record


def _scored(problem: Problem, with_tests: bool) -> dict[Graph, list[Part]]:
    by_graph: dict[Graph, list[Part]] = {}
    for part in problem.host_parts:
        if part.is_scored and (with_tests or part.split not in TESTS):
            by_graph.setdefault(part.graph, []).append(part)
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


def _by_graph(found: Outputs, measure: Callable[[Tensor, Tensor], float]) -> dict[str, dict[str, float]]:
    by_graph: dict[str, dict[str, float]] = {split: {} for split in SPLITS}
    for part in sorted((part for part in found if part.is_scored), key=lambda part: part.index):
        name = part.name if part.name not in by_graph[part.split] else f"{part.name} ({part.index})"
        by_graph[part.split][name] = measure(part.labelled(found[part].logits), part.labelled(part.y))
    return by_graph
