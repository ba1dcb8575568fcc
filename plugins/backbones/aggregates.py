"""A graph as a table: each node's features and degree, and summaries of its neighbours and its edges."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp
import torch
from scipy.stats import rankdata
from torch import Tensor

from good_backbones import Graph
from good_backbones.api.mapped import Blocks, row_blocks, stored
from good_backbones.ops import SparseMatrix


def aggregates(graph: Graph, columns: Sequence[int], ranks: bool = False, edge_features: bool = False) -> np.ndarray:
    """`[nodes, inputs]`, on disk if that is large.

    For each feature in `columns`, and then the degree: the node's own value, and the mean, least and greatest among
    its in-neighbours, which are NaN if it has none. With `edge_features`, then the sum, mean, least and greatest of
    each over the edges into the node. `ranks` replaces each input by its rank in this graph, between 0 and 1.
    """

    def table() -> np.ndarray:
        shape = (4 * (len(columns) + 1 + edge_features * graph.edge_dim), graph.num_nodes)
        inputs = (one.T.float().numpy() for one in _inputs(graph, list(columns), edge_features))
        return np.asarray(
            stored(Blocks(shape, np.dtype(np.float32), lambda: map(_ranked, inputs) if ranks else inputs))
        ).T

    return graph.cached(("aggregates", tuple(columns), ranks, edge_features), table)


def feature_matrix(graph: Graph) -> np.ndarray | sp.csr_matrix:
    """On the host. Sparse features stay sparse, and those on disk stay there."""
    features = graph.features
    x = features.host if hasattr(features, "host") else features.values
    if not isinstance(x, SparseMatrix):
        return x.detach().cpu().numpy()
    parts = (x.values, x.structure.col, x.structure.rowptr)
    return sp.csr_matrix(tuple(part.detach().cpu().numpy() for part in parts), shape=x.shape)


def _inputs(graph: Graph, columns: list[int], edge_features: bool) -> Iterator[Tensor]:
    """A few columns at a time, in float64, so that the order of the edges breaks no tie between means."""
    x, sources = feature_matrix(graph), graph.edge_index[0].cpu()
    degree = torch.zeros(graph.num_nodes, 1, dtype=torch.float64)
    for _, targets, weights in _edge_chunks(graph, 1):
        degree.index_add_(0, targets, torch.ones_like(weights))

    def with_neighbours(own: Tensor) -> Tensor:
        _, *around = _summaries(graph, own, sources)
        return torch.stack([own, *around], dim=2).flatten(1)

    for span in row_blocks(len(columns), graph.num_nodes):
        own = x[:, columns[span]]
        yield with_neighbours(torch.tensor(own if isinstance(own, np.ndarray) else own.toarray(), dtype=torch.float64))
    yield with_neighbours(degree)
    if edge_features and graph.edge_attr is not None:
        for span in row_blocks(graph.edge_dim, graph.num_nodes):
            yield torch.stack(_summaries(graph, graph.edge_attr[:, span].detach().cpu()), dim=2).flatten(1)


def _summaries(graph: Graph, values: Tensor, row_of_edge: Tensor | None = None) -> list[Tensor]:
    """The sum, the weighted mean, the least and the greatest of the rows of the edges into each node."""
    width = values.shape[1]
    weight, total, weighted = (torch.zeros(graph.num_nodes, size, dtype=torch.float64) for size in (1, width, width))
    least, greatest = torch.full_like(total, torch.inf), torch.full_like(total, -torch.inf)
    for edges, targets, weights in _edge_chunks(graph, width):
        rows = values[edges if row_of_edge is None else row_of_edge[edges]].double()
        cells = targets[:, None].expand(-1, width)
        weight.index_add_(0, targets, weights)
        total.scatter_add_(0, cells, rows)
        weighted.scatter_add_(0, cells, rows * weights)
        least.scatter_reduce_(0, cells, rows, "amin")
        greatest.scatter_reduce_(0, cells, rows, "amax")
    return [total, *(one.where(weight != 0, torch.nan) for one in (weighted / weight, least, greatest))]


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
