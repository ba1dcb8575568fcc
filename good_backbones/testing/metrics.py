"""The checks of a metric."""

import math

import numpy as np
import torch

from ..api.dataset import CLASSIFICATION
from ..api.metric import Metric, Predictions
from ..config import Config
from .common import CLASSES, require, small_problem

_NODES = 300


def finite_scores(config: Config) -> None:
    """It gives a number in its declared range."""
    for metric, predictions in _trials(config, signal=1.0):
        score = metric.score(predictions)
        require(isinstance(score, float | int | np.floating) and math.isfinite(score), f"It gives {score!r}.")
        require(not metric.is_share or 0 <= score <= 1, f"It gives {score}, which is no share. Set is_share = False.")
        count = len(metric.by_class(predictions))
        require(
            count == predictions.num_classes, f"by_class gives {count} values for {predictions.num_classes} classes."
        )


def direction(config: Config) -> None:
    """Right answers beat wrong ones in its declared direction."""
    for metric, right in _trials(config, signal=8.0):
        wrong = Predictions(right.logits, (right.y + 1) % (right.num_classes if right.y.ndim == 1 else 2))
        require(
            (metric.score(right) - metric.score(wrong)) * (1 if metric.higher_is_better else -1) > 0,
            "Wrong answers score no worse than right ones, so the worst epoch would be chosen. Check higher_is_better.",
        )


def order_of_nodes(config: Config) -> None:
    """The order of the nodes does not matter."""
    for metric, predictions in _trials(config, signal=1.0):
        shuffled = predictions[np.random.default_rng(0).permutation(_NODES)]
        require(
            math.isclose(metric.score(shuffled), metric.score(predictions), rel_tol=1e-5), "It depends on the order."
        )


def small_groups(config: Config) -> None:
    """It copes with one class or one node. NaN is a fine answer, and an error is not."""
    for metric, predictions in _trials(config, signal=1.0):
        for nodes in (predictions.y.reshape(_NODES, -1)[:, 0] == 0, np.arange(1)):
            require(not math.isinf(metric.score(predictions[nodes])), "It is infinite on nodes of one class.")


def inputs_unmodified(config: Config) -> None:
    """The predictions stay as they were."""
    for metric, predictions in _trials(config, signal=1.0):
        shared = ("logits", "y", "classes", "probabilities", "log_probabilities")
        before = {name: getattr(predictions, name).copy() for name in shared}
        metric.score(predictions)
        changed = [name for name in shared if not np.array_equal(before[name], getattr(predictions, name))]
        require(not changed, f"It changes {', '.join(changed)} in place, which the other metrics read too.")


def _trials(config: Config, signal: float) -> list[tuple[Metric, Predictions]]:
    assert config.metric is not None
    metric, rng, trials = config.metric.build(), np.random.default_rng(0), []
    require(isinstance(metric, Metric), "Its factory must give a good_backbones.Metric.")
    if config.data.task not in (None, CLASSIFICATION):
        task, y = small_problem(config).task, (np.arange(_NODES * CLASSES) % 2).reshape(_NODES, -1).astype(np.float32)
        values = (y + rng.standard_normal(y.shape) / signal).clip(0.01, 0.99)
        assert task.scorer is not None
        return [(task.scorer, task.paired(task.encode(torch.from_numpy(values)), torch.from_numpy(y)))]
    for classes in filter(metric.applies, (2, 3, 7)):
        y = np.arange(_NODES) % classes
        logits = rng.standard_normal((_NODES, classes)) + signal * np.eye(classes)[y]
        trials.append((metric, Predictions(logits.astype(np.float32), y)))
    require(bool(trials), "It applies to none of 2, 3 and 7 classes.")
    return trials
