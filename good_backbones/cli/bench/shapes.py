"""The graphs that are timed: synthetic ones of known sizes, or the real ones where they are on disk."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...api.dataset import Dataset
from ...config import Config, resolve
from ...data.edges import distinct_edges
from ...data.loading import load_dataset
from ...errors import DataAbsent

WIDTH, LAYERS, DROPOUT = 300, 2, 0.2


@dataclass(frozen=True)
class Shape:
    nodes: int
    edges: int
    """Undirected."""
    features: int
    classes: int
    active_features: int | None = None
    width: int = WIDTH
    dropout: float = DROPOUT
    hubs: int = 0
    """Nodes that are also joined to half of all others."""
    real: str | None = None
    """The data set that is read in place of a synthetic graph, from `root`."""
    root: str | None = None

    def scaled(self, factor: float) -> "Shape":
        fewest = max(100, math.ceil(40 * self.edges / self.nodes) + 1)  # that SpuriousSBM takes at this degree
        factor = max(factor, fewest / self.nodes)
        return replace(self, nodes=round(self.nodes * factor), edges=round(self.edges * factor))

    def or_real(self, name: str, root: str | None) -> "Shape":
        """The data set `name` if it is on disk, and otherwise this stand-in."""
        real = replace(self, real=name, root=root)
        try:
            load_dataset(real.config("DGAT", 1, "unused"))
        except DataAbsent:
            return self
        return real

    def config(self, backbone: str, threads: int, out: str, device: str = "cpu", precision: str = "float32") -> Config:
        dataset: dict[str, Any] = {
            "dataset_name": "SpuriousSBM",
            "nodes": self.nodes,
            "degree": 2 * self.edges / self.nodes,
            "features": self.features,
            "classes": self.classes,
            "active_features": self.active_features,
            "one_logit": self.classes == 2,
        }
        if self.real:  # a random split, since PubMed's public one brings a preset with another network
            dataset = {"dataset_name": self.real, "dataset_root": self.root, "offline": True, "shift_type": "no_shift"}
        model = {"model_name": backbone, "dim_hidden": self.width, "model_layer": LAYERS, "dropout_rate": self.dropout}
        train = {"max_epoch": 10**6, "lr": 0.001, "weight_decay": 0.0, "precision": precision}
        general = {"device": device, "threads": threads, "out": out}
        return resolve({"dataset": dataset, "model": model, "train": train, **general})

    def dataset(self, config: Config) -> Dataset:
        dataset = load_dataset(config)
        if not self.hubs:
            return dataset
        (data,) = dataset.graphs
        spokes = np.stack(np.nonzero(np.random.default_rng(0).random((self.hubs, self.nodes)) < 0.5))
        edge_index = distinct_edges(np.concatenate([data.edge_index, spokes], axis=1), symmetric=True, loops=False)
        return replace(dataset, graphs=(replace(data, edge_index=edge_index),))


SHAPES = {
    "GOOD-Cora": Shape(19_793, 63_421, 8_710, 70, active_features=57),
    "GOOD-Twitch": Shape(34_120, 446_173, 128, 2),
    "GOOD-Arxiv": Shape(169_343, 1_157_799, 128, 40),
}
STAND_INS = {
    "CoraML": Shape(2_995, 8_158, 2_879, 7, active_features=50, width=64, dropout=0.5),
    "PubMed": Shape(19_717, 44_324, 500, 3, active_features=50, width=64, dropout=0.5),
    "Photo": Shape(7_650, 119_081, 745, 8, active_features=259, width=64, dropout=0.5),
}
"""For the data sets of these names, at the default width and dropout."""
HUBS = Shape(100_000, 400_000, 128, 40, hubs=4)


def shape_named(name: str, scale: float, root: str | None) -> Shape:
    """Only a synthetic graph can be scaled."""
    shape = {**SHAPES, **STAND_INS, "Hubs": HUBS}[name].scaled(scale)
    return shape.or_real(name, root) if name in STAND_INS and scale == 1 else shape
