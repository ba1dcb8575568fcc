"""Splits on which a model cannot learn, or on which a score says little."""

from collections.abc import Iterator
from statistics import fmean

import numpy as np

from ...api.dataset import CLASSIFICATION, SPLITS, Dataset, is_labelled
from ...errors import first_few
from ..columns import Columns
from ..rows import Rows

DOMINANT_SHARE = 0.9
FEWEST_NODES = 20
FEWEST_OF_A_CLASS = 5
NOVEL_SHARE = 0.25
_METRICS_BY_CLASS = ("roc_auc", "average_precision", "balanced_accuracy", "macro_f1")
_NAMES_SHOWN = 8
_STAND_INS = (-1, *(sign * (10**digits - 1) for digits in range(2, 8) for sign in (1, -1)))


def class_notes(dataset: Dataset, training: Rows) -> Iterator[str]:
    names, trained = dataset.class_names, np.bincount(training.y, minlength=dataset.num_classes)
    overall = sum(np.bincount(graph.y[is_labelled(graph.y)], minlength=len(names)) for graph in dataset.graphs)
    absent = np.where(trained == 0, overall, 0)
    if np.count_nonzero(trained) == 1:
        yield f"Every training node has the class '{names[trained.argmax()]}', so a model can learn no other."
    elif absent.any():
        listed = first_few([f"'{names[index]}'" for index in np.flatnonzero(absent)], _NAMES_SHOWN)
        subject = f"Classes {listed} are" if np.count_nonzero(absent) > 1 else f"Class {listed} is"
        yield f"{subject} absent from training. That concerns {absent.sum():,} of the labelled nodes."

    scored = _scored(dataset)
    for split, rows in scored.items():
        if len(rows) > 1 and not np.ptp(rows.y):
            harm = "its score says nothing of the others" if "test" in split else "it is a poor guide to the best epoch"
            yield f"Every {split} node has the class '{names[rows.y[0]]}', so {harm}."
    test = "ood_test" if "ood_test" in scored else "id_test"
    if dataset.metric == "accuracy" and test in scored and np.ptp(scored[test].y):
        commonest = trained.argmax()
        share = fmean((graph.y[nodes] == commonest).mean() for graph, nodes in scored[test].parts)
        if share >= DOMINANT_SHARE:
            yield f"Always guessing the class '{names[commonest]}' has an accuracy of {share:.1%} on {test}."


def label_notes(dataset: Dataset, training: Rows) -> Iterator[str]:
    """For labels that are columns of numbers."""
    for split, rows in {"train": training, **_scored(dataset)}.items():
        varies = np.fmin.reduce(rows.y) < np.fmax.reduce(rows.y)
        if len(rows) > 1 and (names := [repr(dataset.class_names[at]) for at in np.flatnonzero(~varies)]):
            subject = f"Labels {first_few(names, _NAMES_SHOWN)} have" if names[1:] else f"Label {names[0]} has"
            harm = "a model can learn no other" if split == "train" else "a score on them says little"
            yield f"{subject} at most one value on the {split} nodes, so {harm}."
    for name, y in zip(dataset.class_names, np.concatenate([graph.y for graph in dataset.graphs]).T, strict=True):
        values = np.unique(y[~np.isnan(y)])
        for end, rest in ((values[0], values[1:]), (values[-1], values[:-1])) if len(values) > 2 else ():
            is_apart = end < 0 <= rest[0] or np.abs(rest - end).min() > np.ptp(rest)
            if end in _STAND_INS and is_apart and (count := int((y == end).sum())) > 1:
                remedy = f"give --set dataset.unlabelled={end:.0f}" if dataset.encoding else "write NaN for it"
                yield f"The label '{name}' is {end:.0f} in {count:,} nodes. If that means no label, {remedy}."


def size_notes(dataset: Dataset) -> Iterator[str]:
    scored = _scored(dataset)
    if small := [f"{split} has {len(rows)}" for split, rows in scored.items() if len(rows) < FEWEST_NODES]:
        yield f"Too few nodes for a score to mean much: {', '.join(small)}."
    if dataset.metric not in _METRICS_BY_CLASS or dataset.task != CLASSIFICATION or dataset.packed is not None:
        return
    rare = []
    for split, rows in scored.items():
        classes, sizes = np.unique(rows.y, return_counts=True)
        if len(rows) >= FEWEST_NODES and sizes.min() < FEWEST_OF_A_CLASS:
            rare.append(f"{split} has {sizes.min()} of '{dataset.class_names[classes[sizes.argmin()]]}'")
    if rare:
        yield f"Too few nodes of a class for {dataset.metric} to mean much: {', '.join(rare)}."


def constant_features(dataset: Dataset, training: Rows) -> Iterator[str]:
    """Features whose weights training cannot set, where that concerns many test nodes. Rare words do not."""
    low, high, nonzero = training.extent
    constant, columns = low == high, Columns.of(dataset)
    if constant.all():
        yield "Every training node has the same features, so only the edges can tell the classes apart."
        return
    targets = Rows.of_graphs(graph for graph in dataset.graphs if graph.is_target)
    test = targets or Rows.of_split(dataset, "ood_test") or Rows.of_split(dataset, "id_test")
    if not test or not (constant.any() or columns.categories):
        return

    def beyond_chance(share: np.ndarray, chance: float) -> np.ndarray:
        pooled = (share + chance) / 2
        error = np.sqrt(pooled * (1 - pooled) * (1 / len(training) + 1 / len(test)))
        return share - chance >= np.maximum(NOVEL_SHARE, 4 * error)

    differing = np.where(constant, 1 - test.count(low) / len(test), 0)[: columns.numeric]
    names = [columns.name(index) for index in np.flatnonzero(beyond_chance(differing, 0)).tolist()]
    if len(names) >= (1 if columns.names else dataset.num_features / 100):  # any new domain has a few words of its own
        listed, most = first_few(names, _NAMES_SHOWN), f"{differing.max():.0%}"
        subject, share = (
            (f"Feature {listed} is", most) if len(names) == 1 else (f"Features {listed} are", f"up to {most}")
        )
        yield (
            f"{subject} constant on the training nodes, and {share} of the test nodes have another value. "
            "A model cannot learn what that means."
        )
    for name, block in columns.categories.items():
        trained = nonzero[block]
        novel = 1 - test.extent.nonzero[block][trained > 0].sum() / len(test)
        # Good-Turing: as many nodes are new by chance as training has categories that occur once.
        if beyond_chance(novel, 1 - trained[trained > 1].sum() / len(training)):
            yield (
                f"In feature '{name}', {novel:.0%} of the test nodes have no category that a training node has. "
                "A model cannot learn what theirs mean."
            )


def _scored(dataset: Dataset) -> dict[str, Rows]:
    return {split: rows for split in SPLITS if split != "train" and (rows := Rows.of_split(dataset, split))}
