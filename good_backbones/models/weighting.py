"""How much each candidate counts."""

from collections.abc import Sequence

import numpy as np
import torch

from ..api.metric import Predictions
from ..api.task import Task
from ..evaluation.diagnosis.signals import Validated
from ..evaluation.diagnosis.validation import ValidationOutputs
from .policy import Weighting

_ROUNDS = 300
_BALANCES = (0.0, 0.25, 0.5, 0.75, 1.0)


def stacked_weights(task: Task, members: Sequence[ValidationOutputs], policy: Weighting) -> np.ndarray:
    """Those under which the validation labels are likeliest (Smyth and Wolpert 1999), by EM."""
    equal = Validated(task, members, [1] * len(members))
    likelihoods, counts = [], []
    for split in equal.splits:
        y, by_class = torch.from_numpy(members[0].y[split]), equal.average.by_class
        each = equal.average.by_member(equal.logits(split))
        losses = np.stack([by_class.losses(by_class.encode(values), y).numpy() for values in each])
        if not task.has_probabilities:  # errors of numbers count against their usual size, as in a Laplace density
            losses = (losses - losses.min(axis=0)) / max(np.abs(losses.mean(axis=1)).min(), 1e-12)
        likelihoods.append(np.exp(-losses))
        counts.append(np.full(len(y), 1 if split == equal.splits[-1] else policy.id_against_ood))
    likelihood, count = np.concatenate(likelihoods, axis=1) + 1e-12, np.concatenate(counts)
    weights = equal.average.weights
    for _ in range(_ROUNDS):
        shares = weights[:, None] * likelihood / (weights @ likelihood)
        weights = (shares @ count + policy.prior_nodes / len(weights)) / (count.sum() + policy.prior_nodes)
    weights[weights < policy.smallest_weight] = 0
    return weights / weights.sum()


def best_balance(
    task: Task, members: Sequence[ValidationOutputs], weights: Sequence[float], policy: Weighting
) -> float:
    """How far to even out the classes. The likeliest class is no best answer to a metric such as macro F1."""

    def gain(balance: float) -> float:
        validated = Validated(task, members, weights, balance)
        split, metric = validated.splits[-1], task.scorer
        assert metric is not None
        score = metric.score(
            Predictions(
                validated.average.logits(validated.logits(split)).numpy(), members[0].y[split], task.positive_class
            )
        )
        return (score if metric.higher_is_better else -score) - policy.gain_per_balance * balance

    return 0.0 if task.metric == "accuracy" or not task.has_classes else max(_BALANCES, key=gain)
