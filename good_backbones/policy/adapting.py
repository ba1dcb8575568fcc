"""Whether and how to adapt to one target, from evidence that needs none of its labels."""

from dataclasses import dataclass

import numpy as np

from ..api.batch import Batch
from ..api.inference import Target
from ..diagnosis.evidence import Evidence

FEWEST_NODES = 100
"""Fewer show their class shares too roughly."""
LOST_CONFIDENCE = 0.10
SHARES_HOLD = 0.16
"""InfoMax forces the source's class shares on the target, and loses about half of what they moved."""
WITHIN_REACH = 0.10
LARGEST_LAG = 0.03
OPTIONS = {"InfoMax": {"weight": 0.2, "balance": 3.0}, "SelfTraining": {}}


@dataclass(frozen=True)
class Decision:
    adaptation: str | None
    """The one that is applied to the deep candidate."""
    share: float
    """Of the adapted model in the answer. The rest is the unadapted mixture."""
    reason: str


def decide(evidence: Evidence, reach: float, deep_lag: float) -> Decision:
    """`reach` is the share of the target's nodes that have a training node as a neighbour.

    `deep_lag` is how far the deep candidate's validation accuracy is below the mixture's.
    """
    lost, moved, count = evidence.confidence_loss, evidence.share_shift, len(evidence.target.probabilities)
    fell = f"confidence is {100 * abs(lost):.0f} points {'lower' if lost > 0 else 'higher'} than on validation"
    if count < FEWEST_NODES:
        return Decision(None, 0, f"{count} nodes are too few to learn from")
    if lost < LOST_CONFIDENCE:
        return Decision(None, 0, f"{fell}, so there is little to win")
    if deep_lag > LARGEST_LAG:
        return Decision(None, 0, f"{fell}, but the deep candidate, which adapting builds on, is weak here")
    shares = f"the predicted class shares moved by {moved:.0%}"
    if moved > SHARES_HOLD:
        return Decision("SelfTraining", 0.5, f"{fell}, and {shares}, which rules out InfoMax")
    if reach > WITHIN_REACH:
        return Decision(
            "SelfTraining", 0.5, f"{fell}, and {reach:.0%} of the nodes have a labelled neighbour to learn from"
        )
    return Decision(
        "InfoMax", 1.0, f"{fell}, {shares} only, and {'hardly any' if reach else 'no'} node has a labelled neighbour"
    )


def reach_of(target: Target, source: Batch) -> float:
    if target.graph is not source.graph:
        return 0.0
    start, end = target.graph.edge_index.cpu().numpy()
    return float(np.isin(target.nodes.cpu().numpy(), end[np.isin(start, source.nodes.cpu().numpy())]).mean())
