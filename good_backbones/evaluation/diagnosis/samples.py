"""A few rows of features, which show whether a target looks like the nodes that a model knows."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ...api.dataset import NodeData
from ...data.columns import Columns
from ...data.rows import Rows, dense
from ...errors import UsageError

ROWS = 1000
EDGES = "edges"
"""The name of the sample of edge features, beside those of the splits."""
NARROW = 128
"""Up to so many features, the data is taken as a table whose columns each mean something."""
_PROJECTIONS = 32
_FOLDS = 3
_FALSE_ALARMS = 0.05


def kept_features(columns: Columns, width: int) -> np.ndarray:
    """Those that a sample holds as they are: all, or of wide data a table's plain numbers, which come first."""
    return np.arange(width if width <= NARROW else min(columns.plain, NARROW))


def drawn(values: np.ndarray, most: int = ROWS) -> np.ndarray:
    """The same rows of any array of this length. Every n-th row would miss what a table repeats."""
    if len(values) <= most:
        return values
    # The legacy generator, since NumPy promises that its stream never changes.
    return values[np.sort(np.random.RandomState(0).permutation(len(values))[:most])]


def sample_of(rows: Rows, columns: Columns) -> np.ndarray:
    """The kept features of all `rows`, fixed random projections of any others, and the means of their edges'."""
    width = rows.parts[0][0].x.shape[1]
    kept = kept_features(columns, width)
    directions = np.random.RandomState(0).standard_normal((width, _PROJECTIONS * (len(kept) < width)))
    directions[kept] = 0
    own = np.concatenate([np.hstack([dense(chunk[:, kept]), chunk @ directions]) for chunk in rows.chunks()])
    return np.hstack([own, np.concatenate([_edge_means(*part) for part in rows.parts])]).astype(np.float32)


def edge_sample(rows: Rows) -> np.ndarray:
    """The features of some edges into these nodes."""
    each = ((data.edge_attr, np.isin(data.edge_index[1], nodes)) for data, nodes in rows.parts)
    return drawn(np.concatenate([attr[drawn(np.flatnonzero(into))] for attr, into in each if attr is not None]))


def _edge_means(data: NodeData, nodes: np.ndarray) -> np.ndarray:
    """NaN for a node without edges."""
    if data.edge_attr is None:
        return np.zeros((len(nodes), 0))
    ends = data.edge_index[1]
    into = sp.csr_matrix((np.ones(len(ends)), (ends, np.arange(len(ends)))), (data.num_nodes, len(ends)))[nodes]
    counts = into.getnnz(axis=1)[:, None]
    return into @ data.edge_attr / np.where(counts, counts, np.nan)


def separation(known: np.ndarray, target: np.ndarray) -> float:
    """The share of the target's rows that a classifier tells from nearly all known ones, less its false alarms.

    It is 0 for two samples of one distribution, and 1 where they do not overlap.
    """
    x, is_target = np.concatenate([known, target]), np.arange(len(known) + len(target)) >= len(known)
    fold, scores = np.random.default_rng(0).permutation(len(x)) % _FOLDS, np.zeros(len(x))
    if not x.shape[1] or min(len(known), len(target)) < 3 * _FOLDS:
        return 0.0
    for held in (fold == index for index in range(_FOLDS)):
        scores[held] = small_trees(x[~held], is_target[~held], "binary").predict(x[held], num_threads=1)
    unlike = np.mean(scores[is_target] > np.quantile(scores[~is_target], 1 - _FALSE_ALARMS))
    return max(float(unlike) - _FALSE_ALARMS, 0) / (1 - _FALSE_ALARMS)


def small_trees(x: np.ndarray, y: np.ndarray, objective: str) -> Any:
    try:
        import lightgbm  # slow to load
    except OSError as error:
        raise UsageError(f"LightGBM failed to load: {error}. On macOS it needs `brew install libomp`.") from error

    settings = {"num_leaves": 8, "learning_rate": 0.15, "min_data_in_leaf": 15, "max_bin": 63, "num_threads": 1}
    settings |= {"verbosity": -1, "deterministic": True, "force_col_wise": True}
    return lightgbm.train({**settings, "objective": objective}, lightgbm.Dataset(x, y, params=settings), 30)
