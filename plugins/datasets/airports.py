"""Three networks of flights between airports, without features (Ribeiro et al. 2017)."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import pandas as pd

from good_backbones import Dataset, NodeData
from good_backbones.data import PROFILE_NOTE, degree_profile, distinct_edges

from .hashes import fetch_checked
from .protocols import third_graph, transfer
from .tables import damaged, read_table

URL = "https://github.com/leoribeiro/struc2vec/raw/77b4cc63e79a37b1496f340c7772d932038417ec/graph"
Region = Literal["USA", "Brazil", "Europe"]
_ROUTES = {"USA": 13599, "Brazil": 1074, "Europe": 5995}


def airports(
    root: Path, offline: bool, source: Region = "USA", target: Region = "Brazil", split_seed: int = 0
) -> Dataset:
    """Four levels of activity. Train on one region, test on another and validate on the third (Ribeiro et al. 2017)."""
    graphs = [_read(name, root, offline) for name in (source, third_graph(source, target, get_args(Region)), target)]
    count = graphs[0].num_nodes
    id_val, train = np.split(np.random.default_rng(split_seed).permutation(count), [count // 4])
    return replace(transfer(graphs, {"train": train, "id_val": id_val}), notes=(PROFILE_NOTE,))


def _read(name: str, root: Path, offline: bool) -> NodeData:
    files = (f"labels-{name.lower()}-airports.txt", f"{name.lower()}-airports.edgelist")
    labels_path, edges_path = (fetch_checked(f"{URL}/{file}", root, f"Airports/{file}", offline) for file in files)
    ids, y = read_table(labels_path, sep=" ", usecols=[0, 1], dtype=np.int64).to_numpy().T.copy()
    pairs = read_table(edges_path, sep=" ", header=None, usecols=[0, 1], dtype=np.int64).to_numpy().T
    if pairs.shape[1] != _ROUTES[name]:
        raise damaged(edges_path, f"it has {pairs.shape[1]:,} edges of {_ROUTES[name]:,}")
    if not pd.Index(ids).is_unique or not np.isin(pairs, ids).all():
        raise damaged(labels_path, f"it does not give one label to each airport of {edges_path.name}")
    edge_index = distinct_edges(pd.Index(ids).get_indexer(pairs.ravel()).reshape(2, -1), symmetric=True, loops=False)
    return NodeData(degree_profile(edge_index, len(ids)), edge_index, y, node_ids=ids, name=name)
