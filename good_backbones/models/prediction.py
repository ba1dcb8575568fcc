"""Apply a finished run to its own graph or to another."""

import os
from typing import Any

import pandas as pd

from ..evaluation.diagnosis.diagnosis import Diagnosis
from .members import SCORE_TOLERANCE
from .trained import FLAGS, load

__all__ = ["FLAGS", "SCORE_TOLERANCE", "audit", "diagnose", "predict"]


def predict(run_dir: str | os.PathLike, dataset: Any = None, select: str | None = None, **flags: Any) -> pd.DataFrame:
    """A row for each node, as `goodb predict` writes them. Further keywords are that command's flags.

    `run_dir` is one seed's folder, or the folder above it, whose seeds' probabilities are then averaged. `dataset` is
    a name, a path or a PyG `Data`, and by default the training data. `attrs` of the result says what was applied.
    """
    asked = {name: flags.pop(name) for name in ("unfamiliarity", "labels", "coverage", "by_class") if name in flags}
    return load(run_dir, select, **flags).predict(dataset, **asked)


def diagnose(
    run_dir: str | os.PathLike, dataset: Any = None, select: str | None = None, *, labels: Any = None, **flags: Any
) -> Diagnosis:
    """The likely score on `dataset`, or on the run's own test nodes. Of their labels it uses only `labels`."""
    return load(run_dir, select, **flags).diagnose(dataset, labels=labels)


def audit(
    run_dir: str | os.PathLike,
    dataset: Any = None,
    select: str | None = None,
    *,
    budget: int,
    to: str | os.PathLike | None = None,
    random_seed: int = 0,
    **flags: Any,
) -> pd.DataFrame:
    """`budget` nodes of `dataset`, or of the run's own test nodes, to label and then give as `labels`."""
    return load(run_dir, select, **flags).audit(dataset, budget=budget, to=to, random_seed=random_seed)
