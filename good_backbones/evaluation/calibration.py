"""Temperature scaling (Guo, Pleiss, Sun and Weinberger: On Calibration of Modern Neural Networks. ICML 2017)."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..api.inference import Calibration
from ..api.metric import Predictions
from ..api.task import Task

_TEMPERATURES = (0.02, 50.0)
_HALVINGS = 24
_MOST_NODES = 20_000


def calibrated(task: Task, logits: Tensor | np.ndarray, y: Tensor | np.ndarray) -> Calibration:
    if not task.has_probabilities:
        return Calibration(1.0, [])
    return calibrate(task.as_classes(task.paired(torch.as_tensor(logits), torch.as_tensor(y))))


def calibrate(predictions: Predictions) -> Calibration:
    predictions = predictions[np.arange(0, len(predictions), math.ceil(len(predictions) / _MOST_NODES))]
    logits, count = predictions.log_probabilities, len(predictions)
    # Labels smoothed by one node's worth (Platt 1999), so that a few nodes that are all right give no certainty.
    labelled = (count * logits[np.arange(count), predictions.y].mean() + logits.mean()) / (count + 1)

    def probabilities(temperature: float) -> np.ndarray:
        return Predictions(logits / temperature, predictions.y).probabilities

    # The loss is convex in 1 / temperature, and this finds the zero of its slope.
    best = _temperature_where(lambda temperature: (probabilities(temperature) * logits).sum(axis=1).mean() > labelled)
    return Calibration(best, probabilities(best).mean(axis=0).tolist())


def with_confidence(probabilities: np.ndarray, confidence: float) -> np.ndarray:
    """At the temperature that gives this mean confidence."""

    def at(temperature: float) -> np.ndarray:
        return Predictions(np.log(probabilities.clip(1e-30)) / temperature, np.zeros(0)).probabilities

    return at(_temperature_where(lambda temperature: at(temperature).max(axis=1).mean() > confidence))


def _temperature_where(is_too_sure: Callable[[float], bool]) -> float:
    """The one at which a model stops being too sure, by bisection."""
    low, high = _TEMPERATURES
    for _ in range(_HALVINGS):
        temperature = math.sqrt(low * high)
        low, high = (temperature, high) if is_too_sure(temperature) else (low, temperature)
    return temperature
