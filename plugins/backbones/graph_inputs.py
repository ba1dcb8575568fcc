"""Whole graphs as a table: a molecule's fingerprint and descriptors, or else summaries of a graph's nodes and edges."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
import torch

from good_backbones import Graph, GraphSet
from good_backbones.api.options import Pooling
from good_backbones.data import ATOM_CODES, molecule_features

_POOLINGS: tuple[Pooling, ...] = ("sum", "mean", "max")
_DEGREES = 8


def graph_inputs(graphs: GraphSet) -> Iterator[sp.csr_matrix]:
    """For some graphs at a time. The features of their own rows come last."""
    if graphs.smiles is not None and tuple(graphs.packed.node_codes) == ATOM_CODES:
        blocks = molecule_features(graphs.smiles)
    else:
        blocks = (sp.csr_matrix(_summaries(chunk.union)) for chunk in graphs.chunks())
    x, start = graphs.x.detach().cpu().numpy(), 0
    for block in blocks:
        yield sp.hstack([block, sp.csr_matrix(x[start : (start := start + block.shape[0])])], "csr", np.float32)


def _summaries(union: Graph) -> np.ndarray:
    """Of each node's features and degree, their products with the neighbours' mean, and the edges' features."""
    degree = union.adjacency @ union.x.new_ones(union.num_nodes, 1)
    own = torch.cat([union.x, degree, degree.round().clamp_max(_DEGREES) == torch.arange(_DEGREES + 1).to(degree)], 1)
    around = union.mean_adjacency @ own
    by_node = torch.cat([own, around, own * around, union.mean_edge_attr], dim=1)
    return torch.cat([union.pooled(by_node, how) for how in _POOLINGS], dim=1).cpu().numpy()
