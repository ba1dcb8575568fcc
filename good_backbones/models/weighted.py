"""Trained checkpoints with their weights: what a saved model predicts with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from ..api.graph import Graph
from ..config.yaml_files import Layer
from ..evaluation.diagnosis.changes import Changes
from ..evaluation.diagnosis.reliance import Resampling
from ..evaluation.diagnosis.signals import Predicted, Signals, Validated
from ..evaluation.ensemble import Average, Ensemble
from ..evaluation.inference import Outputs
from ..evaluation.problem import Problem
from ..evaluation.subsets import Subset
from ..storage.folders import RunFolder
from .members import InferenceData, Member


def is_kept(tried: Mapping[str, Any]) -> bool:
    """Whether a candidate is a member of its fit."""
    return bool(tried["weight"] or tried.get("in_reserve"))


@dataclass
class WeightedMembers:
    each: Sequence[Member]
    weights: Sequence[float]
    names: Sequence[str] = ()
    """Those of a fit's candidates, which are calibrated before they are averaged."""
    balance: float = 0.0
    """How far the rarer classes are favoured."""
    ruled_out: Sequence[str] = ()
    """The ways to adapt that did harm on OOD validation."""
    _validated: Validated | None = field(default=None, init=False)

    @classmethod
    def of_fit(
        cls, folder: RunFolder, tried: Sequence[Mapping[str, Any]], given: Sequence[Layer], balance: float = 0.0
    ) -> "WeightedMembers":
        used = [one for one in tried if is_kept(one)]
        each = [Member(RunFolder(folder.path.resolve().parent / one["dir"]), None, given) for one in used]
        return cls(each, [one["weight"] for one in used], [one["name"] for one in used], balance)

    @classmethod
    def joined(cls, seeds: Sequence["WeightedMembers"]) -> "WeightedMembers":
        """The members of several seeds, as a diagnosis sees them."""
        if len(seeds) == 1:
            return seeds[0]
        return cls(
            [member for seed in seeds for member in seed.each],
            [weight for seed in seeds for weight in seed.weights],
            [name for seed in seeds for name in seed.names],
            fmean(seed.balance for seed in seeds),
            [name for seed in seeds for name in seed.ruled_out],
        )

    @property
    def leading(self) -> Member:
        return self.each[int(np.argmax(self.weights))]

    def validated(self, source: Callable[[], Problem]) -> Validated:
        if self._validated is None:
            stored = [member.validation(source) for member in self.each]
            self._validated = Validated(self.leading.task, stored, self.weights, self.balance)
            if not self.names:
                self._validated.served = Average.plain(self.leading.task, len(self.each))
        return self._validated

    def predictor(self, graph: Graph, source: Callable[[], Problem]) -> Ensemble:
        return Ensemble([member.restored(graph) for member in self.each], self._average(source))

    def unadapted(self, data: InferenceData, features: bool = False) -> Outputs:
        """What `predictor` gives, from passes that are kept. The features are those of the leading member."""
        each = [member.unadapted(data, features and member is self.leading) for member in self.each]
        return self._average(data.source).outputs(each)

    def predicted(self, data: InferenceData, subsets: Sequence[Subset]) -> Signals:
        """The signals in the predictions alone."""
        validated = self.validated(data.source)
        target = Predicted(validated.average, [member.statistics(data, subsets) for member in self.each])
        return Signals(validated, target, len(set(self.names)) > 1)

    def signals(self, data: InferenceData, subsets: Sequence[Subset]) -> Signals:
        """With those in the data, which take further passes and are kept."""
        if (key := (*self.each, *subsets)) not in data.signals:
            found, largest = self.predicted(data, subsets), max(subsets, key=lambda subset: len(subset.rows))
            known = found.validated
            reliance = Resampling(partial(self.predictor, source=data.source), largest, known.variation)
            changes = Changes.of(known.profile, known.samples, data.data, subsets, reliance)
            data.signals[key] = replace(found, changes=changes)
        return data.signals[key]

    def _average(self, source: Callable[[], Problem]) -> Average:
        return self.validated(source).average if self.names else Average.plain(self.leading.task, len(self.each))
