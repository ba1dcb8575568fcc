"""Judge the seeds of a saved model together: without labels, and with those that a new graph has."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..api.metric import Predictions
from ..api.task import Task
from ..diagnosis.diagnosis import Diagnosis
from ..diagnosis.evidence import Evidence, Mixture, log
from ..diagnosis.reference import Behaviour
from ..errors import UsageError
from ..inference.parts import UNSPLIT, Part
from ..inference.stage import Outputs
from .fitted_seed import FittedSeed
from .seed import SavedSeed, Subject

Seeds = Sequence[SavedSeed | FittedSeed]


def mean_probabilities(task: Task, by_seed: Sequence[Outputs]) -> dict[Part, Tensor]:
    return {
        part: torch.stack([task.probabilities(found[part].logits.double()) for found in by_seed]).mean(dim=0)
        for part in by_seed[0]
    }


def evidence_of(seeds: Seeds, subject: Subject, parts: Sequence[Part]) -> Evidence:
    members = [member for seed in seeds for member in seed.members]
    weights, balance = (
        [w for seed in seeds for w in seed.weights],
        fmean(seed.record.get("balance", 0) for seed in seeds),
    )
    mixture = Mixture([one.reference(subject.source) for one in members], weights, balance)
    behaviours = [Behaviour.of(subject.data, one.task, one.unadapted(subject), parts) for one in members]
    return Evidence(mixture, mixture.side(behaviours), has_diverse_members=len(members) > len(seeds))


def judged_parts(subject: Subject) -> list[Part]:
    """The OOD test nodes, or else whichever took no part in training and in choosing the epoch."""
    by_split = ([part for part in subject.parts if part.split == split] for split in ("ood_test", "id_test", UNSPLIT))
    return next(filter(None, by_split), [])


def diagnosis_of(seeds: Seeds, subject: Subject, by_seed: Sequence[Outputs]) -> Diagnosis:
    if not (parts := judged_parts(subject)):
        raise UsageError("The run has no test nodes to judge. Give another graph with --dataset.")
    probabilities = mean_probabilities(seeds[0].task, by_seed)
    classes, is_adapted = seeds[0].record["dataset"]["class_names"], any(seed.adapted_by for seed in seeds)

    def of(some: Sequence[Part]) -> Diagnosis:
        final = torch.cat([probabilities[part] for part in some]).cpu().numpy()
        return Diagnosis.of(evidence_of(seeds, subject, some), final, subject.data, some, classes, is_adapted)

    return of(parts) if len(parts) == 1 else of(parts).as_mean_of([(part.name, of([part])) for part in parts])


def true_scores(subject: Subject, probabilities: dict[Part, Tensor], task: Task) -> dict[str, Any]:
    """Means over the graphs. A label that training lacks counts as an error, and leaves only the accuracy defined."""
    by_graph = [
        Predictions(log(part.labelled(probabilities[part]).cpu().numpy()), part.labelled(part.y).cpu().numpy())
        for part in subject.parts
        if part.is_scored
    ]
    if not by_graph:
        return {}
    scores = {"accuracy": fmean(np.mean(one.classes == one.y) for one in by_graph)}
    is_defined = max(one.y.max() for one in by_graph) < task.num_classes
    if is_defined and task.scorer and math.isfinite(score := fmean(map(task.scorer.score, by_graph))):
        scores[task.metric] = score
    return {"labelled": sum(map(len, by_graph)), "scores": scores}
