"""One seed of a run or of a fit, ready for inference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..api.contracts import Output
from ..config.yaml_files import Layer, merge
from ..errors import UsageError
from ..evaluation.ensemble import Average
from ..evaluation.inference import Outputs
from ..evaluation.problem import Problem
from ..storage.checkpoints import load_state
from ..storage.folders import RunFolder
from ..storage.records import RunRecord
from .adapting import adapted_to, decision_for
from .learnt import Learnt
from .members import InferenceData, Member
from .policy import Policy
from .weighted import WeightedMembers


class Inference(NamedTuple):
    outputs: Outputs
    adapted_by: list[str]


@dataclass(frozen=True)
class SavedModel:
    """A run has one member, which adapts as it is configured to. A fit has several, and a policy that decides."""

    folder: RunFolder
    record: RunRecord
    selection: str
    members: WeightedMembers
    policy: Policy | None = None
    learnt: Learnt | None = None
    """From labels of the target."""

    @classmethod
    def open(cls, folder: RunFolder, selection: str | None, given: Sequence[Layer]) -> "SavedModel":
        if not folder.fit.exists():
            member = Member(folder, selection, given)
            return cls(folder, member.record, member.selection, WeightedMembers([member], [1.0]))
        record = folder.read_result()
        if selection not in (None, record["selection"]):
            raise UsageError(
                f"--select {selection}: this fit was made with {record['selection']}. Fit again to change that."
            )
        if merge(*given).get("adapt"):
            raise UsageError("A fit decides for itself how to adapt. To use --adapt, give the folder of a candidate.")
        members = WeightedMembers.of_fit(folder, record["tried"], given, record.get("balance", 0))
        members.ruled_out = record["ruled_out"]
        learnt = Learnt.load(folder.correction) if "labels" in record else None
        return cls(folder, record, record["selection"], members, Policy.of(record), learnt)

    def validation(self, source: Callable[[], Problem]) -> tuple[Tensor, np.ndarray]:
        """The stored logits, with a column for each class, and the labels: of the set that is nearest the target."""
        validated = self.members.validated(source)
        average = validated.average if self.policy else Average.plain(self.members.leading.task, 1)
        return average.logits(validated.logits(split := validated.splits[-1])), validated.members[0].y[split]

    def infer(self, data: InferenceData, features: bool = False) -> Inference:
        """On the training data, the targets get the stored outputs, and are not adapted to again."""
        found, first = self.members.unadapted(data, features), self.members.each[0]
        adapted_by = [choice.name for choice in first.config.adaptations]
        targets = [subset for subset in data.subsets if subset.is_target and (self.policy or adapted_by)]
        if targets and data.own and first.is_as_stored and (self.policy or not features):
            stored = load_state(self.folder.outputs)
            for subset in (subset for subset in targets if subset.key in stored):
                found[subset] = Output(stored[subset.key].to(subset.graph.device), found[subset].features)
            targets = [subset for subset in targets if subset.key not in stored]
            adapted_by += [one["adaptation"] for one in self.record.get("decisions", {}).values()]
        if self.policy:
            for subset in targets:
                decision = decision_for(subset, self.members, data, self.policy)
                decision, logits = adapted_to(subset, self.members, data, self.policy, decision)
                found[subset] = found[subset] if logits is None else found[subset]._replace(logits=logits)
                adapted_by.append(decision.adaptation or "")
        else:
            found.update(first.adapted(data, targets, features) if targets else {})
            if data.own:
                first.compare_scores(found)
        found = self.learnt.applied(data, found, self.members) if self.learnt else found
        return Inference(found, list(dict.fromkeys(filter(None, adapted_by))))
