"""What makes a score on a data set look better than it is."""

from statistics import fmean

import numpy as np

from ..api.dataset import Dataset
from .leaks import label_leak

DOMINANT_SHARE = 0.9


def cautions(dataset: Dataset) -> list[str]:
    return list(filter(None, (label_leak(dataset), _dominant_class(dataset))))


def _dominant_class(dataset: Dataset) -> str | None:
    def labels(split: str) -> list[np.ndarray]:
        return [graph.y[graph.masks[split]] for graph in dataset.graphs if split in graph.masks]

    split = next(filter(labels, ("ood_test", "id_test")), None)
    if dataset.metric != "accuracy" or split is None:
        return None
    commonest = np.bincount(np.concatenate(labels("train"))).argmax()
    share = fmean((y == commonest).mean() for y in labels(split))
    if share < DOMINANT_SHARE:
        return None
    return f"Always guessing the class '{dataset.class_names[commonest]}' has an accuracy of {share:.1%} on {split}."
