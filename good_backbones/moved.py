"""Keep modules importable under the names that they were released with."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import Any

ROOT = "good_backbones"


def _between(old: str, new: str, modules: str) -> dict[str, str]:
    return {f"{old}.{module}": f".{new}.{module}" for module in modules.split()}


MOVED = {
    "data.own.parquet": ".data.own.frames",
    "data.saint": "good_backbones_plugins.samplers.saint",
    "nn.editors": "good_backbones_plugins.algorithms.graph_editors",
    "nn.two_branch": "good_backbones_plugins.algorithms.two_branch",
    "studies.executors": ".training.executors",
    "studies.extras": ".errors",
    **{
        f"studies.{name}": f".training.executors.{name}"
        for name in ("jobs", "packing", "scheduler", "staging", "worker")
    },
    **{f"training.{name}": f".storage.{name}" for name in ("checkpoints", "events", "folders", "results")},
    "training.devices": ".devices",
    "training.evaluation": ".inference.scoring",
    "training.prediction": ".serving.prediction",
    "training.problem": ".inference.problem",
}
"""Old names within the package, and what to import in their place. A package takes its modules along."""


def _new_name(name: str) -> str | None:
    if not name.startswith(f"{ROOT}."):
        return None
    if (old := name.removeprefix(f"{ROOT}.")) in MOVED:
        return MOVED[old]
    parent, _, module = name.rpartition(".")
    return (package := _new_name(parent)) and f"{package}.{module}"


class Finder:
    """Goes before Python's own finders, which would load the modules of a moved package a second time."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self, loader_state=new) if (new := _new_name(name)) else None  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state, ROOT)
