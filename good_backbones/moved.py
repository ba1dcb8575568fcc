"""Keep modules importable under the names that they were released with."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import Any

ROOT = "good_backbones"


def _between(old: str, new: str, modules: str) -> dict[str, str]:
    return {f"{old}.{module}": f".{new}.{module}" for module in modules.split()}


MOVED = {
    "bench": ".cli.bench",
    "data.derived": ".data.cache",
    **_between(
        "data", "data.formats", "download export fields large_members members npz packing pickles pyg stand_ins"
    ),
    **_between("data", "data.splits", "groups inductive shifts splitting structure target"),
    **_between("data", "data.notes", "cautions degenerate duplicates leaks outliers"),
    "data.own.parquet": ".data.own.frames",
    "data.saint": "good_backbones_plugins.samplers.saint",
    "nn.editors": "good_backbones_plugins.algorithms.graph_editors",
    "nn.two_branch": "good_backbones_plugins.algorithms.two_branch",
    "studies.executors": ".training.executors",
    "studies.executors.base": ".training.executors",
    "studies.extras": ".errors",
    "studies.packing": ".data.formats.packing",
    "studies.reports.sheets": ".studies.reports.sections",
    **_between("studies", "training.executors", "jobs scheduler staging worker"),
    **_between("training", "storage", "checkpoints events folders results"),
    "training.devices": ".devices",
    "training.evaluation": ".evaluation.scoring",
    "training.prediction": ".models.prediction",
    "training.problem": ".evaluation.problem",
    **_between("inference", "evaluation", "calibration problem scoring summary"),
    "inference.judging": ".evaluation.final_scores",
    "inference.parts": ".evaluation.subsets",
    "inference.stage": ".evaluation.inference",
    **_between("diagnosis", "evaluation.diagnosis", "diagnosis edges estimate page profile shifts"),
    "diagnosis.behaviour": ".evaluation.diagnosis.statistics",
    "diagnosis.evidence": ".evaluation.diagnosis.signals",
    "diagnosis.reference": ".evaluation.diagnosis.validation",
    **_between("serving", "models", "folders graphs prediction table writing"),
    "serving.fitted_seed": ".models.saved",
    "serving.judging": ".models.diagnosing",
    "serving.model": ".models.trained",
    "serving.scratch": ".evaluation.scratch",
    "serving.seed": ".models.members",
    "policy.adapting": ".models.adapting",
    "policy.sizes": ".models.adapting",
    "policy.candidates": ".models.policy",
    "policy.simulation": ".models.invariance",
    "policy.weights": ".models.weighting",
    **_between("fitting", "models", "choosing finishing fit runner"),
    "fitting.result": ".models.fit_result",
}
"""Old names within the package, and what to import in their place. A package takes its modules along."""
RENAMED = {
    "studies.reports.sheets": {"Sheet": "Grid", "Section": "ReportSection", "Column": "GridColumn"},
    "inference.parts": {"Part": "Subset", "parts_of": "subsets_of"},
    "inference.judging": {"judge": "final_scores"},
    "inference.stage": {"of_parts": "of_subsets"},
}
"""What a moved module defined, by its name today."""
_DISSOLVED = {f"{ROOT}.{name}" for name in ("diagnosis", "fitting", "inference", "policy", "serving")}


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
        if name in _DISSOLVED:
            return ModuleSpec(name, None, is_package=True)
        return ModuleSpec(name, self, loader_state=new) if (new := _new_name(name)) else None  # type: ignore[arg-type]

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        new = sys.modules[module.__name__] = import_module(module.__spec__.loader_state, ROOT)
        for old, name in RENAMED.get(module.__name__.removeprefix(f"{ROOT}."), {}).items():
            setattr(new, old, getattr(new, name))
