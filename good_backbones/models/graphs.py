"""The data that a finished run was trained on, and other graphs read in the same way."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..api.dataset import CLASSIFICATION, Dataset, NodeData
from ..config import IN_MEMORY, merge, resolve
from ..data.checks import fingerprint
from ..data.encodings import READING, is_same_table
from ..data.linking import graph_to_link_to
from ..data.loading import load_dataset
from ..data.other_graph import read_other_graph, unmatched_labels
from ..data.own.options import listed
from ..errors import UsageError
from ..evaluation.problem import source_fingerprint
from ..storage.datasets import read_dataset
from ..storage.results import positive_class_of

log = logging.getLogger(__name__)

_PLACES = ("dataset_root", "offline")


@dataclass
class RunData:
    record: Mapping[str, Any]
    plugin: list[str]
    given: Mapping[str, Any]
    """The user's keys of `dataset`."""
    trained_on: Any = None
    """The training graph, if it has moved or was passed in Python."""
    copy: Path | None = None
    """Where the run keeps its data itself."""

    def training(self) -> Dataset:
        """With its split and its target."""
        if keys := sorted(self.given.keys() - set(_PLACES)):
            raise UsageError(
                f"dataset.{keys[0]} applies to another graph, given with --dataset. The run fixed its own."
            )
        return self._whole

    @cached_property
    def source(self) -> Dataset:
        """At least the labelled side, which a changed or missing target leaves usable."""
        expected = self.record["dataset"].get("source_fingerprint")
        if self.copy or expected is None:
            return self._whole
        data = self._load(self.trained_on, {"target": None, "inductive": False})
        has_ood_nodes = any(graph.masks.keys() & {"ood_val", "ood_test"} for graph in data.graphs)
        if has_ood_nodes and self.record["config"]["dataset"].get("inductive"):
            data = self._load(self.trained_on, {"target": None})
        return data if source_fingerprint(data) == expected and self._has_its_columns(data) else self._whole

    def other(self, graph: Any) -> Dataset:
        """A name, a path or an object. The training graph itself gets its split back."""
        if not isinstance(graph, str | os.PathLike) and self._name == IN_MEMORY and not self.given:
            with suppress(UsageError):  # another graph may not take that split
                if self.is_training(data := self._load(graph)) and self._has_its_ids(data):
                    self.trained_on = graph
                    return data
        if (
            isinstance(graph, str | os.PathLike)
            and not self.given.keys() - set(_PLACES)
            and Path(graph).resolve() == Path(self._name).resolve()
        ):
            log.warning(
                "%s is where the run was trained, so a score or an estimate on it counts the training nodes too. "
                "Leave it out to get those of the run's own split.",
                graph,
            )
        facts = self.record["dataset"]
        fixed = (self.record["encoding"], facts["class_names"], facts["features"])
        section, task = self._section, facts.get("task", CLASSIFICATION)
        edge_dim = facts.get("edge_features", 0)
        data = read_other_graph(graph, section, *fixed, self.plugin, self.given, self._known, task, edge_dim)
        for note in filter(None, [*data.notes, unmatched_labels(data, len(facts["class_names"]))]):
            log.warning(note)
        return data

    def is_training(self, data: Dataset) -> bool:
        return self._has_its_columns(data) and fingerprint(data) == self.record["dataset"]["fingerprint"]

    def _has_its_columns(self, data: Dataset) -> bool:
        return is_same_table(data.encoding, self.record["encoding"])

    def _has_its_ids(self, data: Dataset) -> bool:
        """An earlier encoding has no digest of them."""
        ids = np.asarray(data.graphs[0].node_ids)
        return not self.copy or np.array_equal(ids, np.asarray(self._whole.graphs[0].node_ids))

    def _known(self) -> NodeData:
        return graph_to_link_to(self._whole)

    @property
    def _section(self) -> dict[str, Any]:
        """The configuration of the data, with the positive class that the run had."""
        return {**self.record["config"]["dataset"], "positive_class": positive_class_of(self.record)}

    @property
    def _name(self) -> str:
        return self.record["config"]["dataset"]["dataset_name"]

    @cached_property
    def _whole(self) -> Dataset:
        data = read_dataset(self.copy) if self.copy else self._load(self.trained_on)
        if self.copy and READING not in self.record["encoding"]:  # that copy serves the same table in any units
            data = replace(data, encoding=self.record["encoding"])
        if not self.is_training(data):
            name = self.copy or (self.trained_on if isinstance(self.trained_on, str | os.PathLike) else self._name)
            target = self.record["config"]["dataset"].get("target")
            raise UsageError(
                f"{name}{f' or {target}' * bool(target)} has changed since the run was trained, or is read "
                "differently by this release, so the run's split and scores no longer apply. "
                f"Train again, or give --dataset {target or name} to predict on a new graph."
            )
        return data

    def _load(self, graph: Any, changes: Mapping[str, Any] | None = None) -> Dataset:
        is_named = isinstance(graph, str | os.PathLike)
        name = self._name if graph is None else os.fspath(graph) if is_named else IN_MEMORY
        if name == IN_MEMORY and graph is None:
            raise UsageError(
                "The run was trained on a graph passed in Python. Give that graph as trained_on, or another as dataset."
            )
        if Path(name).is_absolute() and not Path(name).exists():
            raise UsageError(
                f"The run was trained on {name}, which is gone. Give its new place with --trained_on, or another "
                "graph with --dataset."
            )
        places = {key: value for key, value in self.given.items() if key in _PLACES}
        section = merge(self._section, places, {"dataset_name": name}, changes or {})
        if "category_columns" in section and not section.get("edge_features"):
            # The first release read free text, vectors and other names for the split as categories.
            trained = [one["column"] for one in self.record["encoding"].get("features", ()) if "categories" in one]
            if trained and Path(name).is_dir():
                section["category_columns"] = [*listed(section["category_columns"]), *trained]
        config, encoding = resolve({"plugin": self.plugin, "dataset": section}), self.record["encoding"]
        earlier_rules = bool(encoding) and READING not in encoding
        return load_dataset(config, None if is_named else graph, earlier_rules=earlier_rules)
