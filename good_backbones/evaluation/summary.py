"""The size of the data and the score of a constant answer. A run stores them, so that a report needs no data."""

import math
from statistics import fmean
from typing import Any

import numpy as np

from ..api.dataset import SPLITS
from ..api.metric import Predictions
from .problem import Problem
from .scoring import TESTS


def data_summary(problem: Problem) -> dict[str, Any]:
    """`commonest` has, for each test split, the answer that the training labels suggest and the one that its own do."""
    scored = {split: [subset for subset in problem.subsets_in(split) if subset.is_scored] for split in SPLITS}
    labels = {split: [p.labelled(p.y).cpu().numpy() for p in subsets] for split, subsets in scored.items() if subsets}
    return {
        "nodes": sum(graph.num_nodes for graph in problem.dataset.graphs),
        "edges": sum(graph.edge_index.shape[1] for graph in problem.dataset.graphs),
        "splits": {split: sum(map(len, graphs)) for split, graphs in labels.items()},
        "commonest": {
            split: {source: _constant_answer(problem, labels[source], labels[split]) for source in ("train", split)}
            for split in TESTS
            if split in labels
        },
    }


def _constant_answer(problem: Problem, seen: list[np.ndarray], tested: list[np.ndarray]) -> dict[str, Any]:
    """Its probabilities are the classes' shares, counting one more node of each so that a log loss stays finite."""
    counts = np.bincount(np.concatenate(seen), minlength=problem.task.num_classes)
    metric = problem.plugins.metric(problem.task.metric)
    try:
        score = fmean(metric.score(Predictions.constant(np.log1p(counts), y)) for y in tested)
    except Exception:  # a plugin's metric may be undefined here, which must not cost a finished training
        score = math.nan
    return {"class": problem.dataset.class_names[counts.argmax()], "score": score if math.isfinite(score) else None}
