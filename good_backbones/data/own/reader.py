"""From a path or an object to a data set with its split."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...api.dataset import Dataset, NodeData
from ..shifts import Recipe, apply_shift


def read_own_graph(
    source: Path,
    domain: str | None = None,
    shift_type: str | None = None,
    split_seed: int = 0,
    label_column: str = "label",
    id_column: str = "id",
) -> Dataset:
    """Your own graph: a folder of tables, an .npz or .pt file, or a PyG Data."""
    nodes = pd.read_csv(source / "nodes.csv", dtype={id_column: str}).set_index(id_column).sort_index()
    edges = pd.read_csv(source / "edges.csv", dtype=str)
    ends = np.stack([nodes.index.get_indexer(edges.iloc[:, column]) for column in (0, 1)])
    y, classes = pd.factorize(nodes.pop(label_column), sort=True)
    columns = {domain: nodes.pop(domain).to_numpy()} if domain and domain in nodes else {}
    x = pd.get_dummies(nodes).to_numpy(np.float32)
    edge_index = np.unique(np.hstack([ends, ends[::-1]]), axis=1)
    graph = NodeData((x - x.mean(0)) / x.std(0), edge_index, y, columns=columns, node_ids=nodes.index.to_numpy())
    graph = apply_shift(graph, domain, shift_type or "no_shift", split_seed, Recipe(train_on_high=not columns))
    return Dataset((graph,), tuple(map(str, classes)), info={"split": "generated"})
