"""A data set on its device, ready for any number of runs."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..api.batch import Batch, Reference
from ..api.dataset import Dataset, join
from ..api.graph import Graph
from ..api.task import Task
from ..config import Config
from ..data.checks import fingerprint
from ..data.encodings import without_reading
from ..data.loading import load_dataset
from ..data.notes.cautions import cautions
from ..data.rows import Rows
from ..devices import choose_device, explaining_out_of_memory
from ..errors import UsageError
from ..registry import catalogue
from .subsets import Subset, subsets_of, to_graph, to_tensor


@dataclass(frozen=True)
class ScoredGraph:
    name: str
    graph: Graph
    splits: dict[str, tuple[Tensor, Tensor]]
    """The nodes and the labels of each split that this graph has."""


class Problem:
    """The graphs move to the device once, here. `plugin_files` may bring metrics."""

    def __init__(self, dataset: Dataset, device: torch.device, plugin_files: Sequence[str] = ()) -> None:
        self.dataset, self.device, self.plugins = dataset, device, catalogue(plugin_files)
        task = self.plugins.get("task", dataset.task).factory(
            dataset.num_classes, dataset.metric, dataset.one_logit, positive_class=dataset.positive_index
        )
        if not isinstance(task, Task):
            raise UsageError(f"The task {dataset.task} must be a subclass of good_backbones.Task.")
        self.task = task.prepared(Rows.of_split(dataset, "train").y).scored_by(self.plugins.metric(dataset.metric))
        self.subsets = subsets_of(dataset, device)
        self.splits = {subset.split for subset in self.subsets if subset.is_scored}

        training = [data for data in dataset.graphs if "train" in data.masks]
        data, first = training[0] if len(training) == 1 else join(training), self.subsets_in("train")[0]
        rows = np.flatnonzero(data.masks["train"])
        graph, nodes = (first.graph, first.nodes) if len(training) == 1 else (to_graph(data, device), self._on(rows))
        env_id = np.zeros(len(rows), np.int64) if data.env_id is None else data.env_id[rows]
        names, env = np.unique(env_id, return_inverse=True)
        self.env_names = [str(name) for name in names]
        apart = sum(not data.is_target for data in dataset.graphs) > 1
        sizes = tuple(data.num_nodes for data in training) if apart else None
        self.batch = Batch(graph, self.task, nodes, self._on(data.y[rows]), self._on(env), graph_sizes=sizes)

    @classmethod
    def load(cls, config: Config, in_memory: Any = None, target: Any = None) -> "Problem":
        device = choose_device(config.general)
        dataset = load_dataset(config, in_memory, target)
        with explaining_out_of_memory():
            return cls(dataset, device, config.general.plugin)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.dataset)

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of any score on this data should know."""
        return cautions(self.dataset)

    @cached_property
    def host_subsets(self) -> list[Subset]:
        """With their nodes and labels on the host, where each epoch is scored."""
        return [replace(subset, nodes=subset.nodes.cpu(), y=subset.y.cpu()) for subset in self.subsets]

    @cached_property
    def host_batch(self) -> Batch:
        return replace(self.batch, env=self.batch.env.cpu())

    @property
    def validation_splits(self) -> list[str]:
        """The validation sets that an epoch can be chosen on, the default first."""
        return [split for split in ("id_val", "ood_val") if split in self.splits]

    @property
    def reference(self) -> Reference:
        """The OOD validation nodes, or the ID ones where there is no shift."""
        return Reference(*self.subsets_in(self.validation_splits[-1])[0].target)

    @property
    def scored(self) -> list[ScoredGraph]:
        """The scored subsets, graph by graph."""
        by_graph: dict[Graph, ScoredGraph] = {}
        for subset in filter(lambda subset: subset.is_scored, self.subsets):
            scored = by_graph.setdefault(subset.graph, ScoredGraph(subset.name, subset.graph, {}))
            scored.splits[subset.split] = (subset.labelled(subset.nodes), subset.labelled(subset.y))
        return list(by_graph.values())

    def subsets_in(self, split: str) -> list[Subset]:
        return [subset for subset in self.subsets if subset.split == split]

    # The released names.
    parts, parts_in, rules = property(lambda self: self.subsets), subsets_in, validation_splits

    def source(self, class_weight: str | None) -> Batch:
        """The training data, with the classes balanced if `class_weight` says so."""
        if class_weight is None:
            return self.batch
        return replace(self.batch, task=self.task.balanced(self.batch.y.cpu().numpy()))

    def _on(self, indices: np.ndarray) -> Tensor:
        return to_tensor(indices, self.device)


def source_fingerprint(dataset: Dataset) -> str:
    """Of the data without what `--target` adds or changes."""
    graphs = (
        replace(data, masks={split: mask for split, mask in data.masks.items() if "ood" not in split}, arrival=None)
        for data in dataset.graphs
        if not data.is_target
    )
    return fingerprint(replace(dataset, graphs=tuple(graphs)))


def names_fingerprint(dataset: Dataset) -> str:
    """Of what training does not read, and `predict` does: the nodes' ids and groups, and how the table was encoded."""
    digest = hashlib.sha256(json.dumps(without_reading(dataset.encoding), sort_keys=True).encode())
    for names in (one for data in dataset.graphs for one in (data.node_ids, data.group)):
        digest.update(b"none" if names is None else np.asarray(names, str).tobytes())
    return digest.hexdigest()[:16]
