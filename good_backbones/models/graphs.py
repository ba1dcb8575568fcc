"""The data that a finished run was trained on, and other graphs read in the same way."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..api.dataset import CLASSIFICATION, Dataset, NodeData, is_labelled
from ..config import IN_MEMORY, merge, resolve
from ..data.checks import fingerprint
from ..data.encodings import READING, is_same_table
from ..data.given_labels import ids_of
from ..data.linking import KNOWN_NODES, Known, graph_to_link_to, grown, is_arrays, linked_arrays
from ..data.loading import load_dataset
from ..data.other_graph import read_other_graph, unmatched_labels
from ..data.own.grouping import PERIODS, joined_columns, read_column
from ..data.own.known import numbers_of
from ..data.own.options import listed
from ..errors import UsageError
from ..evaluation.problem import source_fingerprint
from ..storage.datasets import read_dataset
from ..storage.results import positive_class_of

log = logging.getLogger(__name__)

_PLACES = ("dataset_root", "offline")
Hops = Callable[[int], int | None]


def _as_path(source: Any) -> Any:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else source


@dataclass(frozen=True)
class _Forced:
    known: Known
    is_forced: bool = True

    def __call__(self) -> Known:
        return self.known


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
    grown: NodeData | None = None
    """The known graph, once something has been added to it."""
    added: list[Any] = field(default_factory=list)
    """What was added, for its other columns."""
    _known: Known | None = None

    def asked(self, graph: Any, ids: Any, hops: Hops) -> Dataset:
        """Another graph, some known nodes, or by default the known graph."""
        if graph is not None and ids is not None:
            raise UsageError("`ids` names nodes of the known graph, so give either those or a graph.")
        if graph is not None:
            return self.other(graph, hops)
        return self.training() if ids is None and self.grown is None else self.known_nodes(ids, hops)

    def used_nodes(self, is_final: bool) -> np.ndarray:
        """Of the known graph, those whose labels trained the model or chose it."""
        graph = graph_to_link_to(self._whole)
        masks = [mask for split, mask in graph.masks.items() if not split.endswith("test")]
        return np.flatnonzero(is_labelled(graph.y) if is_final else np.any(masks, axis=0))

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
        if self.copy or expected is None or self.record.get("exported"):
            return self._whole
        data = self._load(self.trained_on, {"target": None, "inductive": False})
        has_ood_nodes = any(graph.masks.keys() & {"ood_val", "ood_test"} for graph in data.graphs)
        if has_ood_nodes and self.record["config"]["dataset"].get("inductive"):
            data = self._load(self.trained_on, {"target": None})
        return data if source_fingerprint(data) == expected and self._has_its_columns(data) else self._whole

    def other(self, graph: Any, hops: Hops = lambda _: None) -> Dataset:
        """A name, a path or an object. The training graph itself gets its split back."""
        if is_arrays(graph):
            return linked_arrays(self.training(), graph, self.known(hops))
        if isinstance(graph, list | pd.Series) and len(graph) and all(isinstance(one, str) for one in graph):
            graph = pd.DataFrame({"smiles": graph})
        may_be_own = self._name == IN_MEMORY and not (self.given or self.record.get("exported"))
        if not isinstance(graph, str | os.PathLike) and may_be_own:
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
        return self._read(graph, partial(self.known, hops))

    def known(self, hops: Hops = lambda _: None) -> Known:
        graph = self.grown or graph_to_link_to(self._whole)
        if self._known is None or self._known.graph is not graph:
            self._known = Known(graph)
        return replace(self._known, hops=hops)

    def add(self, graph: Any, changed: Sequence[int]) -> None:
        known = replace(self.known(), is_forced=True)
        if is_arrays(graph):
            data = linked_arrays(self._whole, graph, known, changed)
        elif len(changed) or not self.record["encoding"]:
            raise UsageError("Give a model of tables the pair (nodes, edges), and a model of arrays (x, edge_index).")
        else:
            nodes, edges = graph if isinstance(graph, tuple | list) and len(graph) == 2 else ("", "")
            if not (has_nodes := nodes is not None) or edges is None:
                columns = [
                    self._section.get("id_column") or "id",
                    *(one["column"] for one in self.record["encoding"]["features"]),
                ]
                nodes = pd.DataFrame(columns=columns) if nodes is None else nodes
                ends = listed(self._section.get("edge_columns")) or ["source", "target"]
                of_edges = [one["column"] for one in self.record["encoding"].get("edge_features", ())]
                names = dict.fromkeys([*ends, *listed(self._section.get("weight_column")), *of_edges])
                graph = nodes, pd.DataFrame(columns=list(names)) if edges is None else edges
            data = self._read(graph, _Forced(known))
            self.added += [graph] * has_nodes
        self.grown = grown(data)

    def known_nodes(self, ids: Sequence[Any] | None, hops: Hops) -> Dataset:
        """Those with these ids, or all of them, as the known graph now is."""
        known, like = self.known(hops), self._whole
        if ids is None:
            return replace(like, graphs=(known.graph,), info={})
        names = list(map(str, [ids] if np.isscalar(ids) else ids))
        if not names or ((nodes := numbers_of(known, names)) < 0).any():
            cause = f"The known graph has no node '{names[nodes.argmin()]}'." if names else "`ids` is empty."
            raise UsageError(f"{cause} New nodes come with their features and edges, as a graph.")
        if (repeats := pd.Index(nodes).duplicated()).any():
            raise UsageError(f"`ids` names the node '{names[repeats.argmax()]}' twice. Each node gets one row.")
        return known.linked(replace(like, graphs=(known.own_rows(nodes),), info={}), nodes)

    def column(self, name: str, graph: Any, data: Dataset, index: int) -> tuple[pd.Series, str | None]:
        """A value for each node of one graph of `data`, which was read from `graph`, and a period to round them to."""
        rows, section = data.graphs[index], {**self._section, **self.given}
        spelling = self.record["encoding"].get(READING, {}).get("spelling")
        if graph is None and rows is self.grown:
            first, period = self.column(name, None, self._whole, -1)
            parts = [first.set_axis(ids_of(self._whole.graphs[-1]).astype(str))]
            parts += [read_column(_as_path(one), name, section, spelling)[0] for one in self.added]
            values = joined_columns(parts)
            return values[~values.index.duplicated("last")].reindex(ids_of(rows).astype(str)), period
        period = name.lower() if name.lower() in PERIODS and name not in rows.columns else None
        source = graph if graph is not None else section["target"] if rows.is_target else self.trained_on or self._name
        source = _as_path(source)
        if (stored := section["domain"] if period else name) in rows.columns and (
            not period or not (isinstance(source, Path) and source.exists())
        ):
            return pd.Series(rows.columns[stored]), period
        if isinstance(source, Path) and not source.exists():
            raise UsageError(f"The run kept no column '{name}', and has no table to read it from. Give --dataset.")
        values, period = read_column(source, name, section, spelling)
        return values.reindex(ids_of(rows).astype(str)), period

    def _read(self, graph: Any, known: Callable[[], Known]) -> Dataset:
        facts = self.record["dataset"]
        fixed = (self.record["encoding"], facts["class_names"], facts["features"])
        section, task = self._section, facts.get("task", CLASSIFICATION)
        edge_dim = facts.get("edge_features", 0)
        data = read_other_graph(graph, section, *fixed, self.plugin, self.given, known, task, edge_dim)
        for note in filter(None, [*data.notes, unmatched_labels(data, len(facts["class_names"]))]):
            log.warning(note)
        return data

    def is_training(self, data: Dataset) -> bool:
        if self.record.get("exported") or (KNOWN_NODES in data.info and len(data.graphs) == 1):
            return False
        return self._has_its_columns(data) and fingerprint(data) == self.record["dataset"]["fingerprint"]

    def _has_its_columns(self, data: Dataset) -> bool:
        return is_same_table(data.encoding, self.record["encoding"])

    def _has_its_ids(self, data: Dataset) -> bool:
        """An earlier encoding has no digest of them."""
        ids = np.asarray(data.graphs[0].node_ids)
        return not self.copy or np.array_equal(ids, np.asarray(self._whole.graphs[0].node_ids))

    @property
    def _section(self) -> dict[str, Any]:
        """The configuration of the data, with the positive class that the run had."""
        return {**self.record["config"]["dataset"], "positive_class": positive_class_of(self.record)}

    @property
    def _name(self) -> str:
        return self.record["config"]["dataset"]["dataset_name"]

    @cached_property
    def _whole(self) -> Dataset:
        if self.record.get("exported"):
            raise UsageError("This model is an export, which holds no training data. Give a whole graph as --dataset.")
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
