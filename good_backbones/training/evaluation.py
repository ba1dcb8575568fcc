"""Score every split from one pass over each graph."""

from statistics import fmean
from typing import Any

import torch

from ..api.dataset import SPLITS
from ..errors import RunFailed
from ..nn.model import Model
from .problem import Problem

_TESTS = ("id_test", "ood_test")


def evaluate(model: Model, problem: Problem, with_tests: bool = True) -> dict[str, Any]:
    """`scores` by split with the gap, `risks` by environment, and `graphs` for a split that spans several."""
    by_graph: dict[str, dict[str, float]] = {split: {} for split in SPLITS}
    training_losses = []
    for scored in problem.scored:
        splits = {split: part for split, part in scored.splits.items() if with_tests or split not in _TESTS}
        if not splits:
            continue
        logits = model.evaluate(scored.graph).logits
        if not all(bound.isfinite() for bound in logits.aminmax()):
            raise RunFailed("The logits are NaN or infinite. Lower --lr or --ood_param, or rescale the features.")
        for split, (nodes, y) in splits.items():
            chosen = logits.index_select(0, nodes)
            by_graph[split][scored.name] = problem.task.score(chosen, y)
            if split == "train":
                training_losses.append(problem.task.losses(chosen, y))
    scores = {split: fmean(values.values()) if values else None for split, values in by_graph.items()}
    id_test, ood_test = scores["id_test"], scores["ood_test"]
    risks = problem.batch.risks(torch.cat(training_losses)).tolist()
    return {
        "scores": {**scores, "gap": None if id_test is None or ood_test is None else id_test - ood_test},
        "risks": dict(zip(problem.env_names, risks, strict=True)),
        "graphs": {split: values for split, values in by_graph.items() if len(values) > 1},
    }
