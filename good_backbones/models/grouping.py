"""`diagnose --by`: a diagnosis of each period or group."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..data.given_labels import GivenLabels
from ..data.own.grouping import groups_of
from ..evaluation.subsets import UNSPLIT, Subset
from .diagnosing import held_out_subsets
from .inferred import Inferred, divided

Column = Callable[[int], tuple[pd.Series, str | None]]
"""Gives a value for each node of the graph with this index, and the period that they are to be rounded to."""
_FEWEST_LABELS = 10


def by_groups(
    inferred: Inferred, labels: GivenLabels | None, column: Column
) -> Iterator[tuple[str, Inferred, GivenLabels | None]]:
    """Each group's name, with data in which it is the test set. Of a run's own data, OOD validation counts too."""
    held_out = held_out_subsets(data := inferred.inputs)
    others = (one for one in data.subsets if data.own and one.split != "train" and one.split != "id_val")
    subsets = list(dict.fromkeys([*held_out, *(one for one in others if one.split != UNSPLIT or one.is_target)]))
    values = {index: column(index) for index in {one.index for one in subsets}}
    joined = pd.concat([values[one.index][0].iloc[one.rows] for one in subsets])
    starts = np.cumsum([0, *(len(one.rows) for one in subsets)])
    for name, positions in groups_of(joined, values[subsets[0].index][1]).items():
        parts: dict[Subset, Any] = {}
        for subset in dict.fromkeys([*subsets, *data.subsets]):
            start = starts[subsets.index(subset)] if subset in subsets else starts[-1]
            parts |= divided(subset, np.isin(start + np.arange(len(subset.rows)), positions), "ood_test", UNSPLIT)
        yield name, inferred.recut(parts), labels and _among(labels, positions)


def _among(labels: GivenLabels, positions: np.ndarray) -> GivenLabels | None:
    inside = np.isin(labels.rows, positions)
    if inside.sum() < _FEWEST_LABELS:
        return None
    return GivenLabels(positions.searchsorted(labels.rows[inside]), labels.y[inside], labels.weights[inside], 0)
