"""Keep modules importable under the names that they were released with."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "good_backbones.data.own.parquet": "good_backbones.data.own.frames",
    "good_backbones.data.saint": "good_backbones_plugins.samplers.saint",
    "good_backbones.nn.editors": "good_backbones_plugins.algorithms.graph_editors",
    "good_backbones.nn.two_branch": "good_backbones_plugins.algorithms.two_branch",
    "good_backbones.training.checkpoints": "good_backbones.storage.checkpoints",
    "good_backbones.training.devices": "good_backbones.devices",
    "good_backbones.training.evaluation": "good_backbones.inference.scoring",
    "good_backbones.training.events": "good_backbones.storage.events",
    "good_backbones.training.folders": "good_backbones.storage.folders",
    "good_backbones.training.prediction": "good_backbones.serving.prediction",
    "good_backbones.training.problem": "good_backbones.inference.problem",
    "good_backbones.training.results": "good_backbones.storage.results",
}


class Finder:
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
