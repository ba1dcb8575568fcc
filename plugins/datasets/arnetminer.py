"""Three citation networks from ArnetMiner (Tang et al. 2008), in the files of Shen et al. (2021)."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import scipy.io
import scipy.sparse as sp

from good_backbones import Dataset, NodeData, UsageError
from good_backbones.data import cut_id_sets, distinct_edges, domain_values, mask_of

from .hashes import fetch_checked
from .protocols import scored
from .tables import damaged

URL = "https://github.com/shenxiaocam/CDNE/raw/61510fda9e71f891d97ef799c91433ed5786b7b1/CDNE_codes/code/CDNE/data"
Network = Literal["ACMv9", "Citationv1", "DBLPv7"]
_ENVIRONMENTS = 10


def arnetminer(
    root: Path, offline: bool, source: Network = "ACMv9", target: Network = "Citationv1", split_seed: int = 0
) -> Dataset:
    """Train on one citation network, test on another and validate on the third (Shen et al. 2021)."""
    if source == target:
        raise UsageError(f"dataset.source and dataset.target are both {source}. Give two of {get_args(Network)}.")
    (third,) = set(get_args(Network)) - {source, target}
    graphs, several = zip(*(_read(name, root, offline) for name in (source, third, target)), strict=True)
    counts = ", ".join(f"{count:,} in {graph.name}" for graph, count in zip(graphs, several, strict=True))
    return Dataset.of(
        _split_source(graphs[0], split_seed),
        scored(graphs[1], "ood_val"),
        replace(scored(graphs[2], "ood_test"), is_target=True),
        info={"split": "generated", "edges": "symmetric"},
        notes=(f"Nodes with several labels have the first of them: {counts}.",) if any(several) else (),
    )


def _split_source(graph: NodeData, seed: int) -> NodeData:
    """80 / 10 / 10 at random. The environments are deciles of degree, merged where one degree fills several."""
    count = graph.num_nodes
    parts = cut_id_sets(np.arange(count), count // 10, np.random.default_rng(seed))
    degree = domain_values(graph, "degree")[parts["train"]]
    deciles = np.quantile(degree, np.arange(1, _ENVIRONMENTS) / _ENVIRONMENTS)
    env_id = np.full(count, -1)
    env_id[parts["train"]] = np.unique(np.searchsorted(deciles, degree), return_inverse=True)[1]
    return replace(graph, masks={split: mask_of(nodes, count) for split, nodes in parts.items()}, env_id=env_id)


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
