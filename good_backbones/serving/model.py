"""A finished model, as `good_backbones.load` gives it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import nn

from ..api.dataset import Dataset
from ..config import layer_from_flags, merge
from ..config.flags import NO_ADAPTATION
from ..config.yaml_files import Layer
from ..devices import choose_device, running
from ..errors import UsageError, suggestion
from ..inference.parts import Part, parts_of
from ..inference.problem import Problem
from ..inference.stage import Outputs
from ..registry import catalogue
from ..training.probe import random_graph
from .folders import finished_seeds
from .graphs import RunData
from .seed import SavedSeed
from .table import prediction_table

if TYPE_CHECKING:
    import pandas as pd

FLAGS = (
    *("adapt", "device", "threads", "plugin", "set"),
    *("dataset_root", "offline", "id_column", "label_column", "fill_missing"),
)


@dataclass(frozen=True)
class Inferred:
    """What each seed gives on a data set."""

    data: Dataset
    is_training_data: bool
    parts: list[Part]
    by_seed: list[Outputs]


class TrainedModel:
    """One seed of a run, or several whose probabilities are averaged.

    A `graph` is a name, a path or a PyG `Data`, and by default the training data.
    """

    def __init__(self, run_dir: str | os.PathLike, select: str | None = None, trained_on: Any = None, **flags: Any):
        layers = _layers(flags)
        found = finished_seeds(Path(run_dir).expanduser())
        self.seeds = [SavedSeed(folder, record, select, layers) for folder, record in found]
        self.record, self._config = found[0].record, self.seeds[0].config
        self.classes: list[str] = self.record["dataset"]["class_names"]
        self.device = choose_device(self._config.general)
        plugin = self._config.general.plugin
        self.task = replace(self.seeds[0].task, scorer=catalogue(plugin).metric(self.record["metric"]))
        self._data = RunData(self.record, plugin, merge(*layers).get("dataset", {}), trained_on)

    @property
    def module(self) -> nn.Module:
        """The trained backbone of the first seed, unadapted. A plain PyG module is its attribute `module`."""
        with running(self._config.general.threads, self.device):
            return self.seeds[0].restored(random_graph(self.record["dataset"]["features"]).to(self.device)).backbone

    def predict(self, graph: Any = None) -> "pd.DataFrame":
        """A row for each node. `attrs` of the table says what was applied."""
        inferred = self._infer(graph)
        table = prediction_table(inferred.data, self._probabilities(inferred), self.classes)
        table.attrs = {
            "selection": self.seeds[0].rule,
            "seeds": [seed.record["seed"] for seed in self.seeds],
            "epochs": [seed.chosen["epoch"] for seed in self.seeds],
            "classes": self.classes,
            "synthetic": bool(inferred.data.info.get("synthetic")),
            "adapted_by": [choice.name for choice in self._config.adaptations],
        }
        return table

    def predict_proba(self, graph: Any = None) -> np.ndarray:
        """`[rows of predict, classes]`."""
        return self._probabilities(self._infer(graph))

    def embed(self, graph: Any = None) -> np.ndarray:
        """`[rows of predict, width]`: the backbone's features, with those of several seeds side by side."""
        inferred = self._infer(graph, features=True)
        return _in_order(
            inferred, {p: torch.cat([one[p].features for one in inferred.by_seed], 1) for p in inferred.parts}
        )

    def _infer(self, graph: Any, features: bool = False) -> Inferred:
        data = self._data.training() if graph is None else self._data.other(graph)
        own = self._data.is_training(data)
        with running(self._config.general.threads, self.device):
            problem = Problem(data, self.device, self._config.general.plugin) if own else None
            parts = problem.parts if problem else parts_of(data, self.device, as_new=True)
            by_seed = [seed.infer(parts, lambda: problem or self._source, own, features) for seed in self.seeds]
        for seed, found in zip(self.seeds, by_seed, strict=True) if own else ():
            seed.compare_scores(self.task, found)
        return Inferred(data, own, parts, by_seed)

    def _probabilities(self, inferred: Inferred) -> np.ndarray:
        each = {
            p: [self.task.probabilities(one[p].logits.double()) for one in inferred.by_seed] for p in inferred.parts
        }
        return _in_order(inferred, {part: torch.stack(values).mean(dim=0) for part, values in each.items()})

    @cached_property
    def _source(self) -> Problem:
        return Problem(self._data.source, self.device, self._config.general.plugin)


def load(run_dir: str | os.PathLike, select: str | None = None, trained_on: Any = None, **flags: Any) -> TrainedModel:
    """Open the folder of one seed, or the folder above it. Further keywords are the flags of `goodb predict`.

    `trained_on` is the training graph, where that has moved or was passed in Python.
    """
    return TrainedModel(run_dir, select, trained_on, **flags)


def _in_order(inferred: Inferred, values: Mapping[Part, torch.Tensor]) -> np.ndarray:
    """Graph by graph, and node by node."""
    starts = np.cumsum([0, *(graph.num_nodes for graph in inferred.data.graphs)])
    rows = np.concatenate([starts[part.index] + part.rows for part in values])
    return torch.cat(list(values.values())).cpu().numpy()[rows.argsort()]


def _layers(flags: Mapping[str, Any]) -> Sequence[Layer]:
    for flag in flags:
        if flag not in FLAGS:
            raise UsageError(f"Unknown flag '{flag}'. {suggestion(flag, [*FLAGS, 'dataset', 'select', 'trained_on'])}")
    layer = layer_from_flags(flags)
    for key, value in layer.items():
        if key not in ("dataset", "adapt", "device", "threads", "plugin") or (
            key == "dataset" and not isinstance(value, dict)
        ):
            raise UsageError(f"'{key}' was fixed by training. Here --set takes keys of 'dataset' and 'adapt' only.")
    return [{"adapt": NO_ADAPTATION}, layer] if flags.get("adapt") else [layer]
