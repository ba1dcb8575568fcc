"""Find plugins and collect what they register."""

import hashlib
import importlib.util
import logging
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from ..errors import UsageError, suggestion
from . import hooks
from .component import BUILT_IN, KINDS, SAVED_BACKBONE, Component, Kind

log = logging.getLogger(__name__)

_LATER_BUILT_INS = {
    *("Trees", "RankedLinear", "Airports", "micro_f1", "mae", "rmse", "r2", "spearman"),
    *("GIN", "vGIN", "DMPNN", "GSAT", "CIGA", "DIR", "graphs", "NCI1", "PROTEINS"),
    *("GOODHIV", "GOODPCBA", "GOODZINC", "GOODMotif", "GOODCMNIST", "GOODSST2"),
    *("BACE", "BBBP", "ClinTox", "ESOL", "FreeSolv", "HIV", "Lipophilicity", "SIDER", "Tox21"),
}
"""Names that were free in an earlier release. A plugin that has one keeps it."""


class Catalogue:
    """The components of a set of plugins, by kind and name."""

    def __init__(self) -> None:
        self.failures: dict[str, str] = {}
        """The error of each installed plugin that could not be loaded."""
        self._by_name: dict[Kind, dict[str, Component]] = {kind: {} for kind in KINDS}

    @property
    def failure_hint(self) -> str:
        """For the end of an error about a name that was not found."""
        return f" These plugins failed to load: {', '.join(self.failures)}." if self.failures else ""

    def components(self, kind: Kind) -> list[Component]:
        return list(dict.fromkeys(self._by_name[kind].values()))

    def names(self, kind: Kind) -> list[str]:
        return [component.name for component in self.components(kind)]

    def find(self, kind: Kind, name: str) -> Component | None:
        return self._by_name[kind].get(_canonical(name))

    def get(self, kind: Kind, name: str) -> Component:
        component = self.find(kind, name)
        if component is None:
            raise UsageError(f"Unknown {kind} '{name}'. {suggestion(name, self.names(kind))}{self.failure_hint}")
        return component

    def metric(self, name: str) -> Any:
        """A `good_backbones.Metric`, whose class this package does not know."""
        if not hasattr(metric := self.get("metric", name).build({}), "standard_error"):
            raise UsageError(f"The factory of {name} must give a good_backbones.Metric.")
        return metric

    def add(self, components: Iterable[Component]) -> None:
        for component in components:
            for name in (component.name, *component.aliases):
                earlier = self.find(component.kind, name)
                if earlier and earlier.package == BUILT_IN != component.package and earlier.name in _LATER_BUILT_INS:
                    _note_replaced(component.kind, name, component.package)
                elif earlier:
                    raise UsageError(
                        f"The {component.kind} '{name}' is registered twice: by {earlier.package} and by "
                        f"{component.package}. Rename it in one of them, or uninstall one."
                    )
                self._by_name[component.kind][_canonical(name)] = component


def catalogue(plugin_files: Iterable[str | Path] = ()) -> Catalogue:
    """The components of every installed plugin and of the given plugin files."""
    found = Catalogue()
    installed, failures = _installed()
    found.failures.update(failures)
    found.add(sorted(installed, key=lambda one: one.package != BUILT_IN))
    for path in dict.fromkeys(Path(file).expanduser().resolve() for file in plugin_files):
        if not path.is_file():
            remedy = " If it has moved, give its new place with --plugin, or in Python the class, as backbone=."
            raise UsageError(f"The plugin file {path} does not exist.{remedy * (path.suffix == SAVED_BACKBONE)}")
        found.add(_from_file(path, path.read_bytes()))
    return found


@cache
def _note_replaced(kind: Kind, name: str, package: str) -> None:
    log.warning("The %s '%s' is that of %s, which hides the built-in one of that name.", kind, name, package)


def _canonical(name: str) -> str:
    return name.lower().replace("_", "-")


@cache
def _installed() -> tuple[list[Component], dict[str, str]]:
    components: list[Component] = []
    failures = {}
    for entry_point in metadata.entry_points(group=hooks.PROJECT):
        package = entry_point.dist.name if entry_point.dist else entry_point.module
        try:
            components += _registered_by(entry_point.load(), package)
        except Exception as error:
            name = f"{entry_point.name} ({package})"
            failures[name] = f"{type(error).__name__}: {error}"
            log.warning("The plugin %s failed to load and is left out: %s", name, failures[name])
    return components, failures


@cache
def _from_file(path: Path, source: bytes) -> list[Component]:
    if path.suffix == SAVED_BACKBONE:
        from .passed import PassedBackbone

        return [PassedBackbone.read(path, source)]
    try:
        components = _registered_by(_import_file(path, source), str(path))
    except Exception as error:
        raise UsageError(f"The plugin {path} failed to load: {type(error).__name__}: {error}") from error
    if not components:
        raise UsageError(f"The plugin {path} registers nothing. Mark its register_* functions with @hookimpl.")
    return components


def _import_file(path: Path, source: bytes) -> ModuleType:
    name = f"goodb_plugin_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None:
        raise ImportError("it is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Not the loader: its bytecode cache misses an edit that keeps the file's size within the same second.
    exec(compile(source, path, "exec"), module.__dict__)
    return module


def _registered_by(plugin: Any, package: str) -> list[Component]:
    """Each plugin gets a manager of its own, so that one that fails half-way leaves nothing behind."""
    components = []

    def register(
        kind: Kind,
        name: str,
        factory: Callable[..., Any] | str,
        *,
        summary: str | None = None,
        aliases: Sequence[str] = (),
        fixed: Mapping[str, Any] | None = None,
        preset: Mapping[str, Any] | None = None,
        ignores_edges: bool = False,
    ) -> None:
        if not isinstance(name, str) or not (callable(factory) or isinstance(factory, str)):
            raise TypeError("register takes a name and then a class or function")
        module = getattr(plugin, "__name__", type(plugin).__module__)
        components.append(
            Component(
                kind, name, factory, package, summary, tuple(aliases), fixed or {}, preset or {}, ignores_edges, module
            )
        )

    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    manager.check_pending()  # a misspelt hook name
    for kind in KINDS:
        getattr(manager.hook, f"register_{kind}s")(register=partial(register, kind))
    return components
