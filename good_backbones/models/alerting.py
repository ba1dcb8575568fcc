"""`predict --alerts`: which rows may raise one, what the threshold is calibrated on, and what it then promises."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
from torch import Tensor

from ..api.task import Task
from ..errors import UsageError
from ..evaluation.inference import Outputs
from ..evaluation.labels.alerts import AlertRule, Alerts, alerts_of
from ..evaluation.subsets import UNSPLIT, Subset
from .diagnosing import held_out_subsets
from .labelled import Labelled
from .members import InferenceData

Columns = dict[str, dict[Subset, np.ndarray]]
_FEW = 10


def alert_columns(
    rule: AlertRule,
    task: Task,
    data: InferenceData,
    found: Outputs,
    labelled: Labelled | None,
    validation: Callable[[], tuple[Tensor, np.ndarray]],
) -> tuple[Columns, dict[str, Any]]:
    """With the facts that `predict` reports. Only the test rows and those without a label can raise an alert."""
    names, about = data.data.class_names, _positives(task)
    unsplit = [one for one in data.subsets if one.split == UNSPLIT and (data.own and one.is_target)]
    if not (subsets := list(dict.fromkeys([*held_out_subsets(data), *unsplit]))):
        raise UsageError("The run has no test nodes to raise alerts for. Give another graph with --dataset.")
    scores = np.concatenate([task.decode(found[one].logits.double()).cpu().numpy() for one in subsets])
    if labelled:
        labelled.refuse_one_sided()
        known, y = scores[labelled.labels.rows], labelled.labels.y
    else:
        logits, y = validation()
        known = task.decode(logits.double()).numpy()
    columns: Columns = {}
    each, starts = {}, np.cumsum([len(one.rows) for one in subsets])[:-1]
    for index in about:
        labels, truth = (y == index).astype(float) if task.has_classes else y[:, index], np.full(len(scores), np.nan)
        if labelled:
            truth[labelled.labels.rows] = labels
        given = ~np.isnan(labels)
        alerts = alerts_of(rule, scores[:, index], truth, known[given, index], labels[given])
        raised = {one: np.zeros(len(one.rows), bool) for one in data.subsets}
        raised.update(zip(subsets, np.split(alerts.raised, starts), strict=True))
        columns["alert" if len(about) == 1 else f"alert_{names[index]}"] = raised
        each[names[index]] = _facts(alerts, names[index], int(labels[given].sum()), data.data.noun)
        if tied := int((scores[~alerts.raised, index] == alerts.threshold).sum()):
            each[names[index]]["notes"].append(f"{tied:,} later rows have the threshold's very score, and raise none.")
    basis = (
        f"That is calibrated on {len(y):,} labels of the target."
        if labelled
        else f"That is calibrated on {len(y):,} validation nodes, and a shift changes it. `goodb audit` and --labels "
        "measure it on the target."
    )
    notes = [*(note for one in each.values() for note in one.pop("notes")), basis]
    facts = next(iter(each.values())) if len(about) == 1 else {"by_label": each}
    return columns, {**facts, "basis": "labels" if labelled else "validation", "notes": notes}


def _positives(task: Task) -> list[int]:
    if task.has_probabilities and not task.has_classes:
        return list(range(task.num_classes))
    if not task.has_classes or task.num_classes != 2:
        what = f"{task.num_classes} classes" if task.has_classes else "numbers"
        raise UsageError(f"Alerts are for one of two classes, or for yes-or-no labels, and this model predicts {what}.")
    return [1 if task.positive_class is None else task.positive_class]


def _facts(alerts: Alerts, name: str, positives: int, noun: str) -> dict[str, Any]:
    count, rows = int(alerts.raised.sum()), len(alerts.raised)
    facts: dict[str, Any] = {
        "count": count,
        "of": rows,
        "threshold": alerts.threshold,
        "precision": None,
        "recall": None,
    }
    if alerts.precision is None or alerts.recall is None:
        words = f"No alert for '{name}': the best precision to expect at any threshold is {alerts.best_precision:.1%}."
    else:
        facts |= {"precision": asdict(alerts.precision), "recall": asdict(alerts.recall)}
        words = (
            f"{count:,} of {rows:,} {noun}s raise an alert for '{name}', from a threshold of {alerts.threshold:.4g}. "
            f"Expect a precision of {alerts.precision} and a recall of {alerts.recall}."
        )
    few = f"Only {positives} of the labels that it rests on are '{name}', so this is rough."
    return {**facts, "notes": [words, *[few] * (positives < _FEW)]}
