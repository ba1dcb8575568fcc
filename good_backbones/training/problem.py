"""A data set on its device, ready for any number of runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..api.batch import Batch, Reference
from ..api.dataset import Dataset, NodeData, join
from ..api.graph import Graph
from ..api.task import Task
from ..config import Config
from ..data.cautions import cautions
from ..data.checks import fingerprint
from ..data.loading import load_dataset
from ..ops import Features
from .devices import choose_device, explaining_out_of_memory


@dataclass(frozen=True)
class ScoredGraph:
    name: str
    graph: Graph
    splits: dict[str, tuple[Tensor, Tensor]]
    """The nodes and the labels of each split that this graph has."""


class Problem:
    """The graphs move to the device once, here."""

    def __init__(self, dataset: Dataset, device: torch.device) -> None:
        self.dataset = dataset
        self.device = device
        self.task = Task(dataset.num_classes, dataset.metric, dataset.one_logit)
        self.scored = [self._scored(data, index) for index, data in enumerate(dataset.graphs) if data.masks]
        self.splits = {split for scored in self.scored for split in scored.splits}

        training = [data for data in dataset.graphs if "train" in data.masks]
        data = training[0] if len(training) == 1 else join(training)
        graph = self._first_with("train").graph if len(training) == 1 else to_graph(data, device)
        nodes = np.flatnonzero(data.masks["train"])
        env_id = np.zeros(len(nodes), np.int64) if data.env_id is None else data.env_id[nodes]
        names, env = np.unique(env_id, return_inverse=True)
        self.env_names = [str(name) for name in names]
        sizes = tuple(data.num_nodes for data in training) if len(dataset.graphs) > 1 else None
        y = self._tensor(data.y[nodes])
        self.batch = Batch(graph, self.task, self._tensor(nodes), y, self._tensor(env), graph_sizes=sizes)

    @classmethod
    def load(cls, config: Config, in_memory: Any = None) -> "Problem":
        device = choose_device(config.general)
        dataset = load_dataset(config, in_memory)
        with explaining_out_of_memory():
            return cls(dataset, device)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.dataset)

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of any score on this data should know."""
        return cautions(self.dataset)

    @property
    def rules(self) -> list[str]:
        """The validation sets that an epoch can be chosen on, the default first."""
        return [split for split in ("id_val", "ood_val") if split in self.splits]

    @property
    def reference(self) -> Reference:
        """The OOD validation nodes, or the ID ones where there is no shift."""
        scored = self._first_with(self.rules[-1])
        return Reference(scored.graph, scored.splits[self.rules[-1]][0])

    def _first_with(self, split: str) -> ScoredGraph:
        return next(scored for scored in self.scored if split in scored.splits)

    def _scored(self, data: NodeData, index: int) -> ScoredGraph:
        splits = {s: (self._tensor(np.flatnonzero(mask)), self._tensor(data.y[mask])) for s, mask in data.masks.items()}
        return ScoredGraph(data.name or f"graph {index}", to_graph(data, self.device), splits)

    def _tensor(self, indices: np.ndarray) -> Tensor:
        return torch.tensor(indices, dtype=torch.long, device=self.device)


def to_graph(data: NodeData, device: torch.device) -> Graph:
    edge_index = torch.from_numpy(np.require(data.edge_index, np.int64, ["C", "W"]))
    weight = None if data.edge_weight is None else torch.tensor(data.edge_weight, dtype=torch.float32)
    return Graph(Features.from_array(data.x), edge_index, weight).to(device)
