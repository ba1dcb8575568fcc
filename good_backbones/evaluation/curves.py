"""The confusion matrix and the precision-recall curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from ..api.metric import Predictions

MOST_CLASSES = 50
_POINTS = 50


def pooled(parts: Sequence[Predictions]) -> Predictions:
    if len(parts) == 1:
        return parts[0]
    logits, y = (np.concatenate([getattr(one, name) for one in parts]) for name in ("logits", "y"))
    return Predictions(logits, y, parts[0].positive_class)


def curves(predictions: Predictions, weights: np.ndarray | None = None) -> dict[str, Any]:
    """`confusion` has a row for each true class. `precision_recall` is of the positive one of two classes."""
    y, count = predictions.y, predictions.num_classes
    if y.ndim > 1 or count > MOST_CLASSES or y.max(initial=0) >= count:
        return {}
    cells = np.bincount(y * count + predictions.classes, weights, count * count)
    found: dict[str, Any] = {"confusion": cells.reshape(count, count).round().astype(int).tolist()}
    positive = 1 if predictions.positive_class is None else predictions.positive_class
    if count == 2 and (y == positive).any():
        margins = predictions.logits[:, positive].astype(np.float64) - predictions.logits[:, 1 - positive]
        found["precision_recall"] = _precision_recall(margins, y == positive, weights)
    return found


def _precision_recall(margins: np.ndarray, truth: np.ndarray, weights: np.ndarray | None) -> dict[str, list[float]]:
    """At the first threshold that reaches each of some even steps of recall."""
    order = np.argsort(-margins, kind="stable")
    weights = np.ones(len(order)) if weights is None else weights[order]
    ends = np.flatnonzero(np.diff(margins[order], append=-np.inf))
    hits, alerts = (weights * truth[order]).cumsum()[ends], weights.cumsum()[ends]
    at = np.unique((hits / hits[-1]).searchsorted(np.linspace(0, 1, _POINTS + 1)[1:]))
    points = {"threshold": expit(margins[order][ends]), "precision": hits / alerts, "recall": hits / hits[-1]}
    return {name: values[at].round(6).tolist() for name, values in points.items()}
