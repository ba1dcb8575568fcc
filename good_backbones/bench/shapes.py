"""Synthetic graphs with the sizes of GOOD's data sets."""

from dataclasses import dataclass, replace

from ..config import Config, resolve

WIDTH, LAYERS, DROPOUT = 300, 2, 0.2


@dataclass(frozen=True)
class Shape:
    nodes: int
    edges: int
    """Undirected."""
    features: int
    classes: int
    active_features: int | None = None

    def scaled(self, factor: float) -> "Shape":
        return replace(self, nodes=round(self.nodes * factor), edges=round(self.edges * factor))

    def config(self, backbone: str, threads: int, out: str) -> Config:
        dataset = {
            "dataset_name": "SpuriousSBM",
            "nodes": self.nodes,
            "degree": 2 * self.edges / self.nodes,
            "features": self.features,
            "classes": self.classes,
            "active_features": self.active_features,
            "one_logit": self.classes == 2,
        }
        model = {"model_name": backbone, "dim_hidden": WIDTH, "model_layer": LAYERS, "dropout_rate": DROPOUT}
        train = {"max_epoch": 10**6, "lr": 0.001, "weight_decay": 0.0}
        general = {"device": "cpu", "threads": threads, "out": out}
        return resolve({"dataset": dataset, "model": model, "train": train, **general})


SHAPES = {
    "GOOD-Cora": Shape(19_793, 63_421, 8_710, 70, active_features=57),
    "GOOD-Twitch": Shape(34_120, 446_173, 128, 2),
    "GOOD-Arxiv": Shape(169_343, 1_157_799, 128, 40),
}
