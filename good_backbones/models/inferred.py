"""A model's outputs on some data, and other ways to divide its rows into subsets."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..api.contracts import Output
from ..evaluation.inference import Outputs
from ..evaluation.subsets import UNSPLIT, Subset
from .diagnosing import held_out_subsets
from .members import InferenceData

Parts = Mapping[Subset, tuple[Subset, Tensor | slice]]
"""For each new subset, the old one and its rows in that."""


class Inferred(NamedTuple):
    inputs: InferenceData
    outputs: Outputs
    adapted_by: list[str]
    learnt: int = 0
    """The rows whose labels the model has learnt from, although they are not in a training split."""
    is_all_learnt: bool = False

    def recut(self, parts: Parts) -> "Inferred":
        def cut(found: Outputs) -> Outputs:
            return {part: Output(*(side[some] for side in found[whole])) for part, (whole, some) in parts.items()}

        return self._replace(inputs=self.inputs.recut(list(parts), cut), outputs=cut(self.outputs))

    def with_known(self, count: int) -> "Inferred":
        """Of one whole graph, whose first `count` nodes are then no target. A diagnosis reads them as neighbours."""
        (whole,) = self.outputs
        pieces = ((UNSPLIT, slice(count)), (whole.split, slice(count, None)))
        return self.recut({whole.part(some, split): (whole, some) for split, some in pieces})

    def without_learnt(self, is_learnt: Callable[[Subset], np.ndarray]) -> "Inferred":
        """Such rows count as training rows, which no diagnosis, audit or alert is about. All rows cannot."""
        subsets = self.inputs.subsets
        open_ones = (
            [one for one in subsets if one.split != "train"] if self.inputs.own else held_out_subsets(self.inputs)
        )
        masks = {subset: is_learnt(subset) for subset in open_ones}
        if not (count := sum(int(mask.sum()) for mask in masks.values())):
            return self
        if all(mask.all() for mask in masks.values()):
            return self._replace(learnt=count, is_all_learnt=True)
        parts: dict[Subset, tuple[Subset, Tensor | slice]] = {}
        for subset in subsets:
            mask = masks.get(subset, np.zeros(len(subset.rows), bool))
            parts |= divided(subset, mask, "train", subset.split)
        return self.recut(parts)._replace(learnt=count)


def divided(subset: Subset, mask: np.ndarray, inside: str, outside: str) -> Parts:
    """Into the rows of `mask` and the others, with these names of splits."""
    pieces = ((split, torch.from_numpy(np.flatnonzero(one))) for split, one in ((inside, mask), (outside, ~mask)))
    return {subset.part(some, split): (subset, some) for split, some in pieces if len(some)}
