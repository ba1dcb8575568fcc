"""Components that a test registers for itself."""

from functools import cache
from importlib import import_module

from good_backbones import hookimpl

# The package exports a function under this module's name.
discovery = import_module("good_backbones.registry.catalogue")


def networks():
    """The backbones for nodes that are trained by gradients."""
    return [name for name in for_nodes("backbone") if not discovery.catalogue().get("backbone", name).is_learner]


def for_nodes(kind):
    components = discovery.catalogue().components(kind)
    return [one.name for one in components if "node" in getattr(one.factory, "task_levels", ["node"])]


def add_component(monkeypatch, kind, name, factory, **keywords):
    """Register `factory` until the test ends, as an installed plugin would."""

    @hookimpl
    def hook(register):
        register(name, factory, **keywords)

    plugin = type("Plugin", (), {f"register_{kind}s": staticmethod(hook)})
    components, failures = discovery._installed()
    added = discovery._registered_by(plugin, "a-test")
    monkeypatch.setattr(discovery, "_installed", lambda: ([*components, *added], failures))


def rediscover(monkeypatch, folder):
    """Until the test ends, the packages in `folder` count as installed."""
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(discovery, "_installed", cache(discovery._installed.__wrapped__))
