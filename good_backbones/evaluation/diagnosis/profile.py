"""A summary of some nodes of a graph. It stands in for the training data, which need not be at hand later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...api.dataset import NodeData
from ...api.mapped import row_blocks
from ...data.columns import unseen_categories
from ...data.rows import Rows, values_per_row
from .edges import counts_into, sample_edges_into

QUANTILES = np.linspace(0.005, 0.995, 100)
_EDGES_SAMPLED = 5000
_VALUES_SAMPLED = 2**22

Nodes = Sequence[tuple[NodeData, np.ndarray]]
"""Graphs, each with indices of its nodes."""


@dataclass(frozen=True)
class Profile:
    nodes: int
    mean: np.ndarray
    """Of each feature, as are the next three."""
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    degrees: np.ndarray
    """At `QUANTILES`."""
    similarity: float
    """How much more alike the features of neighbours are than those of any two nodes, as a mean cosine."""
    similarity_error: float
    unseen: dict[str, float]
    """For each column of categories, the share of nodes that have none of those of training."""

    @classmethod
    def of(cls, nodes: Nodes, encoding: Mapping[str, Any]) -> "Profile":
        rows = Rows(nodes)
        sums = np.zeros((2, nodes[0][0].x.shape[1]))
        unseen: dict[str, float] = {}
        for chunk in rows.chunks():
            chunk = chunk.astype(np.float64)
            sums += [np.asarray(one.sum(axis=0)).ravel() for one in (chunk, _product(chunk, chunk))]
            for name, count in unseen_categories(chunk, encoding).items():
                unseen[name] = unseen.get(name, 0) + count / len(rows)
        mean, square = sums / len(rows)
        degrees = [counts_into(data)[some].astype(np.int64) for data, some in nodes]
        return cls(
            len(rows),
            *(mean, np.sqrt((square - mean**2).clip(0)), rows.extent.low, rows.extent.high),
            np.quantile(np.concatenate(degrees), QUANTILES, method="nearest"),
            *_similarity(nodes, mean),
            unseen,
        )


def _similarity(nodes: Nodes, mean: np.ndarray) -> tuple[float, float]:
    rng, excess = np.random.default_rng(0), [np.zeros(0)]
    for data, some in nodes:
        most = min(_EDGES_SAMPLED, max(_VALUES_SAMPLED // len(mean), 500) * (20 if sp.issparse(data.x) else 1))
        source, target = sample_edges_into(data, some, most, rng)
        shuffled = rng.permutation(source)
        for block in row_blocks(len(source), int(values_per_row(data))):
            own, neighbours, others = (data.x[ends[block]] for ends in (target, source, shuffled))
            excess.append(_cosines(own, neighbours, mean) - _cosines(own, others, mean))
    values = np.concatenate(excess)
    # Edges come in pairs and share nodes, so they count for less than independent draws.
    return (float(values.mean()), float(2 * values.std() / np.sqrt(len(values)))) if len(values) > 1 else (0.0, 1.0)


def _cosines(first: Any, second: Any, mean: np.ndarray) -> np.ndarray:
    """Of each pair of rows, about `mean`, and without making a sparse matrix dense."""

    def dots(a: Any, b: Any) -> np.ndarray:
        return np.asarray(_product(a, b).sum(axis=1)).ravel() - a @ mean - b @ mean + mean @ mean

    first, second = first.astype(np.float64), second.astype(np.float64)
    return dots(first, second) / np.sqrt((dots(first, first) * dots(second, second)).clip(1e-18))


def _product(first: Any, second: Any) -> Any:
    return first.multiply(second) if sp.issparse(first) else first * second
