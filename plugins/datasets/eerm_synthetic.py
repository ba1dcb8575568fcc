"""EERM's artificial shift: a real graph, with labels and ten spurious features made by untrained networks."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import scipy.sparse as sp

from good_backbones import Dataset, NodeData, UsageError
from good_backbones.api.options import ADDED
from good_backbones.data import load_pickle

from .csr_graphs import photo
from .planetoid import read_planetoid
from .protocols import scored
from .tables import parsing

Generator = Literal["gcn", "sgc", "gat"]
Draw = Annotated[Literal["generated", "files"], ADDED]

FILES = "https://drive.google.com/drive/folders/15YgnsfSV_vHYTXe7I4e_hhGMcx0gKrO8"
WIDTH = 10
"""The number of classes, of environments, of spurious features and of hidden units."""


# Both graphs are symmetric as they are read. They take the option so that one study can set it for every protocol.
def eerm_cora(
    root: Path,
    offline: bool,
    split_seed: int = 0,
    generator: Generator = "gcn",
    symmetric: Literal[True] = True,
    draw: Draw = "generated",
) -> Dataset:
    """Cora with synthetic labels, and spurious features that differ in ten environments (Wu et al. 2022)."""
    return _drawn(read_planetoid("Cora", root, offline), root / "Planetoid/cora/gen", generator, split_seed, draw)


def eerm_photo(
    root: Path,
    offline: bool,
    split_seed: int = 0,
    generator: Generator = "gcn",
    symmetric: Literal[True] = True,
    draw: Draw = "generated",
) -> Dataset:
    """Photo with synthetic labels, and spurious features that differ in ten environments (Wu et al. 2022)."""
    return _drawn(photo(root, offline).graphs[0], root / "Amazon/Photo/gen", generator, split_seed, draw)


def _drawn(graph: NodeData, folder: Path, generator: Generator, split_seed: int, draw: str) -> Dataset:
    if draw == "generated":
        return with_environments(graph, generator, split_seed)
    if split_seed:
        raise UsageError("The authors' files hold one draw, so --split_seed does not apply to dataset.draw=files.")
    return _as_dataset(
        [_read_environment(folder / f"{env}-{generator}.pkl", graph) for env in range(WIDTH)], "official"
    )


def _read_environment(path: Path, graph: NodeData) -> NodeData:
    if not path.exists():
        raise UsageError(f"{path} is missing. EERM's authors keep their data at {FILES}. Put its folder gen there.")
    with parsing(path):
        x, y = map(np.asarray, load_pickle(path))
    if x.ndim != 2 or not len(x) == y.size == graph.num_nodes or not np.isin(y, range(WIDTH)).all():
        raise UsageError(f"{path} does not hold features and one of {WIDTH} labels for {graph.num_nodes:,} nodes.")
    return NodeData(sp.csr_matrix(x, dtype=np.float32), graph.edge_index, y.ravel().astype(np.int64))


def _as_dataset(environments: list[NodeData], origin: str) -> Dataset:
    splits = ["train", "ood_val", *["ood_test"] * (WIDTH - 2)]
    graphs = [scored(replace(environments[env], name=f"env{env}"), split) for env, split in enumerate(splits)]
    info = {"synthetic": True, "split": origin, "edges": "symmetric"}
    return Dataset(tuple(graphs), tuple(map(str, range(WIDTH))), info=info)


def with_environments(graph: NodeData, generator: Generator, seed: int) -> Dataset:
    """Drawn by NumPy and computed in float64, so that a seed means the same data under every torch and device."""
    rng = np.random.default_rng(seed)
    y = untrained_network(graph.x, graph.edge_index, generator, rng).argmax(axis=1)
    from_labels = untrained_network(np.eye(WIDTH)[y], graph.edge_index, generator, rng)
    bound = WIDTH**-0.5
    offsets = rng.uniform(-bound, bound, (WIDTH, WIDTH)) + rng.uniform(-bound, bound, WIDTH)
    xs = [sp.hstack([graph.x, sp.csr_matrix(from_labels + one)], format="csr", dtype=np.float32) for one in offsets]
    return _as_dataset([NodeData(x, graph.edge_index, y) for x in xs], "generated")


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
