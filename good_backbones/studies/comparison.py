"""`good_backbones.compare`: a study from the flags of `run`, of which lists make axes."""

import itertools
import logging
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from ..api.dataset import CLASSIFICATION
from ..config import layer_from_flags, load_yaml
from ..config.levels import holds_whole_graphs
from ..config.objects import name_backbones, take_objects
from ..config.schema import seed_of_round
from ..errors import UsageError
from ..registry import catalogue
from .launch import DryRun, launch
from .plan import Plan, make_plan
from .reports.report import Place, Report
from .settings import dotted, flatten
from .spec import checked_study

log = logging.getLogger(__name__)

_NAME = "compare"
_OF_LAUNCH = ("out", "jobs", "executor", "address", "slurm", "progress")
_LISTS = {"backbone": "backbones", "ood_alg": "algorithms", "regularizer": "regularizers", "adapt": "adaptations"}
_ALIASES = {"model_name": "backbone", "dataset_name": "dataset", "algorithm": "ood_alg", "adaptation": "adapt"}


@overload
def compare(*, dry_run: Literal[False] = False, **flags: Any) -> Report: ...
@overload
def compare(*, dry_run: Literal[True], **flags: Any) -> DryRun: ...
def compare(*, dry_run: bool = False, **flags: Any) -> Report | DryRun:
    """Run every combination of the values given and test the differences, as `goodb compare` does.

    The keywords are its flags, and a list makes an axis: `compare(backbone=["GCN", MyModule], lr=[0.01, 0.001])`.
    `dataset`, `target` and `backbone` take all that `run` takes, and `methods` the entries of a study file.
    """
    where = {name: flags.pop(name) for name in _OF_LAUNCH if name in flags}
    plan = _plan(flags, where.get("out"))
    result = launch(plan, _NAME, dry_run=dry_run, **where)
    if isinstance(result, Report) and result.failed:
        log.warning("%d of %d cells have failures, whose causes the report gives.", result.failed, len(plan.cells))
    return result


def _plan(given: Mapping[str, Any], out: Place | None) -> Plan:
    """Of the study file that says the same as the flags."""
    flags: dict[str, Any] = {}
    for name, value in given.items():
        if (flag := _ALIASES.get(name, name)) in flags:
            raise UsageError(f"'{flag}' is given twice, under two of its names. Give only one.")
        flags[flag] = value
    study = {"title": "Comparison", "baseline": flags.pop("baseline", None), **_seeds(flags)}
    study["datasets"], graphs = _datasets(flags)
    study.update({axis: _values(flags.pop(flag, None)) for flag, axis in {**_LISTS, "methods": "methods"}.items()})
    flags["plugin"] = _save_classes(study, flags, out) or None
    values: dict[str, list[Any]] = defaultdict(list)
    for assignment in _assignments(flags.pop("set", None)):
        for key, value in flatten(layer_from_flags({"set": assignment})).items():
            values[key].append(value)
    tasks = {*_values(flags.get("task")), *values.get("dataset.task", ())} - {CLASSIFICATION}
    takes_a_list = ["extra_param", *["label_column"] * bool(tasks)]  # classification has one, so a list is an axis
    for flag, value in flags.items():
        listed = _values(value)
        is_one_value = flag == "plugin" or (flag in takes_a_list and not all(map(_is_list, listed)))
        if len(listed) > 1 and not is_one_value and "." not in dotted(flag):
            raise UsageError(f"'{flag}' holds for the whole comparison. Give one value.")
        values[dotted(flag)] += [listed] if is_one_value and listed else listed
    study["settings"] = {key: listed[0] for key, listed in values.items() if len(listed) == 1}
    study["options"] = {key: listed for key, listed in values.items() if len(listed) > 1}
    return replace(make_plan(checked_study(study), Path.cwd()), graphs=graphs)


def _seeds(flags: dict[str, Any]) -> dict[str, Any]:
    runs = flags.pop("runs", None)
    rounds, seeds = (_values(flags.pop(name, None)) for name in ("exp_round", "random_seed"))
    if (runs is not None) + bool(rounds) + bool(seeds) > 1:
        raise UsageError("--runs, --exp_round and --random_seed set the same thing. Give only one.")
    if not all(isinstance(number, int) and number >= 1 for number in rounds):
        raise UsageError("Rounds start at 1, and are whole numbers.")
    if rounds or seeds:
        return {"seeds": [*seeds, *map(seed_of_round, rounds)]}
    if runs is None and flags.get("config_path"):
        runs = load_yaml(Path(flags["config_path"])).get("runs")
    return {"runs": runs}


def _datasets(flags: dict[str, Any]) -> tuple[list[Any], dict[str, dict[str, Any]]]:
    """The study's entries, and by their labels the graphs in memory that they stand for."""
    sources, targets = _graphs(flags.pop("dataset", None), "dataset"), _graphs(flags.pop("target", None), "target")
    if not any(take_objects(entry)[1] for entry in targets):  # paths are an option, as on the command line
        flags["target"], targets = [entry["target"] for entry in targets], []
    if targets and not sources:
        raise UsageError("A target in memory needs the graph to train on. Give it as dataset.")
    entries, graphs = [], {}
    for (row, source), (column, target) in itertools.product(enumerate(sources), enumerate(targets or [{}])):
        entry, objects = take_objects({**source, **target})
        entry |= entry.pop("set") if objects and "set" in entry else {}
        if objects or targets:
            names = [_label(source, "dataset", f"graph {row + 1}" if len(sources) > 1 else "graph")]
            names += [_label(target, "target", f"target {column + 1}")] if len(targets) > 1 else []
            entry["label"] = " to ".join(names)
            graphs[entry["label"]] = objects
        entries.append(entry)
    return entries, graphs


def _graphs(given: Any, key: str) -> list[dict[str, Any]]:
    """Each as an entry. Two tables in a tuple or a list are one graph, and not an axis. So are whole graphs."""
    several = isinstance(given, list | tuple) and not (given and all(hasattr(one, "iloc") for one in given))
    several = several and not (holds_whole_graphs(given) and all(getattr(one, "y", None) is not None for one in given))
    entries = []
    for one in given if several else [] if given is None else [given]:
        entry = dict(one) if isinstance(one, dict) and key in one else {key: one}
        entries.append({name: os.fspath(v) if isinstance(v, os.PathLike) else v for name, v in entry.items()})
    return entries


def _label(entry: Mapping[str, Any], key: str, otherwise: str) -> str:
    return str(entry.get("label") or (Path(entry[key]).name if isinstance(entry[key], str) else otherwise))


def _save_classes(study: dict[str, Any], flags: Mapping[str, Any], out: Place | None) -> list[str]:
    """Put names in the place of the backbones that are classes, and return the plugin files with those of theirs."""
    for axis in ("backbones", "methods"):
        study[axis] = [dict(one) if isinstance(one, Mapping) else {"backbone": one} for one in study[axis]]
    entries = [entry for entry in (*study["backbones"], *study["methods"]) if callable(entry.get("backbone"))]
    classes = list({id(entry["backbone"]): entry["backbone"] for entry in entries}.values())
    file = flags.get("config_path")
    folder = out or (None if file and load_yaml(Path(file)).get("out") else f"runs/{_NAME}")
    named = name_backbones({"backbone": classes, "out": folder, "plugin": flags.get("plugin"), "config_path": file})
    for entry in entries:
        entry["backbone"] = name = named["backbone"][classes.index(entry["backbone"])]
        if not getattr(catalogue(named["plugin"]).get("backbone", name), "pickled", True):
            raise UsageError(f"{name} cannot be saved, so no worker could build it. Register it in a plugin file.")
    return _values(named["plugin"])


def _assignments(given: Any) -> list[Any]:
    """Of `set`, each with one value. In a mapping a list makes an axis, and a tuple is one value."""
    if not isinstance(given, Mapping):
        return _values(given)
    return [
        {key: one}
        for key, value in given.items()
        for one in ([value] if value is None or isinstance(value, tuple) else _values(value) or [[]])
    ]


def _values(given: Any) -> list[Any]:
    """A flag's values, in Python's own types."""
    return [] if given is None else _plain(given) if _is_list(given) else [_plain(given)]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray)


def _plain(value: Any) -> Any:
    if _is_list(value):
        return [_plain(one) for one in value]
    return (
        value.item() if isinstance(value, np.generic) else os.fspath(value) if isinstance(value, os.PathLike) else value
    )
