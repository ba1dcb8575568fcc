"""Three citation networks from ArnetMiner (Tang et al. 2008), in the files of Shen et al. (2021)."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import scipy.io
import scipy.sparse as sp

from good_backbones import Dataset, NodeData
from good_backbones.data import cut_id_sets, distinct_edges

from .hashes import fetch_checked
from .protocols import third_graph, transfer
from .tables import damaged

URL = "https://github.com/shenxiaocam/CDNE/raw/61510fda9e71f891d97ef799c91433ed5786b7b1/CDNE_codes/code/CDNE/data"
Network = Literal["ACMv9", "Citationv1", "DBLPv7"]


def arnetminer(
    root: Path, offline: bool, source: Network = "ACMv9", target: Network = "Citationv1", split_seed: int = 0
) -> Dataset:
    """Train on one citation network, test on another and validate on the third (Shen et al. 2021)."""
    names = (source, third_graph(source, target, get_args(Network)), target)
    graphs, several = zip(*(_read(name, root, offline) for name in names), strict=True)
    counts = ", ".join(f"{count:,} in {graph.name}" for graph, count in zip(graphs, several, strict=True))
    size = graphs[0].num_nodes
    return replace(
        transfer(graphs, cut_id_sets(np.arange(size), size // 10, np.random.default_rng(split_seed))),
        notes=(f"Nodes with several labels have the first of them: {counts}.",) if any(several) else (),
    )


def _read(name: str, root: Path, offline: bool) -> tuple[NodeData, int]:
    """The graph, and how many of its nodes have several labels."""
    file = f"{name.lower()}.mat"
    path = fetch_checked(f"{URL}/{file}", root, f"ArnetMiner/{file}", offline)
    try:
        stored = scipy.io.loadmat(path)
        x, adjacency, labels = (sp.csr_matrix(stored[key]) for key in ("attrb", "network", "group"))
    except Exception as error:  # a damaged file can raise anything
        raise damaged(path, repr(error)) from error
    if not x.shape[0] == adjacency.shape[0] == np.count_nonzero(labels.getnnz(axis=1)):
        raise damaged(path, "not every node has features and a label")
    edge_index = distinct_edges(np.stack(adjacency.nonzero()), symmetric=True, loops=False)
    graph = NodeData(x.astype(np.float32), edge_index, labels.toarray().argmax(axis=1), name=name)
    return graph, int((labels.getnnz(axis=1) > 1).sum())
