"""Split conformal prediction, with weights (Tibshirani, Barber, Candès and Ramdas. NeurIPS 2019)."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...api.task import Task
from ...errors import UsageError


@dataclass(frozen=True, eq=False)
class Conformal:
    """It works on decoded values. A set holds the classes that are likely enough, and an interval the numbers near."""

    thresholds: np.ndarray
    """`[labels, classes]`, or `[labels]` for intervals. Infinite where there were too few labels."""
    has_classes: bool

    @classmethod
    def calibrated(
        cls, task: Task, values: np.ndarray, y: np.ndarray, weights: np.ndarray, coverage: float, by_class: bool = False
    ) -> "Conformal":
        def threshold(scores: np.ndarray, some: np.ndarray) -> float:
            """The node to be predicted counts as one more, with the worst score and the largest weight."""
            order = scores[some].argsort()
            needed = coverage * (weights[some].sum() + weights[some].max(initial=0)) * (1 - 1e-12)
            return np.append(scores[some][order], np.inf)[weights[some][order].cumsum().searchsorted(needed)]

        if not task.has_probabilities:
            if by_class:
                raise UsageError(f"--by_class covers each class, and {task.kind} has none. Leave it out.")
            return cls(np.array([threshold(one, ~np.isnan(one)) for one in np.abs(values - y).T]), False)
        scores = _scores(values, task.has_classes)
        thresholds = np.empty(scores.shape[1:])
        for label, known in enumerate(y.reshape(len(y), -1).T):
            own = scores[np.arange(len(y)), label, np.nan_to_num(known).astype(int)]
            groups = [known == one for one in range(scores.shape[2])] if by_class else [~np.isnan(known)]
            thresholds[label] = [threshold(own, some) for some in groups]
        return cls(thresholds, task.has_classes)

    def sets(self, values: np.ndarray) -> np.ndarray:
        """`[nodes, labels, classes]`: whether each class is in the set. A yes-or-no label has two."""
        return _scores(values, self.has_classes) <= self.thresholds

    def columns(self, values: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        suffixes = [""] if len(self.thresholds) == 1 else [f"_{name}" for name in names]
        if self.thresholds.ndim == 1:
            ends = {"low": values - self.thresholds, "high": values + self.thresholds}
            return {end + suffix: ends[end][:, at] for at, suffix in enumerate(suffixes) for end in ends}
        classes, columns = np.array(names if self.has_classes else [0, 1]), {}
        for suffix, members in zip(suffixes, self.sets(values).swapaxes(0, 1), strict=True):
            distinct, which = np.unique(members, axis=0, return_inverse=True)
            texts = [json.dumps(classes[one].tolist(), ensure_ascii=False) for one in distinct]
            columns[f"set{suffix}"] = np.array(texts, object)[which.ravel()]
        return columns


def _scores(values: np.ndarray, has_classes: bool) -> np.ndarray:
    return -values[:, None] if has_classes else np.stack([values - 1, -values], axis=2)
