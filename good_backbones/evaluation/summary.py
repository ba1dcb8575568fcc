"""The size of the data and the score of a constant answer. A run stores them, so that a report needs no data."""

import math
from statistics import fmean
from typing import Any

import numpy as np

from ..api.dataset import SPLITS
from ..data.describe import whole_graph_sizes
from .problem import Problem
from .scoring import TESTS


def data_summary(problem: Problem) -> dict[str, Any]:
    """`commonest` has, for each test split, the answer that the training labels suggest and the one that its own do."""
    scored = {split: [subset for subset in problem.subsets_in(split) if subset.is_scored] for split in SPLITS}
    labels = {split: [p.labelled(p.y).cpu().numpy() for p in subsets] for split, subsets in scored.items() if subsets}
    return {
        "nodes": sum(graph.num_nodes for graph in problem.dataset.graphs),
        "edges": sum(graph.edge_index.shape[1] for graph in problem.dataset.graphs),
        **whole_graph_sizes(problem.dataset),
        "splits": {split: sum(map(len, graphs)) for split, graphs in labels.items()},
        "commonest": {
            split: {source: _constant_answer(problem, labels[source], labels[split]) for source in ("train", split)}
            for split in TESTS
            if split in labels
        },
    }


def _constant_answer(problem: Problem, seen: list[np.ndarray], tested: list[np.ndarray]) -> dict[str, Any]:
    task, labels = problem.task, np.concatenate(seen)
    try:
        assert task.scorer is not None
        score = fmean(task.scorer.score(task.constant(labels, y)) for y in tested)
    except Exception:  # a plugin's metric may be undefined here, which must not cost a finished training
        score = math.nan
    name = problem.dataset.class_names[np.bincount(labels).argmax()] if labels.ndim == 1 else None
    return {"class": name, "score": score if math.isfinite(score) else None}
