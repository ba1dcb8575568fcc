"""Find features that give the label away."""

import numpy as np

from ...api.dataset import CLASSIFICATION, Dataset, NodeData, is_labelled
from ...errors import first_few
from ..columns import Columns
from ..rows import Rows, dense

NEAR_COPY_ERRORS = 0.1
"""A near copy makes at most this share of the errors of always guessing the commonest class."""
NEAR_COPY_CORRELATION = 0.99
"""Of ranks, which neither other units nor a logarithm change."""
_FEWEST_ERRORS = 20
_NODES_SCREENED = 256
_FEATURES_JUDGED = 8
_NODES_JUDGED = 20_000
_FIRST_ROWS = 256
_VALUES_PER_CHUNK = 2**22
_NAMES_SHOWN = 5


def label_leak(dataset: Dataset) -> str | None:
    """A sentence about the features from which every label of a graph can be read off, if there are any."""
    if dataset.task != CLASSIFICATION:
        return _copies_of_numbers(dataset)
    graphs = (graph for graph in dataset.graphs if not graph.is_target)  # a few labels fit some feature by chance
    telling = next(filter(None, map(_telling_columns, graphs)), None)
    if telling is None:
        return None
    columns = Columns.of(dataset)
    names = list(dict.fromkeys(map(columns.name, telling)))
    listed = first_few(names, _NAMES_SHOWN)
    subject = f"Feature {listed} gives" if len(names) == 1 else f"Features {listed} give"
    return f"{subject} every label away. {_consequence(columns)}"


def near_copies(dataset: Dataset) -> list[str]:
    """A sentence for each column that alone predicts nearly all labels of nodes that it was not fitted on."""
    columns = Columns.of(dataset)
    labelled = Rows((graph, np.flatnonzero(is_labelled(graph.y))) for graph in dataset.graphs).sample(_NODES_JUDGED)
    y = labelled.y
    guessing = len(y) - np.bincount(y).max()
    if guessing < _FEWEST_ERRORS:
        return []
    suspects = _most_promising(labelled, columns.numeric)
    errors = {
        int(at): _errors(values, y, True) for at, values in zip(suspects, labelled.features(suspects).T, strict=True)
    }
    for block in columns.categories.values():
        numbers = np.arange(1, block.stop - block.start + 1)
        codes = np.concatenate([chunk[:, block] @ numbers for chunk in labelled.chunks()])
        errors[block.start] = _errors(codes, y, False)
    return [
        f"Feature {columns.name(index)} alone all but determines the label: it predicts "
        f"{1 - errors[index] / len(y):.1%} of held-out labels, and the commonest class {1 - guessing / len(y):.1%}. "
        + _consequence(columns)
        for index in sorted(errors, key=errors.__getitem__)[:_NAMES_SHOWN]
        if errors[index] <= NEAR_COPY_ERRORS * guessing
    ]


def _copies_of_numbers(dataset: Dataset) -> str | None:
    graphs = (graph for graph in dataset.graphs if not graph.is_target)
    if not (labelled := Rows((graph, np.flatnonzero(is_labelled(graph.y))) for graph in graphs).sample(_NODES_JUDGED)):
        return None
    screened = labelled.sample(max(_VALUES_PER_CHUNK // 4 // dataset.num_features, _NODES_SCREENED))
    agreement = _unit_ranks(screened.features(np.arange(dataset.num_features))).T @ _unit_ranks(screened.y)
    suspects = np.argsort(-np.abs(agreement), axis=0, kind="stable")[:_FEATURES_JUDGED]
    judged, columns, found = np.unique(suspects), Columns.of(dataset), []
    x = labelled.features(judged)
    for name, y, some in zip(dataset.class_names, labelled.y.T, suspects.T, strict=True):
        known = ~np.isnan(y)
        # The few nodes that differ from the rest fit some feature by chance.
        if known.sum() - np.unique(y[known], return_counts=True)[1].max(initial=0) >= _FEWEST_ERRORS / 2:
            agreement = np.abs(_unit_ranks(y[known, None]).T @ _unit_ranks(x[known][:, np.searchsorted(judged, some)]))
            copies = some[agreement[0] >= NEAR_COPY_CORRELATION].tolist()
            found += [f"feature {columns.name(index)} and the label '{name}'" for index in copies]
    if not found:
        return None
    return (
        f"A feature gives a label away: {first_few(list(dict.fromkeys(found)), _NAMES_SHOWN)} have a rank correlation "
        f"of {NEAR_COPY_CORRELATION} or more. {_consequence(columns)}"
    )


def _unit_ranks(values: np.ndarray) -> np.ndarray:
    """Each column's ranks, centred and of length 1, so that products are correlations. A missing value adds nothing."""
    import pandas as pd

    ranks = pd.DataFrame(values).rank()
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)


def _consequence(columns: Columns) -> str:
    remedy = " dataset.ignore_columns leaves a column out." if columns.names else ""
    return f"If that is a copy of the label, the scores are too high.{remedy}"


def _most_promising(labelled: Rows, numeric: int) -> np.ndarray:
    """The features whose order best keeps the classes together, in a small sample with classes of like size."""
    rng, y = np.random.default_rng(0), labelled.y
    sizes = np.bincount(y)
    per_class = max(_NODES_SCREENED // np.count_nonzero(sizes), 4)
    rows = labelled.take(np.flatnonzero(rng.random(len(y)) * sizes[y] < per_class))
    # All zeros get one prediction, so a feature that is nearly always 0 cannot tell the classes apart.
    frequent = np.flatnonzero(rows.extent.nonzero[:numeric] >= max((len(rows) - np.bincount(rows.y).max()) / 2, 1))
    shuffled = rng.permutation(len(rows))  # ties must not keep the order of a file that is sorted by class
    labels = rows.y[shuffled][np.argsort(rows.features(frequent)[shuffled], axis=0, kind="stable")]
    return frequent[np.argsort((labels[1:] != labels[:-1]).sum(axis=0), kind="stable")[:_FEATURES_JUDGED]]


def _errors(values: np.ndarray, y: np.ndarray, ordered: bool) -> int:
    """In five-fold cross-validation of the commonest class of a value. A new number counts as the nearest known one."""
    folds, classes, errors = np.random.default_rng(0).permutation(len(y)) % 5, y.max() + 1, 0
    for held_out in folds == np.arange(5)[:, None]:
        known, codes, sizes = np.unique(values[~held_out], return_inverse=True, return_counts=True)
        pairs, counts = np.unique(codes * classes + y[~held_out], return_counts=True)
        pairs = pairs[np.lexsort((-counts, pairs // classes))]
        answers = pairs[np.unique(pairs // classes, return_index=True)[1]] % classes
        nearest = np.searchsorted(known[:-1] / 2 + known[1:] / 2, values[held_out])
        if ordered:  # the two neighbours of a value that occurs once outvote it
            outvoted = np.flatnonzero((answers[:-2] == answers[2:]) & (sizes[1:-1] == 1))
            answers[outvoted + 1] = answers[outvoted]
        guesses = np.where(ordered | (known[nearest] == values[held_out]), answers[nearest], np.bincount(y).argmax())
        errors += int((guesses != y[held_out]).sum())
    return errors


def _telling_columns(graph: NodeData) -> list[int]:
    """Those with one value in each class, if together they tell all classes apart, as a code or a one-hot copy does."""
    nodes = np.flatnonzero(is_labelled(graph.y))
    labels, first, classes = np.unique(graph.y[nodes], return_index=True, return_inverse=True)
    if len(first) < 2:
        return []
    by_class = dense(graph.x[nodes[first]])
    columns = np.flatnonzero((by_class != by_class[0]).any(axis=0))
    if len(nodes) < 2 * len(first):  # any column has one value in a class of one node, so only the label itself counts
        columns = np.flatnonzero((labels == by_class.T).all(axis=1))
    start, size = 0, _FIRST_ROWS  # the first rows rule out nearly every column
    while start < len(nodes) and len(columns):
        rows = slice(start, start + size)
        columns = columns[(dense(graph.x[nodes[rows]][:, columns]) == by_class[:, columns][classes[rows]]).all(axis=0)]
        start, size = rows.stop, max(_VALUES_PER_CHUNK // graph.x.shape[1], _FIRST_ROWS)
    return columns.tolist() if len(columns) and len(np.unique(by_class[:, columns], axis=0)) == len(first) else []
