"""Judge the seeds of a saved model together: without labels, and with those that a new graph has."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..api.dataset import UNLABELLED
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
    mixture = Mixture([one.reference(subject.source) for one in members], [w for seed in seeds for w in seed.weights])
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
    final = torch.cat([probabilities[part] for part in parts]).cpu().numpy()
    classes = seeds[0].record["dataset"]["class_names"]
    return Diagnosis.of(evidence_of(seeds, subject, parts), final, subject.data, parts, classes)


def true_scores(subject: Subject, probabilities: dict[Part, Tensor], task: Task) -> dict[str, Any]:
    """A label that training lacks counts as an error, and leaves only the accuracy defined."""
    y = torch.cat([part.y for part in subject.parts]).cpu().numpy()
    if not (labelled := y != UNLABELLED).any():
        return {}
    rows = torch.cat([probabilities[part] for part in subject.parts]).cpu().numpy()
    predictions = Predictions(log(rows[labelled]), y[labelled])
    scores = {"accuracy": float(np.mean(predictions.classes == predictions.y))}
    if y.max() < task.num_classes and task.scorer and math.isfinite(score := task.scorer.score(predictions)):
        scores[task.metric] = float(score)
    return {"labelled": len(predictions), "scores": scores}
