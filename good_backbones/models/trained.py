"""A finished model, as `good_backbones.load` gives it."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import nn

from ..api.contracts import Output
from ..config import IN_MEMORY, layer_from_flags, merge
from ..config.flags import NO_ADAPTATION
from ..config.objects import with_backbone_replaced
from ..config.yaml_files import Layer
from ..data.linking import KNOWN_NODES, is_arrays, linked_arrays
from ..devices import choose_device, running
from ..display import Block, Displayed
from ..errors import UsageError, first_few, suggestion
from ..evaluation.diagnosis.diagnosis import Diagnosis
from ..evaluation.inference import Outputs
from ..evaluation.problem import Problem
from ..evaluation.subsets import UNSPLIT, Subset, subsets_of
from ..registry import catalogue
from ..spreadsheets import separator_for
from ..storage.folders import DATA_COPY, data_copy
from ..training.probe import random_graph
from .diagnosing import diagnosis_of, mean_probabilities, true_scores, unfamiliarity_of
from .folders import Seed, finished_seeds
from .graphs import RunData
from .members import SavedSeed, Subject
from .saved import FittedSeed
from .table import Values, in_order, table_blocks
from .writing import write_table

log = logging.getLogger(__name__)

FLAGS = (
    *("adapt", "device", "threads", "plugin", "set"),
    *("dataset_root", "offline", "id_column", "label_column", "fill_missing"),
)
_CLASSES_SHOWN = 20


class Inferred(NamedTuple):
    subject: Subject
    by_seed: list[Outputs]

    def with_known(self, count: int) -> "Inferred":
        """Of one whole graph, whose first `count` nodes are then no target. A diagnosis reads them as neighbours."""
        (whole,), subsets = self.subject.subsets, {}
        for split, some in ((UNSPLIT, slice(count)), (whole.split, slice(count, None))):
            subsets[replace(whole, split=split, nodes=whole.nodes[some], rows=whole.rows[some], y=whole.y[some])] = some
        by_seed = [
            {subset: Output(*(rows[some] for rows in found[whole])) for subset, some in subsets.items()}
            for found in self.by_seed
        ]
        return Inferred(replace(self.subject, subsets=list(subsets)), by_seed)


class TrainedModel(Displayed):
    """One seed of a run, or several whose probabilities are averaged.

    A `graph` is whatever `dataset` may be, and by default the training data. It may also be a pair `(nodes, edges)` of
    new nodes whose edges reach into the known graph.
    """

    def __init__(self, run_dir: str | os.PathLike, select: str | None = None, trained_on: Any = None, **flags: Any):
        found = finished_seeds(Path(run_dir).expanduser())
        layers = _layers(with_backbone_replaced(flags, found[0].record["config"]))
        is_fit = "tried" in found[0].record
        self.seeds = [(FittedSeed if is_fit else SavedSeed)(*seed, select, layers) for seed in found]
        self.record, self._config = found[0].record, self.seeds[0].config
        self.classes: list[str] = self.record["dataset"]["class_names"]
        self.device = choose_device(self._config.general)
        plugin = self._config.general.plugin
        self.task = replace(self.seeds[0].task, scorer=catalogue(plugin).metric(self.record["metric"]))
        copy = found[0].folder.path.resolve().parent / DATA_COPY if is_fit else _kept_tables(found[0], trained_on)
        self._data = RunData(self.record, plugin, merge(*layers).get("dataset", {}), trained_on, copy)

    @property
    def module(self) -> nn.Module:
        """The trained network of the first seed or the weightiest candidate, unadapted and in evaluation mode.

        A plain module comes as it is. With `norm`, it is the attribute `module` of a `Backbone` that holds the norms.
        """
        with running(self._config.general.threads, self.device):
            try:
                model = self.seeds[0].restored(random_graph(self.record["dataset"]["features"]).to(self.device))
            except UsageError:  # a module with a weight for each node fits its own graph only
                model = self.seeds[0].restored(self._source.batch.graph)
        return getattr(model.backbone, "without_adapter", model.backbone)

    def predict(self, graph: Any = None, unfamiliarity: bool = False) -> pd.DataFrame:
        """A row for each node. `attrs` says what was applied, and for a new graph the estimate and the true `score`."""
        facts, blocks = self._table(graph, unfamiliarity)
        table = pd.concat(blocks, ignore_index=True)
        table.attrs = facts
        return table

    def predict_blocks(self, graph: Any = None, unfamiliarity: bool = False) -> Iterator[pd.DataFrame]:
        """The rows of `predict`, a block at a time. Each has the `attrs` of the whole."""
        facts, blocks = self._table(graph, unfamiliarity)
        for block in blocks:
            block.attrs = facts
            yield block

    def write_predictions(
        self, to: str | os.PathLike, graph: Any = None, unfamiliarity: bool = False
    ) -> dict[str, Any]:
        """Stream the table to a .csv or .tsv, as `goodb predict` does. It returns the `attrs`, `to` and `nodes`."""
        separator_for(path := Path(to).expanduser())
        facts, blocks = self._table(graph, unfamiliarity)
        return {"to": str(path.resolve()), "nodes": write_table(blocks, path), **facts}

    def predict_proba(self, graph: Any = None) -> np.ndarray:
        """`[rows of predict, classes]`."""
        inferred = self._infer(graph)
        return in_order(inferred.subject, self._probabilities(inferred), len(self.classes))

    def embed(self, graph: Any = None) -> np.ndarray:
        """`[rows of predict, width]`: the backbone's features, with those of several seeds side by side."""
        subject, by_seed = self._infer(graph, features=True)

        def features(subset: Subset, rows: slice) -> np.ndarray:
            return torch.cat([found[subset].features[rows] for found in by_seed], 1).cpu().numpy()

        return in_order(subject, features, features(subject.subsets[0], slice(0)).shape[1] or 1)

    def diagnose(self, graph: Any = None) -> Diagnosis:
        """The likely accuracy, without labels: on all nodes of a new graph, or on the run's own test nodes."""
        return self._diagnosis(self._infer(graph))

    def blocks(self) -> list[Block]:
        facts, seeds = self.record["dataset"], ", ".join(str(seed.record["seed"]) for seed in self.seeds)
        names = "A fit" if "tried" in self.record else f"{self._config.backbone.name} + {self._config.algorithm.name}"
        return [
            f"{names} on {facts['name']}, chosen by {self.seeds[0].rule}",
            f"Seed{'s' * (len(self.seeds) > 1)} {seeds}; {facts['features']:,} features",
            f"Classes: {first_few(self.classes, _CLASSES_SHOWN)}",
        ]

    def _table(self, graph: Any, unfamiliarity: bool) -> tuple[dict[str, Any], Iterator[pd.DataFrame]]:
        inferred = self._infer(graph)
        subject = inferred.subject
        facts = {
            "selection": self.seeds[0].rule,
            "seeds": [seed.record["seed"] for seed in self.seeds],
            "epochs": [seed.chosen["epoch"] for seed in self.seeds],
            "classes": self.classes,
            "synthetic": bool(subject.data.info.get("synthetic")),
            "fitted": "tried" in self.record,
            "adapted_by": list(dict.fromkeys(name for seed in self.seeds for name in seed.adapted_by)),
        }
        with running(self._config.general.threads, self.device):
            ranks = unfamiliarity_of(self.seeds, subject) if unfamiliarity else {}
        if not subject.own:
            facts.update(self._outlook(inferred), **true_scores(*inferred, self.task))
        return facts, table_blocks(subject, self._probabilities(inferred), self.classes, ranks)

    def _infer(self, graph: Any, features: bool = False) -> Inferred:
        if is_arrays(graph):
            data = linked_arrays(self._data.training(), graph)
        else:
            data = self._data.training() if graph is None else self._data.other(graph)
        networks = sum(len(seed.members) for seed in self.seeds)
        with running(self._config.general.threads, self.device):
            if self._data.is_training(data):
                problem = Problem(data, self.device, self._config.general.plugin)
                subject = Subject(data, problem.subsets, True, lambda: problem, networks)
            else:
                subject = Subject(
                    data, subsets_of(data, self.device, as_new=True), False, lambda: self._source, networks
                )
            by_seed = [seed.infer(subject, features) for seed in self.seeds]
        for seed, found in zip(self.seeds, by_seed, strict=True) if subject.own else ():
            seed.compare_scores(self.task, found)
        inferred = Inferred(subject, by_seed)
        return inferred.with_known(data.info[KNOWN_NODES]) if KNOWN_NODES in data.info else inferred

    def _probabilities(self, inferred: Inferred) -> Values:
        return partial(mean_probabilities, self.task, inferred.by_seed)

    def _diagnosis(self, inferred: Inferred) -> Diagnosis:
        with running(self._config.general.threads, self.device):
            return diagnosis_of(self.seeds, *inferred)

    def _outlook(self, inferred: Inferred) -> dict[str, Any]:
        try:
            diagnosis = self._diagnosis(inferred)
        except UsageError as error:  # a run of the first release needs its training data for this
            log.warning("The accuracy on this graph cannot be estimated. %s", error)
            return {"estimate": None, "verdict": "unknown"}
        for shift in diagnosis.shifts:
            if shift.kind == "range":
                log.warning(shift.text)
        if diagnosis.verdict != "holds":
            log.warning(" ".join([diagnosis.conclusion, *diagnosis.reasons, "`goodb diagnose` tells what moved."]))
        return {"estimate": asdict(diagnosis.estimate), "verdict": diagnosis.verdict}

    @cached_property
    def _source(self) -> Problem:
        return Problem(self._data.source, self.device, self._config.general.plugin)


def load(run_dir: str | os.PathLike, select: str | None = None, trained_on: Any = None, **flags: Any) -> TrainedModel:
    """Open the folder of one seed, or the folder above it. Further keywords are the flags of `goodb predict`.

    `trained_on` is the training graph, where that has moved or was passed as arrays. `backbone` is the class
    of a run that was given one, where the saved copy is gone or cannot be used.
    """
    return TrainedModel(run_dir, select, trained_on, **flags)


def _kept_tables(seed: Seed, trained_on: Any) -> Path | None:
    path = data_copy(seed.folder, seed.record["dataset"]["fingerprint"])
    was_passed = seed.record["config"]["dataset"]["dataset_name"] == IN_MEMORY
    return path if was_passed and trained_on is None and path.exists() else None


def _layers(flags: Mapping[str, Any]) -> Sequence[Layer]:
    for flag in flags:
        if flag not in FLAGS:
            raise UsageError(
                f"Unknown flag '{flag}'. {suggestion(flag, [*FLAGS, 'dataset', 'select', 'trained_on', 'backbone'])}"
            )
    layer = layer_from_flags(flags)
    for key, value in layer.items():
        if key not in ("dataset", "adapt", "device", "threads", "plugin") or (
            key == "dataset" and not isinstance(value, dict)
        ):
            raise UsageError(f"'{key}' was fixed by training. Here --set takes keys of 'dataset' and 'adapt' only.")
    return [{"adapt": NO_ADAPTATION}, layer] if flags.get("adapt") else [layer]
