"""Diagnose a saved model on the nodes that it was not trained or selected on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.rows import Rows
from ..errors import UsageError
from ..evaluation.diagnosis.diagnosis import Diagnosis, unfamiliarity
from ..evaluation.diagnosis.estimate import Coefficients
from ..evaluation.diagnosis.signals import Answers
from ..evaluation.diagnosis.similarity import smiles_of
from ..evaluation.diagnosis.validation import nodes_of
from ..evaluation.final_scores import applicable_metrics
from ..evaluation.inference import Outputs, decoded
from ..evaluation.subsets import UNSPLIT, Subset
from ..registry import catalogue
from .adapting import on_ranks
from .members import InferenceData
from .policy import Policy
from .weighted import WeightedMembers


def held_out_subsets(data: InferenceData) -> list[Subset]:
    """The OOD test nodes, or else whichever took no part in training and in choosing the epoch."""
    by_split = ([one for one in data.subsets if one.split == split] for split in ("ood_test", "id_test", UNSPLIT))
    return next(filter(None, by_split), [])


def diagnosis_of(
    members: WeightedMembers, data: InferenceData, found: Outputs, is_adapted: bool, policy: Policy | None
) -> Diagnosis:
    """`found` are the final outputs, after any adaptation."""
    if not (subsets := held_out_subsets(data)):
        raise UsageError("The run has no test nodes to diagnose. Give another graph with --dataset.")
    task, classes = members.leading.task, members.leading.record["dataset"]["class_names"]
    metrics = applicable_metrics(task, catalogue(members.leading.config.general.plugin))
    is_older = not members.leading.validation(data.source).samples and not members.leading.record.get("exported")
    coefficients = Coefficients() if is_older and not policy else (policy or Policy.current()).coefficients(data.data)

    def of(some: Sequence[Subset]) -> Diagnosis:
        final = Answers.of(chunk for subset in some for chunk in decoded(task, found[subset].logits))
        signals = members.signals(data, some)
        if ranked := policy and on_ranks(
            members, data, some, policy.adapting
        ):  # another model, with its own validation
            signals = replace(ranked.predicted(data, some), changes=signals.changes)
        return Diagnosis.of(signals, final, data.data, some, classes, is_adapted and not ranked, coefficients, metrics)

    if len({subset.index for subset in subsets}) == 1:
        return of(subsets)
    return of(subsets).as_mean_of([(one.name, of([one])) for one in subsets])


def unfamiliarity_of(members: WeightedMembers, data: InferenceData) -> dict[Subset, np.ndarray]:
    smiles = {subset: smiles_of(Rows(nodes_of(data.data, [subset]))) for subset in data.subsets}
    return {subset: unfamiliarity(members.predicted(data, [subset]), smiles[subset]) for subset in data.subsets}
