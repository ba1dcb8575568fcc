"""Apply a finished run to its own graph or to another."""

import os
from typing import Any

import pandas as pd

from ..evaluation.diagnosis.diagnosis import Diagnosis
from .explaining.explanation import Explanation
from .members import SCORE_TOLERANCE
from .trained import FLAGS, load

__all__ = ["FLAGS", "SCORE_TOLERANCE", "audit", "diagnose", "explain", "export", "predict"]

_ASKED = ("unfamiliarity", "labels", "coverage", "by_class", "alerts", "min_precision", "min_recall", "ids")


def predict(run_dir: str | os.PathLike, dataset: Any = None, select: str | None = None, **flags: Any) -> pd.DataFrame:
    """A row for each node, as `goodb predict` writes them. Further keywords are that command's flags.

    `run_dir` is one seed's folder, or the folder above it, whose seeds' probabilities are then averaged. `dataset` is
    a name, a path or a PyG `Data`, and by default the training data. `attrs` of the result says what was applied.
    """
    asked = {name: flags.pop(name) for name in _ASKED if name in flags}
    return load(run_dir, select, **flags).predict(dataset, **asked)


def diagnose(
    run_dir: str | os.PathLike,
    dataset: Any = None,
    select: str | None = None,
    *,
    labels: Any = None,
    by: str | None = None,
    **flags: Any,
) -> Diagnosis:
    """The likely score on `dataset`, or on the run's own test nodes. Of their labels it uses only `labels`."""
    return load(run_dir, select, **flags).diagnose(dataset, labels=labels, by=by)


def explain(
    run_dir: str | os.PathLike,
    dataset: Any = None,
    select: str | None = None,
    *,
    id: Any,
    about: str | None = None,
    method: str = "occlusion",
    **flags: Any,
) -> Explanation:
    """The columns and neighbours, or atoms and bonds, that most moved the prediction for the row with this `id`."""
    return load(run_dir, select, **flags).explain(dataset, id=id, about=about, method=method)


def export(
    run_dir: str | os.PathLike, to: str | os.PathLike, select: str | None = None, **flags: Any
) -> dict[str, Any]:
    """Copy a model to the new folder `to`, without its training rows. It returns what that keeps and cannot do."""
    return load(run_dir, select, **flags).export(to)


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
