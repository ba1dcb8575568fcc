"""Whether and how to adapt to one target, from evidence that needs none of its labels. docs/fit.md has the reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..api.batch import Batch
from ..api.dataset import NodeData
from ..evaluation.diagnosis.estimate import judge_without_labels
from ..evaluation.diagnosis.signals import Evidence, as_sure_as
from .policy import DEEP, NEAR

FEWEST_NODES = 100
"""Fewer show their class shares too roughly."""
SHARES_HOLD = 0.16
"""InfoMax forces the source's class shares on the target, and loses about half of what they moved."""
LOST_CONFIDENCE = {"SelfTraining": 0.04, "InfoMax": 0.10}
WITHIN_REACH = 0.10
LARGEST_LAG = 0.03
REBALANCING = 1.5
STEPS: dict[str, dict[str, dict[str, float]]] = {
    "InfoMax": {"InfoMax": {"weight": 0.2, "balance": 3.0, "steps": 60}, "SelfTraining": {"rounds": 1, "share": 0.9}},
    "SelfTraining": {"SelfTraining": {"rounds": 2, "warmup": 30}},
}
"""The adaptations of each way to adapt, in order."""


@dataclass(frozen=True)
class Decision:
    reason: str
    adaptation: str | None = None
    candidates: Sequence[str] = ()
    """Those that are adapted."""

    def overruled(self, because: str) -> "Decision":
        return Decision(f"{self.reason}, but {because}")


def decide(evidence: Evidence, reach: float, lags: Mapping[str, float]) -> Decision:
    """`reach` is the share of the target's nodes that have a training node as a neighbour.

    `lags` says how far each candidate's validation accuracy is below that of their mixture.
    """
    lost, moved, count = evidence.confidence_loss, evidence.share_shift, len(evidence.target)
    if count < FEWEST_NODES:
        return Decision(f"{count} nodes are too few to learn from")
    adaptation, suited = ("SelfTraining", (DEEP, NEAR)) if moved > SHARES_HOLD else ("InfoMax", (DEEP,))
    facts = (
        f"confidence is {100 * abs(lost):.0f} points {'lower' if lost > 0 else 'higher'} than on validation, and the "
        f"predicted class shares moved by {moved:.0%}"
    )
    if lost < LOST_CONFIDENCE[adaptation]:
        return Decision(f"{facts}, so there is little to win")
    if adaptation == "InfoMax" and reach > WITHIN_REACH:
        return Decision(facts).overruled(f"{reach:.0%} of the nodes have a labelled neighbour, which tells more")
    if not (strong := [one.name for one in suited if lags.get(one.name, 1) <= LARGEST_LAG]):
        return Decision(facts).overruled("adapting relies on propagation, whose candidates are weak here")
    why = (
        "InfoMax would force the old shares" if adaptation == "SelfTraining" else "hardly any has a labelled neighbour"
    )
    return Decision(f"{facts}; {why}", adaptation, strong)


def weighted_source(decision: Decision, evidence: Evidence, source: Batch) -> Batch:
    """Where the shares moved, a class that is rare in training may be common in the target, and must be learnt first.

    The predicted shares miss just such a class, so the further they moved, the more the aim is equal shares.
    """
    if decision.adaptation != "SelfTraining":
        return source
    predicted, doubt = evidence.target.shares, _doubt_in_shares(evidence)
    counts = np.bincount(source.y.cpu().numpy(), minlength=len(predicted)).clip(1)
    weights = ((1 - doubt) * predicted + doubt / len(predicted)) / (counts / counts.sum())
    return replace(source, task=replace(source.task, class_weights=tuple(weights.tolist())))


def combine(decision: Decision, evidence: Evidence, adapted: Sequence[np.ndarray]) -> np.ndarray:
    """The final probabilities, from those of the adapted candidates. They are as sure as the estimate allows."""
    final = adapted[0]
    if decision.adaptation == "SelfTraining":
        # The new class shares are unknown, so the further they moved, the less the old ones count.
        before, shares = evidence.target, evidence.validation.shares
        mixture = before.probabilities / shares.clip(0.01 / len(shares)) ** _doubt_in_shares(evidence)
        students = np.mean([as_sure_as(one, before.confidence.mean()) for one in adapted], axis=0)
        final = mixture / mixture.sum(axis=1, keepdims=True) + students
    return as_sure_as(final, judge_without_labels(evidence, final.argmax(axis=1), ()).estimate.score)


def reach_of(data: NodeData, rows: np.ndarray) -> float:
    start, end = data.edge_index
    return float(np.isin(rows, end[data.masks["train"][start]]).mean()) if "train" in data.masks else 0.0


def _doubt_in_shares(evidence: Evidence) -> float:
    return min(REBALANCING * evidence.share_shift, 1)
