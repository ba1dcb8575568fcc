"""Settle what a data set's labels mean: its task, its metric and its positive class."""

from dataclasses import replace

import numpy as np

from ..api.dataset import CLASSIFICATION, Dataset
from ..config import Config
from ..errors import UsageError, suggestion
from ..registry import catalogue
from .rows import Rows

_YES = {"1", "1.0", "true", "yes"}


def with_task(dataset: Dataset, config: Config) -> Dataset:
    metric, wanted = config.data.metric, config.data.positive_class or dataset.positive_class
    if dataset.task == CLASSIFICATION:
        return replace(dataset, metric=metric or dataset.metric, positive_class=_positive_class(dataset, wanted))
    if wanted is not None:
        raise UsageError(f"--positive_class names a class, and {dataset.task} has none. Leave it out.")
    task = catalogue(config.general.plugin).get("task", dataset.task).factory
    own = task.default_metric if dataset.metric == Dataset.metric else dataset.metric  # type: ignore[attr-defined]
    return replace(dataset, metric=metric or own)


def _positive_class(dataset: Dataset, wanted: str | None) -> str | None:
    """By default, of two classes: 1, true or yes, and otherwise the rarer in training."""
    names = dataset.class_names
    if wanted is not None:
        from .own.cells import matching  # loads pandas

        if (index := matching([wanted], names)[0]) < 0:
            raise UsageError(f"--positive_class: there is no class '{wanted}'. {suggestion(wanted, names)}")
        return names[index]
    if len(names) != 2:
        return None
    if len(plain := [name for name in names if name.casefold() in _YES]) == 1:
        return plain[0]
    y = rows.y if len(rows := Rows.of_split(dataset, "train")) else np.zeros(0)  # the checks refuse the lack
    return names[int(np.count_nonzero(y == 1) <= np.count_nonzero(y == 0))]
