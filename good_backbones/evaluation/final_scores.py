"""All that the labels say about a chosen model: every metric, by class and group, with intervals and notes."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from ..api.dataset import SPLITS
from ..api.inference import Calibration
from ..api.metric import Metric, Predictions
from ..api.task import Task
from ..nouns import reworded
from ..registry import Catalogue
from ..storage.results import MetricFacts
from .calibration import calibrated
from .curves import curves, pooled
from .inference import Outputs
from .problem import Problem
from .scoring import TESTS, scores
from .subsets import Subset

INTERVAL_ERRORS = 1.96
"""Standard errors on each side of a 95% interval."""
CLEAR_ERRORS = 2.0
"""A score is clearly above chance by this many standard errors."""
NEARLY_ALL = 0.95
_NOT_DOMINANT = 0.85

Paired = dict[Subset, Predictions]


def final_scores(problem: Problem, found: Outputs) -> dict[str, Any]:
    """As a run stores it. A value that is undefined, such as the recall of an absent class, is None."""
    task, scored = problem.task, scores(problem.task, found)
    paired: dict[str, Paired] = {}
    for subset in filter(lambda subset: subset.is_scored, problem.subsets):
        logits, y = subset.labelled(found[subset].logits), subset.labelled(subset.y)
        paired.setdefault(subset.split, {})[subset] = task.paired(logits, y)
    metrics, by_class, notes = _all_metrics(problem, {split: paired[split] for split in SPLITS if split in paired})
    tests = {split: paired[split] for split in TESTS if split in paired}
    chance = [_chance(problem, split, subsets) for split, subsets in tests.items()]
    return {
        **scored,
        "metrics": metrics,
        "by_class": by_class,
        **_groups(problem, tests.get("ood_test", {})),
        "intervals": _intervals(_scorer(problem), scored["scores"], tests),
        **_curves(tests),
        "at_chance": bool(chance) and all(chance),
        "notes": [
            reworded(one, problem.dataset.noun) for one in (*notes, *chance, *_one_answer(problem, found)) if one
        ],
    }


def evaluated(problem: Problem, found: Outputs) -> dict[str, Any]:
    """The final scores of an unadapted model, with its calibration."""
    return {**final_scores(problem, found), "calibration": calibration_of(problem, found)._asdict()}


def calibration_of(problem: Problem, found: Outputs) -> Calibration:
    """On ID validation, or on the only validation set there is."""
    subsets = problem.subsets_in(problem.validation_splits[0])
    logits, y = torch.cat([found[subset].logits for subset in subsets]), torch.cat([subset.y for subset in subsets])
    return calibrated(problem.task, logits, y)


def metric_facts(problem: Problem) -> MetricFacts:
    return facts_of(problem.task, problem.dataset.class_names)


def facts_of(task: Task, classes: Sequence[str]) -> MetricFacts:
    assert task.scorer is not None
    facts = MetricFacts(task.scorer.title or task.metric, task.scorer.higher_is_better, task.scorer.is_share)
    is_named = task.scorer.is_binary and task.positive_class is not None
    return facts.about(classes[task.positive_class or 0]) if is_named else facts


def applicable_metrics(task: Task, plugins: Catalogue) -> dict[str, Metric]:
    """The task's own comes first."""
    assert task.scorer is not None
    metrics = {task.metric: task.scorer}
    for name in plugins.names("metric"):
        with suppress(Exception):  # the run's notes name a plugin's metric that fails
            if metric := task.adapted_metric(plugins.metric(name)):
                metrics.setdefault(name, metric)
    return metrics


def _curves(tests: dict[str, Paired]) -> dict[str, Any]:
    """By name and then by split, over all the graphs of that."""
    found: dict[str, dict] = {}
    for split, subsets in tests.items():
        for name, curve in curves(pooled(list(subsets.values()))).items():
            found.setdefault(name, {})[split] = curve
    return found


def _scorer(problem: Problem) -> Metric:
    assert problem.task.scorer is not None
    return problem.task.scorer


def _all_metrics(problem: Problem, paired: dict[str, Paired]) -> tuple[dict, dict, list[str]]:
    metrics: dict[str, dict] = {split: {} for split in paired}
    by_class: dict[str, dict] = {split: {} for split in paired if split != "train"}
    notes = []
    for name in problem.plugins.names("metric"):
        try:
            if (metric := problem.task.adapted_metric(problem.plugins.metric(name))) is None:
                continue
            for split, subsets in paired.items():
                metrics[split][name] = _mean(map(metric.score, subsets.values()))
                if split in by_class:
                    columns = zip(*map(metric.by_class, subsets.values()), strict=True)
                    by_class[split][name] = dict(zip(problem.dataset.class_names, map(_mean, columns), strict=True))
        except Exception as error:  # a plugin's metric that nobody asked for must not cost a finished training
            notes.append(f"The metric {name} failed and is left out: {type(error).__name__}: {error}")
    return metrics, by_class, notes


def _groups(problem: Problem, tests: Paired) -> dict[str, Any]:
    """The OOD test nodes by their graph, or else by their group."""
    members: Iterable[tuple[str, Predictions]] = ((subset.name, one) for subset, one in tests.items())
    if len(tests) == 1:
        ((subset, predictions),) = tests.items()
        group = problem.dataset.graphs[subset.index].group
        labels = np.array([]) if group is None else group[subset.labelled(torch.from_numpy(subset.rows)).numpy()]
        names = sorted(set(labels), key=_natural)
        # A group is a copy of its logits, so only one exists at a time.
        members = ((str(name), predictions[labels == name]) for name in names if len(names) > 1)
    metric = _scorer(problem)
    groups = {name: {"score": _mean([metric.score(nodes)]), "nodes": len(nodes)} for name, nodes in members}
    known = {name: score for name, group in groups.items() if (score := group["score"]) is not None}
    if len(known) < 2:
        return {"groups": {}, "worst_group": None}
    return {"groups": groups, "worst_group": metric_facts(problem).worst(known, groups)}


def _natural(label: str) -> tuple[float, str]:
    try:
        return float(label.split()[0]), label
    except (ValueError, IndexError):
        return math.inf, label


def _intervals(metric: Metric, means: dict[str, Any], tests: dict[str, Paired]) -> dict[str, list[float]]:
    errors = {split: _error_of_mean(metric.standard_error, subsets) for split, subsets in tests.items()}
    if len(errors) == len(TESTS):
        errors["gap"] = math.hypot(*errors.values())
    intervals = {}
    for name, error in errors.items():
        ends = means[name] + INTERVAL_ERRORS * error * np.array([-1, 1])
        if math.isfinite(error):
            intervals[name] = (ends.clip(0, 1) if metric.is_share and name != "gap" else ends).tolist()
    return intervals


def _chance(problem: Problem, split: str, subsets: Paired) -> str | None:
    """Its words hold no number of one seed, so that the seeds share the note."""
    metric, name, task = _scorer(problem), problem.task.metric, problem.task
    if not task.has_classes:
        floor = _mean(metric.score(task.constant(one.y, one.y)) for one in subsets.values())
        words = f"On {split} the {name} is not clearly better than that of a constant answer"
        return f"{words}, {floor:.4g}." if floor is not None and _is_at_chance(metric, subsets, floor) else None
    if not (metric.is_share and metric.higher_is_better):
        metric, name = problem.plugins.metric("accuracy"), "accuracy"
    counts = np.bincount(np.concatenate([one.y for one in subsets.values()]), minlength=problem.task.num_classes)
    if np.count_nonzero(counts) < 2:  # the notes on the data say so
        return None
    if metric.is_binary and task.positive_class is not None:
        floor = _mean(metric.chance((one.y == task.positive_class).astype(np.int64), 2) for one in subsets.values())
    else:
        floor = _mean(metric.chance(one.y, len(counts)) for one in subsets.values())
    if floor is None or not _is_at_chance(metric, subsets, floor):
        return None
    commonest = problem.dataset.class_names[counts.argmax()]
    return (
        f"On {split} the {name} is not clearly above chance: guessing, or always answering the commonest class "
        f"('{commonest}'), gives {floor:.1%}."
    )


def _is_at_chance(metric: Metric, subsets: Paired, floor: float) -> bool:
    score, error = _mean(map(metric.score, subsets.values())), _error_of_mean(metric.standard_error, subsets)
    return score is not None and (score - floor if metric.higher_is_better else floor - score) <= CLEAR_ERRORS * error


def _one_answer(problem: Problem, found: Outputs) -> Iterator[str]:
    for split in TESTS if problem.task.has_classes else ():
        if not (subsets := problem.subsets_in(split)):
            continue
        answers = torch.cat([problem.task.predictions(found[subset].logits) for subset in subsets]).bincount()
        answer, labels = int(answers.argmax()), torch.cat([subset.labelled(subset.y) for subset in subsets])
        due = ((labels if len(labels) else problem.batch.y) == answer).float().mean()
        if answers[answer] >= NEARLY_ALL * answers.sum() and due < _NOT_DOMINANT:
            name = problem.dataset.class_names[answer]
            yield f"The model answers '{name}' for {NEARLY_ALL:.0%} or more of the {split} nodes."


def _error_of_mean(error: Callable[[Predictions], float], subsets: Paired) -> float:
    return math.hypot(*map(error, subsets.values())) / len(subsets)


def _mean(values: Iterable[float]) -> float | None:
    known = [float(value) for value in values if math.isfinite(value)]
    return math.fsum(known) / len(known) if known else None
