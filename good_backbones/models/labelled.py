"""A model's outputs on a target, together with some of that target's labels."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..api.task import Task
from ..data.given_labels import GivenLabels, read_given_labels
from ..data.own.options import TableOptions
from ..errors import UsageError
from ..evaluation.diagnosis.diagnosis import Diagnosis
from ..evaluation.diagnosis.verdict import absent_labels
from ..evaluation.final_scores import applicable_metrics
from ..evaluation.inference import Outputs
from ..evaluation.labels.intervals import estimates_of
from ..evaluation.labels.sampling import is_sample
from ..registry import Catalogue
from .diagnosing import held_out_subsets
from .learnt import Learnt, population_of
from .members import InferenceData

LEARNT_ELSEWHERE = (
    "The model was corrected with labels of other nodes, which this estimate cannot credit. `goodb audit` would tell."
)
_BIASED = "calibration_error"
"""A few labels show one where there is none, and no resampling reveals that."""
_SPELLING = ("decimal", "text_encoding", "id_column", "label_column")
_MISSES = 3
"""If the model expects so many of another class among some rows, they were hardly picked by their scores."""
_FEW = 20
_FEW_OF_A_CLASS = 5


@dataclass(frozen=True, eq=False)
class Labelled:
    task: Task
    data: InferenceData
    found: Outputs
    labels: GivenLabels
    learnt: Learnt | None = None
    """By a fit, from these labels or from others."""
    is_recalibrated: bool = False

    def refuse_one_sided(self) -> None:
        """Reviewers often mark the positives alone. A model that is fitted to those takes every row for one."""
        if not self.task.has_probabilities:
            return
        (rows, y, _, empty), chances = self.labels, self.task.decode(self.logits.double()).numpy()
        for index, name in enumerate(self.data.data.class_names[: chances.shape[1]]):
            column = y == index if self.task.has_classes else y[:, index]
            known = ~np.isnan(column)
            is_partial = empty > 0 or not known.all() or (1 - chances[rows[known], index]).sum() > _MISSES
            if known.any() and column[known].all() and chances[:, index].mean() < 0.5 and is_partial:
                raise UsageError(
                    f"Every label that is given says '{name}', which the model expects for few rows. Such labels "
                    "cannot correct it. Also label the rows that were checked and are not that."
                )

    @classmethod
    def of(
        cls, task: Task, data: InferenceData, found: Outputs, labels: GivenLabels | None, learnt: Learnt | None
    ) -> "Labelled | None":
        """Without `labels`, a fit still has those that it learnt from, on the nodes that they were drawn from."""
        if labels:
            return cls(task, data, found, labels, learnt)
        if learnt is None or population_of(data).digest != learnt.digest:
            return None
        return stored if (stored := cls(task, data, found, learnt.labels, learnt)).is_learnt.all() else None

    @cached_property
    def is_learnt(self) -> np.ndarray:
        """For each label, whether the model has learnt from it. Its output then comes from a fold that has not."""
        if self.is_recalibrated or self.learnt is None:
            return np.full(len(self.labels.rows), self.is_recalibrated)
        return self.learnt.folds_in(self.data, held_out_subsets(self.data))[self.labels.rows] >= 0

    @cached_property
    def logits(self) -> Tensor:
        """Of the whole population."""
        return held_out_logits(self.data, self.found)

    @cached_property
    def is_sample(self) -> bool:
        return is_sample(self.task, self.logits, self.labels.rows, self.labels.weights)

    def recalibrated(self) -> "Labelled":
        """With the labels that are new to the model."""
        if self.is_learnt.all():
            return self
        self.refuse_one_sided()
        new = GivenLabels._make([*(one[~self.is_learnt] for one in self.labels[:-1]), self.labels.empty])
        found = Learnt.of(self.task, self.data, self.found, new, None).applied(self.data, self.found, None, self.learnt)
        return replace(self, found=found, is_recalibrated=True)

    def measured(self, diagnosis: Diagnosis, plugins: Catalogue) -> Diagnosis:
        task, (rows, y, weights, _) = self.task, self.labels
        metrics = applicable_metrics(task, plugins)
        if task.metric != _BIASED:
            metrics.pop(_BIASED, None)
        sample = task.paired(self.logits[rows], torch.from_numpy(y))
        drawn = (weights, len(self.logits)) if self.is_sample else (np.ones(len(rows)), math.inf)
        estimates = estimates_of(metrics, sample, *drawn)
        if not estimates.keys() & {"accuracy", task.metric}:
            raise UsageError(f"The {task.metric} is undefined on these {len(rows):,} labels. Label more nodes.")
        if _BIASED in estimates:
            estimates[_BIASED] = replace(estimates[_BIASED], low=0.0)
        found = replace(diagnosis.measured(estimates, self.words(), self.is_sample), labelled=(sample, drawn[0]))
        absent = list(absent_labels(y, self.data.data.class_names, "labelled"))
        return replace(found, verdict="unknown", reasons=absent) if absent else found

    def facts(self) -> dict[str, Any]:
        """For the JSON of `predict`."""
        counts = {"used": len(self.labels.rows), "empty": self.labels.empty}
        return {**counts, "is_sample": self.is_sample, "recalibrated": self.is_recalibrated, "notes": self.words()}

    def words(self) -> list[str]:
        """What a reader of the estimates should know."""
        (rows, y, _, empty), names = self.labels, self.data.data.class_names
        count, nodes = len(rows), len(self.logits)
        if not self.is_sample:
            words = [
                f"The {count:,} labelled nodes are plainly no sample of all {nodes:,}: the model's predictions for "
                "them differ. The score is for those rows alone. `goodb audit` draws a sample."
            ]
        else:
            words = [f"The estimate comes from the labels of {count:,} of the {nodes:,} nodes."]
        if empty:
            some = "1 row of the file is" if empty == 1 else f"{empty:,} rows of the file are"
            words.append(f"{some} still empty, and left out. That biases the score if the hard cases were skipped.")
        if self.is_learnt.any():
            words.append("Each label is scored by a model that did not learn from it.")
        if len(held_out_subsets(self.data)) > 1:
            words.append("It is the score of all the graphs' nodes together, and not the mean over the graphs.")
        sizes = np.bincount(y, minlength=self.task.num_classes) if self.task.has_classes else np.array([_FEW])
        if count < min(_FEW, nodes):
            words.append("With so few labels, the intervals of all metrics but accuracy are rough.")
        elif count < nodes and sizes.min() < _FEW_OF_A_CLASS:
            words.append(
                f"The class '{names[sizes.argmin()]}' has {sizes.min()} of the labels, so the metrics that depend on "
                "each class are rough, or left out where they are undefined."
            )
        return words


def given_labels(
    source: Any, data: InferenceData, task: Task, options: dict[str, Any], without_learnt: bool = False
) -> GivenLabels:
    """`options` are the keys of `dataset`, which say how the user's tables are spelt."""
    spelling = TableOptions(**{key: options[key] for key in _SPELLING if key in options})
    population = replace(population_of(data), without_learnt=without_learnt)
    labels = read_given_labels(source, population, data.data.class_names[: task.num_classes], spelling)
    task.check_labels(labels.y, data.data.class_names)
    return labels


def held_out_logits(data: InferenceData, found: Outputs) -> Tensor:
    return torch.cat([found[subset].logits.cpu() for subset in held_out_subsets(data)])
