"""Apply a finished run to its own graph or to another."""

import os
from typing import Any

import pandas as pd

from ..evaluation.diagnosis.diagnosis import Diagnosis
from .members import SCORE_TOLERANCE
from .trained import FLAGS, load

__all__ = ["FLAGS", "SCORE_TOLERANCE", "diagnose", "predict"]


def predict(run_dir: str | os.PathLike, dataset: Any = None, select: str | None = None, **flags: Any) -> pd.DataFrame:
    """A row for each node, as `goodb predict` writes them. Further keywords are that command's flags.

    `run_dir` is one seed's folder, or the folder above it, whose seeds' probabilities are then averaged. `dataset` is
    a name, a path or a PyG `Data`, and by default the training data. `attrs` of the result says what was applied.
    """
    unfamiliarity = bool(flags.pop("unfamiliarity", False))
    return load(run_dir, select, **flags).predict(dataset, unfamiliarity)


def diagnose(run_dir: str | os.PathLike, dataset: Any = None, select: str | None = None, **flags: Any) -> Diagnosis:
    """The likely accuracy on `dataset`, or on the run's own test nodes, without their labels."""
    return load(run_dir, select, **flags).diagnose(dataset)
