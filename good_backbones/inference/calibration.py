"""Temperature scaling (Guo, Pleiss, Sun and Weinberger: On Calibration of Modern Neural Networks. ICML 2017)."""

import math

import numpy as np

from ..api.inference import Calibration
from ..api.metric import Predictions

_TEMPERATURES = (0.02, 50.0)
_HALVINGS = 24
_MOST_NODES = 20_000


def calibrate(predictions: Predictions) -> Calibration:
    predictions = predictions[np.arange(0, len(predictions), math.ceil(len(predictions) / _MOST_NODES))]
    logits, count = predictions.log_probabilities, len(predictions)
    # Labels smoothed by one node's worth (Platt 1999), so that a few nodes that are all right give no certainty.
    labelled = (count * logits[np.arange(count), predictions.y].mean() + logits.mean()) / (count + 1)
    low, high = _TEMPERATURES
    for _ in range(_HALVINGS):  # the loss is convex in 1 / temperature, and this finds the zero of its slope
        temperature = math.sqrt(low * high)
        probabilities = Predictions(logits / temperature, predictions.y).probabilities
        too_sure = (probabilities * logits).sum(axis=1).mean() > labelled
        low, high = (temperature, high) if too_sure else (low, temperature)
    return Calibration(temperature, probabilities.mean(axis=0).tolist())
