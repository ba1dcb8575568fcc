"""Find features that give the label away."""

import numpy as np
import scipy.sparse as sp

from ..api.dataset import UNLABELLED, Dataset, NodeData
from ..errors import first_few

_FIRST_ROWS = 256
_VALUES_PER_CHUNK = 2**22
_NAMES_SHOWN = 5


def label_leak(dataset: Dataset) -> str | None:
    """A sentence about the features from which every label of a graph can be read off, if there are any."""
    columns = next(filter(None, map(_telling_columns, dataset.graphs)), None)
    if columns is None:
        return None
    from .own.features import source_columns  # loads pandas

    sources = source_columns(dataset)
    names = list(dict.fromkeys(f"'{sources[column]}'" if sources else str(column) for column in columns))
    listed = first_few(names, _NAMES_SHOWN)
    subject = f"Feature {listed} gives" if len(names) == 1 else f"Features {listed} give"
    remedy = " dataset.ignore_columns leaves a column out." if sources else ""
    return f"{subject} every label away. If that is a copy of the label, the scores are too high.{remedy}"


def _telling_columns(graph: NodeData) -> list[int]:
    """Those with one value in each class, if together they tell all classes apart, as a code or a one-hot copy does."""
    nodes = np.flatnonzero(graph.y != UNLABELLED)
    labels, first, classes = np.unique(graph.y[nodes], return_index=True, return_inverse=True)
    if len(first) < 2:
        return []
    by_class = _dense(graph.x[nodes[first]])
    columns = np.flatnonzero((by_class != by_class[0]).any(axis=0))
    if len(nodes) < 2 * len(first):  # any column has one value in a class of one node, so only the label itself counts
        columns = np.flatnonzero((labels == by_class.T).all(axis=1))
    start, size = 0, _FIRST_ROWS  # the first rows rule out nearly every column
    while start < len(nodes) and len(columns):
        rows = slice(start, start + size)
        columns = columns[(_dense(graph.x[nodes[rows]][:, columns]) == by_class[:, columns][classes[rows]]).all(axis=0)]
        start, size = rows.stop, max(_VALUES_PER_CHUNK // graph.x.shape[1], _FIRST_ROWS)
    return columns.tolist() if len(columns) and len(np.unique(by_class[:, columns], axis=0)) == len(first) else []


def _dense(rows: np.ndarray | sp.csr_matrix) -> np.ndarray:
    return rows if isinstance(rows, np.ndarray) else rows.toarray()
