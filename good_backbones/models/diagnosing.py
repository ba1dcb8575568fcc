"""Judge the seeds of a saved model together: without labels, and with those that a new graph has."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch

from ..api.dataset import UNLABELLED
from ..api.mapped import row_blocks
from ..api.metric import Predictions
from ..api.task import Task
from ..errors import UsageError
from ..evaluation.diagnosis.diagnosis import Diagnosis, unfamiliarity
from ..evaluation.diagnosis.signals import Answers, Evidence, Mixture, Side, log
from ..evaluation.inference import Outputs
from ..evaluation.scratch import on_disk
from ..evaluation.subsets import UNSPLIT, Subset
from ..memory import is_large
from .members import SavedSeed, Subject
from .saved import FittedSeed

Seeds = Sequence[SavedSeed | FittedSeed]


def mean_probabilities(task: Task, by_seed: Sequence[Outputs], subset: Subset, rows: slice) -> np.ndarray:
    each = [task.probabilities(found[subset].logits[rows].double()) for found in by_seed]
    return torch.stack(each).mean(dim=0).cpu().numpy()


def unfamiliarity_of(seeds: Seeds, subject: Subject) -> dict[Subset, np.ndarray]:
    mixture = _mixture(seeds, subject)
    validation, _ = mixture.validation(mixture.splits[0])
    return {subset: unfamiliarity(validation, _side(mixture, seeds, subject, [subset])) for subset in subject.subsets}


def held_out_subsets(subject: Subject) -> list[Subset]:
    """The OOD test nodes, or else whichever took no part in training and in choosing the epoch."""
    by_split = (
        [subset for subset in subject.subsets if subset.split == split] for split in ("ood_test", "id_test", UNSPLIT)
    )
    return next(filter(None, by_split), [])


def diagnosis_of(seeds: Seeds, subject: Subject, by_seed: Sequence[Outputs]) -> Diagnosis:
    if not (subsets := held_out_subsets(subject)):
        raise UsageError("The run has no test nodes to judge. Give another graph with --dataset.")
    mixture, is_diverse = _mixture(seeds, subject), any(len(seed.members) > 1 for seed in seeds)
    classes, is_adapted = seeds[0].record["dataset"]["class_names"], any(seed.adapted_by for seed in seeds)

    def of(some: Sequence[Subset]) -> Diagnosis:
        final = Answers.of(block for subset in some for _, block in _blocks(seeds[0].task, by_seed, subset))
        evidence = Evidence(mixture, _side(mixture, seeds, subject, some), is_diverse)
        return Diagnosis.of(evidence, final, subject.data, some, classes, is_adapted)

    return (
        of(subsets)
        if len(subsets) == 1
        else of(subsets).as_mean_of([(subset.name, of([subset])) for subset in subsets])
    )


def true_scores(subject: Subject, by_seed: Sequence[Outputs], task: Task) -> dict[str, Any]:
    """Means over the graphs. A label that training lacks counts as an error, and leaves only the accuracy defined."""
    labels = {subset: subset.y.cpu().numpy() for subset in subject.subsets if subset.is_scored}
    if not labels:
        return {}
    is_defined, accuracies, others = max(y.max() for y in labels.values()) < task.num_classes, [], []
    for subset, y in labels.items():
        known = y != UNLABELLED
        blocks = (block[known[rows]] for rows, block in _blocks(task, by_seed, subset))
        if is_defined and task.scorer and task.metric != "accuracy":
            logs, size = map(log, blocks), 8 * known.sum() * task.num_classes
            predictions = Predictions(on_disk(logs) if is_large(size) else np.concatenate(list(logs)), y[known])
            classes = predictions.classes
            others.append(task.scorer.score(predictions))
        else:
            classes = np.concatenate([block.argmax(axis=1) for block in blocks])
        accuracies.append(np.mean(classes == y[known]))
    scores = {"accuracy": fmean(accuracies)}
    if others and math.isfinite(score := fmean(others)):
        scores[task.metric] = score
    return {"labelled": sum(int((y != UNLABELLED).sum()) for y in labels.values()), "scores": scores}


def _blocks(task: Task, by_seed: Sequence[Outputs], subset: Subset) -> Iterator[tuple[slice, np.ndarray]]:
    for rows in row_blocks(len(subset.rows), task.num_classes):
        yield rows, mean_probabilities(task, by_seed, subset, rows)


def _mixture(seeds: Seeds, subject: Subject) -> Mixture:
    references = [member.reference(subject.source) for seed in seeds for member in seed.members]
    balance = fmean(seed.record.get("balance", 0) for seed in seeds)
    return Mixture(references, [weight for seed in seeds for weight in seed.weights], balance)


def _side(mixture: Mixture, seeds: Seeds, subject: Subject, subsets: Sequence[Subset]) -> Side:
    return mixture.side([member.observer(subject).behaviour(subsets) for seed in seeds for member in seed.members])
