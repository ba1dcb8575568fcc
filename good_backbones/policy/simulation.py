"""A shift simulated on the labelled source: train without one environment, and score on it."""

import numpy as np
import scipy.sparse as sp

from ..api.dataset import Dataset, NodeData
from ..inference.problem import Problem

_MOST_NODES = 3000
_FEWEST_NODES = 50
_VALIDATION_SHARE = 0.15


def held_out_environment(problem: Problem, risks: dict[str, float]) -> Dataset | None:
    """Training nodes alone, without edges. Those of the environment with the highest risk are OOD test nodes.

    None where too few environments or nodes would be left.
    """
    parts, rng = problem.parts_in("train"), np.random.default_rng(0)
    chosen = np.sort(rng.permutation(len(problem.batch.y))[:_MOST_NODES])
    y, env = (values.cpu().numpy()[chosen] for values in (problem.batch.y, problem.batch.env))
    held_out = env == problem.env_names.index(max(risks, key=risks.__getitem__))
    validation = ~held_out & (rng.random(len(y)) < _VALIDATION_SHARE)
    train = ~held_out & ~validation
    if len(np.unique(env[train])) < 2 or min(held_out.sum(), 3 * validation.sum()) < _FEWEST_NODES:
        return None
    rows = [problem.dataset.graphs[part.index].x[part.rows] for part in parts]
    x = (sp.vstack(rows, format="csr") if any(map(sp.issparse, rows)) else np.concatenate(rows))[chosen]
    masks = {"train": train, "id_val": validation, "ood_test": held_out}
    return Dataset((NodeData(x, np.zeros((2, 0), np.int64), y, masks=masks, env_id=env),), problem.dataset.class_names)
