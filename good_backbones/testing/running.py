"""Choose the checks for a component, and run them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from inspect import isfunction
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch

from ..api.options import ANY_TASK, GRAPH_LEVEL, NODE_LEVEL
from ..config import IN_MEMORY, OWN_GRAPH, Config, layer_from_flags, resolve
from ..config.layers import plugin_files
from ..config.yaml_files import Layer
from ..devices import borrowing_random_state, seed_all
from ..errors import RunFailed, UsageError, suggestion
from ..registry import KINDS, Catalogue, Component, Kind, catalogue
from ..training.building import build_backbone
from ..training.probe import random_graphs
from .common import CLASSES, FEATURES, CannotCheck, NotApplicable, trains

_TRAINED = ("backbone", "graph_backbone", "algorithm", "regularizer", "norm", "sampler", "task")
_HOST = {"model_name": "GCN", "model_layer": 2, "dim_hidden": 16}
"""The backbone that the other kinds are tried with."""


class Outcome(NamedTuple):
    status: Literal["passed", "failed", "skipped"]
    reason: str | None = None


@dataclass(frozen=True)
class Check:
    """One check of one component. Calling it raises `AssertionError` if it fails."""

    component: Component
    _function: Callable[[Config], None]
    _config: Config

    @property
    def name(self) -> str:
        return self._function.__name__

    def __call__(self) -> None:
        self._run()

    def __repr__(self) -> str:
        return f"{self.component.name}-{self.name}"

    def outcome(self) -> Outcome:
        """Run the check and say how it went, instead of raising."""
        try:
            reason = self._run()
        except AssertionError as failure:
            return Outcome("failed", str(failure))
        return Outcome("skipped", reason) if reason else Outcome("passed")

    def _run(self) -> str | None:
        """Why the check does not apply, if it does not."""
        try:
            with borrowing_random_state(torch.device("cpu")), torch.enable_grad():
                seed_all(0, self.name)
                self._function(self._config)
        except NotApplicable as reason:
            return str(reason)
        except CannotCheck:
            raise
        except (AssertionError, UsageError, RunFailed) as error:
            raise AssertionError(str(error) or "An assertion in the component's code failed.") from error
        except Exception as error:
            raise AssertionError(f"{type(error).__name__}: {error}") from error
        return None


def checks_for(name: str, *, kind: Kind | None = None, **flags: Any) -> list[Check]:
    """The checks of a registered component. `flags` are those of `goodb check`, such as `plugin` and `set`."""
    given = layer_from_flags(flags)
    component = _find(name, kind, catalogue(plugin_files(given)))
    if component.kind != "dataset" and given.get("dataset", {}).keys() - {"task", "level"}:
        raise UsageError(f"{component.name} is checked on a generated graph, so it takes no data flags but --task.")
    tasks = getattr(component.factory, "tasks", None)  # by default, on the first that it declares
    first = {"dataset": {"task": tasks[0]}} if isinstance(tasks, tuple) and tasks != ANY_TASK else {}
    config = resolve(_choosing(component, name), first, given)
    if component.kind != "dataset" and _is_for_graphs_only(component, config):
        config = resolve(_choosing(component, name), first, {"dataset": {"level": GRAPH_LEVEL}}, given)
    chosen = [choice.component for choice in config.choices if choice.component.kind == component.kind]
    if chosen != [component]:
        raise UsageError(f"The flags choose another {component.kind} than {component.name}. Check one at a time.")
    subject: str = "learner" if component.is_learner else component.kind
    if config.data.level == GRAPH_LEVEL and subject not in ("dataset", "algorithm", "sampler"):
        if subject != "backbone":
            raise UsageError(f"On whole graphs, only networks, algorithms and samplers have checks, and not {name}.")
        subject = "graph_backbone"
    return [Check(component, function, config) for function in checks_of(subject)]


def _is_for_graphs_only(component: Component, config: Config) -> bool:
    """As it declares, or as a plain module shows by pooling the nodes itself."""
    levels = getattr(component.factory, "task_levels", None)
    if isinstance(levels, tuple) or component.kind != "backbone":
        return isinstance(levels, tuple) and NODE_LEVEL not in levels
    with suppress(Exception), borrowing_random_state(torch.device("cpu")):  # its checks say what is wrong
        return hasattr(build_backbone(config, random_graphs(FEATURES), CLASSES), "without_adapter")
    return False


def parametrize_with_checks(*names: str, kind: Kind | None = None, **flags: Any) -> Any:
    """A pytest mark that hands a test each check of the named components, as its argument `check`."""
    import pytest

    if not names:
        raise UsageError("Name at least one component to check.")
    checks = [check for name in names for check in checks_for(name, kind=kind, **flags)]
    return pytest.mark.parametrize("check", checks, ids=repr)


def checks_of(kind: str) -> list[Callable[[Config], None]]:
    """Every public function of the kind's module is a check, and they run in its order."""
    module = import_module(f"{__package__}.{kind}s")
    public = (one for name, one in vars(module).items() if isfunction(one) and not name.startswith("_"))
    return [one for one in public if one.__module__ == module.__name__] + [trains] * (kind in _TRAINED)


def _find(name: str, kind: Kind | None, plugins: Catalogue) -> Component:
    if kind is not None:
        if kind not in KINDS:
            raise UsageError(f"Unknown kind '{kind}'. {suggestion(kind, KINDS)}")
        return plugins.get(kind, name)
    found = [component for one in KINDS if (component := plugins.find(one, name))]
    if len(found) > 1:
        raise UsageError(f"'{name}' names a {' and a '.join(one.kind for one in found)}. Choose with --kind.")
    if not found and Path(name).exists() and Path(name).suffix != ".py":
        return plugins.get("dataset", OWN_GRAPH)
    if not found:
        names = [known for one in KINDS for known in plugins.names(one)]
        hint = "To check a file, add --plugin FILE.py and name what it registers." if name.endswith(".py") else None
        raise UsageError(f"Nothing is registered as '{name}'. {hint or suggestion(name, names)}{plugins.failure_hint}")
    return found[0]


def _choosing(component: Component, name: str) -> Layer:
    layers: Mapping[Kind, Layer] = {
        "backbone": {"model": {"model_name": name}},
        "algorithm": {"ood": {"ood_alg": name}},
        "regularizer": {"regularizer": {name: {}}},
        "norm": {"model": {**_HOST, "norm": name}},
        "dataset": {"dataset": {"dataset_name": name}},
        "adaptation": {"adapt": {name: {}}, "model": {**_HOST, "model_name": "DGAT"}},  # some need its hops
        "metric": {"dataset": {"dataset_name": IN_MEMORY, "metric": name}},
        "task": {"dataset": {"dataset_name": IN_MEMORY, "task": name}},
        "sampler": {"train": {"sampler": name}},
    }
    return {"model": _HOST, "dataset": {"dataset_name": IN_MEMORY}, **layers[component.kind]}
