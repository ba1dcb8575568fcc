"""`diagnose --by`: a diagnosis of each period or group."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import torch

from ..api.contracts import Output
from ..data.given_labels import GivenLabels
from ..data.own.grouping import groups_of
from ..evaluation.inference import Outputs
from ..evaluation.subsets import UNSPLIT, Subset
from .diagnosing import held_out_subsets
from .members import InferenceData

Column = Callable[[int], tuple[pd.Series, str | None]]
"""Gives a value for each node of the graph with this index, and the period that they are to be rounded to."""
_FEWEST_LABELS = 10


def by_groups(
    data: InferenceData, found: Outputs, labels: GivenLabels | None, column: Column
) -> Iterator[tuple[str, InferenceData, Outputs, GivenLabels | None]]:
    """Each group's name, with data in which it is the test set. Of a run's own data, OOD validation counts too."""
    held_out = held_out_subsets(data)
    others = (one for one in data.subsets if data.own and one.split != "train" and one.split != "id_val")
    subsets = list(dict.fromkeys([*held_out, *(one for one in others if one.split != UNSPLIT or one.is_target)]))
    values = {index: column(index) for index in {one.index for one in subsets}}
    joined = pd.concat([values[one.index][0].iloc[one.rows] for one in subsets])
    starts = np.cumsum([0, *(len(one.rows) for one in subsets)])
    for name, positions in groups_of(joined, values[subsets[0].index][1]).items():
        parts: dict[Subset, tuple[Subset, torch.Tensor]] = {}
        for subset in data.subsets:
            start = starts[subsets.index(subset)] if subset in subsets else starts[-1]
            inside = np.isin(start + np.arange(len(subset.rows)), positions)
            for split, mask in (("ood_test", inside), (UNSPLIT, ~inside)):
                if len(some := torch.from_numpy(np.flatnonzero(mask))):
                    parts[subset.part(some, split)] = subset, some
        parts = dict(sorted(parts.items(), key=lambda item: [*subsets, *data.subsets].index(item[1][0])))

        def cut(outputs: Outputs, parts: dict = parts) -> Outputs:
            return {part: Output(*(side[some] for side in outputs[whole])) for part, (whole, some) in parts.items()}

        yield name, data.recut(list(parts), cut), cut(found), labels and _among(labels, positions)


def _among(labels: GivenLabels, positions: np.ndarray) -> GivenLabels | None:
    inside = np.isin(labels.rows, positions)
    if inside.sum() < _FEWEST_LABELS:
        return None
    return GivenLabels(positions.searchsorted(labels.rows[inside]), labels.y[inside], labels.weights[inside], 0)
