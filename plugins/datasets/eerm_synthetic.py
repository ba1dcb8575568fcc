"""EERM's artificial shift: a real graph, with labels and ten spurious features made by untrained networks."""

from pathlib import Path
from typing import Literal

import numpy as np
import scipy.sparse as sp

from good_backbones import Dataset, NodeData

from .csr_graphs import photo
from .planetoid import read_planetoid
from .protocols import scored

Generator = Literal["gcn", "sgc", "gat"]

WIDTH = 10
"""The number of classes, of environments, of spurious features and of hidden units."""


# Both graphs are symmetric as they are read. They take the option so that one study can set it for every protocol.
def eerm_cora(
    root: Path, offline: bool, split_seed: int = 0, generator: Generator = "gcn", symmetric: Literal[True] = True
) -> Dataset:
    """Cora with synthetic labels, and spurious features that differ in ten environments (Wu et al. 2022)."""
    return with_environments(read_planetoid("Cora", root, offline), generator, split_seed)


def eerm_photo(
    root: Path, offline: bool, split_seed: int = 0, generator: Generator = "gcn", symmetric: Literal[True] = True
) -> Dataset:
    """Photo with synthetic labels, and spurious features that differ in ten environments (Wu et al. 2022)."""
    return with_environments(photo(root, offline).graphs[0], generator, split_seed)


def with_environments(graph: NodeData, generator: Generator, seed: int) -> Dataset:
    """Drawn by NumPy and computed in float64, so that a seed means the same data under every torch and device."""
    rng = np.random.default_rng(seed)
    y = untrained_network(graph.x, graph.edge_index, generator, rng).argmax(axis=1)
    from_labels = untrained_network(np.eye(WIDTH)[y], graph.edge_index, generator, rng)
    bound = WIDTH**-0.5
    offsets = rng.uniform(-bound, bound, (WIDTH, WIDTH)) + rng.uniform(-bound, bound, WIDTH)
    splits = ["train", "ood_val", *["ood_test"] * (WIDTH - 2)]
    graphs = []
    for env, split in enumerate(splits):
        x = sp.hstack([graph.x, sp.csr_matrix(from_labels + offsets[env])], format="csr", dtype=np.float32)
        graphs.append(scored(NodeData(x, graph.edge_index, y, name=f"env{env}"), split))
    info = {"synthetic": True, "split": "generated", "edges": "symmetric"}
    return Dataset(tuple(graphs), tuple(map(str, range(WIDTH))), info=info)


def untrained_network(
    x: np.ndarray | sp.csr_matrix, edge_index: np.ndarray, generator: Generator, rng: np.random.Generator
) -> np.ndarray:
    """Two layers with Glorot weights and no bias, and a ReLU between them except in SGC. The graph has no loops."""
    count = x.shape[0]
    source, target = np.concatenate([edge_index, np.tile(np.arange(count), (2, 1))], axis=1)
    degree = np.bincount(target)
    for layer in range(2):
        x = (np.maximum(x, 0) if layer and generator != "sgc" else x) @ _glorot(x.shape[1], WIDTH, rng)
        if generator == "gat":
            score = (x @ _glorot(WIDTH, 1, rng))[source, 0] + (x @ _glorot(WIDTH, 1, rng))[target, 0]
            weight = np.exp(np.maximum(score, 0.2 * score))
            weight /= np.bincount(target, weight)[target]
        else:
            weight = (degree[source] * degree[target]) ** -0.5
        x = sp.csr_matrix((weight, (target, source)), shape=(count, count)) @ x
    return x


def _glorot(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(-1, 1, (rows, columns)) * np.sqrt(6 / (rows + columns))
