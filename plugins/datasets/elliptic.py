"""Elliptic's Bitcoin transactions (Weber et al. 2019) under EERM's protocol."""

from pathlib import Path

import numpy as np
import pandas as pd

from good_backbones import Dataset, NodeData, UsageError
from good_backbones.api.dataset import UNLABELLED
from good_backbones.data import Archive, Arrays, cached_arrays, fetch_member, induced

from .protocols import protocol, scored
from .tables import damaged, read_table

URL = "https://data.pyg.org/datasets/elliptic"
_CLASSES = {"2": 0, "1": 1, "unknown": UNLABELLED}
_GROUPS = [
    *(("train", step, step) for step in range(7, 12)),
    ("ood_val", 12, 16),
    ("ood_test", 17, 17),
    *(("ood_test", step, step + 3) for step in range(18, 50, 4)),
]
"""The split, and the first and last time step, of each graph."""


def elliptic(root: Path, offline: bool, symmetric: bool = False) -> Dataset:
    """EERM's protocol: find illicit transactions, train on time steps 7 to 11, test on nine later groups."""
    names = [f"elliptic_txs_{part}.csv" for part in ("features", "edgelist", "classes")]
    archives = {name: Archive(f"{URL}/{name}.zip", f"{name}.zip", {name: [name]}) for name in names}
    paths = [fetch_member(archive, root / "elliptic", name, offline) for name, archive in archives.items()]
    arrays = cached_arrays("elliptic", paths, lambda: _parse(*paths))
    whole, step = NodeData(arrays["x"], arrays["edge_index"], arrays["y"], node_ids=arrays["ids"]), arrays["step"]
    graphs = []
    for split, first, last in _GROUPS:
        name = f"step {first}" if first == last else f"steps {first}-{last}"
        if not (members := (first <= step) & (step <= last)).any():
            raise damaged(paths[0], f"it has no transaction in {name}")
        # No edge joins two steps, so a group's graph is the union of its steps' graphs, and its score is pooled.
        graphs.append(scored(induced(whole, members, name), split))
    return protocol(graphs, symmetric, class_names=("licit", "illicit"), metric="macro_f1")


def _parse(features_path: Path, edges_path: Path, classes_path: Path) -> Arrays:
    width = read_table(features_path, header=None, nrows=1).shape[1]
    types = {column: np.int64 if column < 2 else np.float32 for column in range(width)}
    table = read_table(features_path, header=None, dtype=types)
    ids, step = pd.Index(table[0]), table[1].to_numpy()
    if not ids.is_unique:
        raise damaged(features_path, f"transaction {ids[ids.duplicated()][0]} is repeated")

    def positions(path: Path, named: pd.Series) -> np.ndarray:
        found = ids.get_indexer(named)
        if (found < 0).any():
            raise UsageError(f"{path} names transaction {named[found < 0].iloc[0]}, which {features_path.name} lacks.")
        return found

    edges = read_table(edges_path, usecols=["txId1", "txId2"], dtype=np.int64)
    edge_index = np.stack([positions(edges_path, edges[end]) for end in ("txId1", "txId2")])
    if (step[edge_index[0]] != step[edge_index[1]]).any():
        raise damaged(edges_path, "an edge joins two time steps")
    classes = read_table(classes_path, usecols=["txId", "class"], dtype={"txId": np.int64, "class": str})
    labelled, labels = positions(classes_path, classes["txId"]), classes["class"].map(_CLASSES)
    if labels.isna().any() or len(np.unique(labelled)) != len(ids):
        raise damaged(classes_path, "not every transaction has the class 1, 2 or unknown")
    y = np.empty(len(ids), np.int64)
    y[labelled] = labels
    x = np.ascontiguousarray(table.iloc[:, 2:], np.float32)
    return {"x": x, "edge_index": edge_index, "y": y, "step": step, "ids": ids.to_numpy()}
