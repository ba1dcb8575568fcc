"""Load each data set once, in the driver, and hand that very copy to every worker.

So nothing is downloaded twice, a file that changes during a study cannot mix two versions in one cell, and a cluster's
nodes need no copy of their own.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from ...api.dataset import Dataset
from ...config import Config
from ...data.formats.packing import write_for_workers
from ...data.loading import load_dataset
from ...errors import UsageError
from ...evaluation.problem import Problem
from .worker import limited_threads


@dataclass(frozen=True)
class Staged:
    path: Path
    fingerprint: str
    validation_splits: list[str]
    metric: str
    targets: set[str]
    """The splits that an adaptation applies to."""
    tables: Dataset | None = None
    """The data, if it was read from tables that no file holds."""
    encoding: Mapping[str, Any] = field(default_factory=dict)


class Stage:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[str, Staged | Exception] = {}

    def get(self, config: Config, graphs: Mapping[str, Any] | None = None) -> Staged:
        """`graphs` holds the `dataset` and the `target` that are in memory, and must outlive the stage."""
        graphs = graphs or {}
        places = {name: id(graph) for name, graph in graphs.items()}
        key = json.dumps([config.to_dict()["dataset"], places], sort_keys=True)
        if key not in self._known:
            try:
                self._known[key] = self._load(config, key, graphs)
            except Exception as error:
                self._known[key] = error
        if isinstance(found := self._known[key], Exception):
            raise found
        if (split := config.general.select) and split not in found.validation_splits:
            raise UsageError(f"This data set has no {split} nodes to select on. Use {found.validation_splits[0]}.")
        return found

    def _load(self, config: Config, key: str, graphs: Mapping[str, Any]) -> Staged:
        with limited_threads(1):  # generated features must not depend on this machine's cores
            dataset = load_dataset(config, graphs.get("dataset"), graphs.get("target"))
            problem = Problem(dataset, torch.device("cpu"), config.general.plugin)
        path = stage_problem(problem, self._folder, key)
        targets = {subset.split for subset in problem.subsets if subset.is_target}
        tables = dataset if "dataset" in graphs and dataset.encoding else None
        return Staged(
            path, problem.fingerprint, problem.validation_splits, problem.task.metric, targets, tables, dataset.encoding
        )


def stage_problem(problem: Problem, folder: Path, key: str = "") -> Path:
    name = hashlib.sha256(f"{key} {problem.fingerprint}".encode()).hexdigest()[:16]
    path = folder / f"{name}.data"
    write_for_workers(problem.dataset, path)
    return path
