"""A graph as a table: each node's features and degree, and their summaries over its neighbours."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import scipy.sparse as sp
import torch
from scipy.stats import rankdata
from torch import Tensor

from good_backbones import Graph
from good_backbones.api.mapped import Blocks, row_blocks, stored
from good_backbones.ops import SparseMatrix


def aggregates(graph: Graph, columns: Sequence[int], ranks: bool = False) -> np.ndarray:
    """`[nodes, inputs]`, on disk if that is large.

    For each feature in `columns`, and then the degree: the node's own value, and the mean, least and greatest among
    its in-neighbours, which are NaN if it has none. `ranks` replaces each input by its rank in this graph, in (0, 1).
    """

    def table() -> np.ndarray:
        shape = (4 * (len(columns) + 1), graph.num_nodes)
        inputs = (one.T.float().numpy() for one in _inputs(graph, list(columns)))
        return np.asarray(
            stored(Blocks(shape, np.dtype(np.float32), lambda: map(_ranked, inputs) if ranks else inputs))
        ).T

    return graph.cached(("aggregates", tuple(columns), ranks), table)


def feature_matrix(graph: Graph) -> np.ndarray | sp.csr_matrix:
    """On the host. Sparse features stay sparse, and those on disk stay there."""
    features = graph.features
    x = features.host if hasattr(features, "host") else features.values
    if not isinstance(x, SparseMatrix):
        return x.detach().cpu().numpy()
    parts = (x.values, x.structure.col, x.structure.rowptr)
    return sp.csr_matrix(tuple(part.detach().cpu().numpy() for part in parts), shape=x.shape)


def _inputs(graph: Graph, columns: list[int]) -> Iterator[Tensor]:
    """A few columns at a time, in float64, so that the order of the edges breaks no tie between means."""
    x, sources = feature_matrix(graph), graph.edge_index[0].cpu()
    degree = torch.zeros(graph.num_nodes, 1, dtype=torch.float64)
    for _, targets, weights in _edge_chunks(graph, 1):
        degree.index_add_(0, targets, torch.ones_like(weights))

    def with_neighbours(own: Tensor) -> Tensor:
        around = _summaries(graph, lambda edges: own[sources[edges]], own.shape[1])
        return torch.stack([own, *around], dim=2).flatten(1)

    for span in row_blocks(len(columns), graph.num_nodes):
        own = x[:, columns[span]]
        yield with_neighbours(torch.tensor(own if isinstance(own, np.ndarray) else own.toarray(), dtype=torch.float64))
    yield with_neighbours(degree)


def _summaries(graph: Graph, values_of: Callable[[Tensor], Tensor], width: int) -> list[Tensor]:
    """The weighted mean, the least and the greatest of values on the edges into each node."""
    weight, total = (torch.zeros(graph.num_nodes, size, dtype=torch.float64) for size in (1, width))
    least, greatest = torch.full_like(total, torch.inf), torch.full_like(total, -torch.inf)
    for edges, targets, weights in _edge_chunks(graph, width):
        values, cells = values_of(edges), targets[:, None].expand(-1, width)
        weight.index_add_(0, targets, weights)
        total.scatter_add_(0, cells, values * weights)
        least.scatter_reduce_(0, cells, values, "amin")
        greatest.scatter_reduce_(0, cells, values, "amax")
    return [one.where(weight != 0, torch.nan) for one in (total / weight, least, greatest)]


def _edge_chunks(graph: Graph, width: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """The positions, targets and weights of the edges. One of weight 0 is no edge."""
    for span in row_blocks(graph.num_edges, width):
        targets = graph.edge_index[1, span].cpu()
        weights = torch.ones(len(targets)) if graph.edge_weight is None else graph.edge_weight[span].detach().cpu()
        kept = weights.nonzero()[:, 0]
        yield span.start + kept, targets[kept], weights[kept, None].double()


def _ranked(inputs: np.ndarray) -> np.ndarray:
    """Within each row. Ties share their mean rank, and NaN stays."""
    known = ~np.isnan(inputs)
    ranks = rankdata(np.where(known, inputs, np.inf), axis=1)
    return np.where(known, (ranks - 0.5) / known.sum(axis=1, keepdims=True).clip(1), np.nan)
