"""The plugin hooks. They only register; pluggy stays out of the training step."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import pluggy

PROJECT = "good_backbones"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


class Register(Protocol):
    def __call__(
        self,
        name: str,
        factory: Callable[..., Any] | str,
        *,
        summary: str | None = None,
        aliases: Sequence[str] = (),
        fixed: Mapping[str, Any] | None = None,
        preset: Mapping[str, Any] | None = None,
        ignores_edges: bool = False,
    ) -> None:
        """Add one component.

        Args:
            name: What users type. Case is ignored.
            factory: A class or function, or "module:attribute" to import it only when it is needed.
            summary: One line for `goodb list`; by default the first line of the factory's docstring.
            aliases: Other names that mean the same component.
            fixed: Arguments of the factory that this name pins, so that they are not options.
            preset: Settings that come with a backbone, algorithm or data set, as in a YAML file. Users' own win.
            ignores_edges: Says that a backbone is meant not to look at the graph.
        """


@hookspec
def register_backbones(register: Register) -> None:
    """Register factories of a `Backbone`, or of a plain module whose `forward(x, edge_index)` gives logits.

    A subclass of `Learner` is registered here too.
    """


@hookspec
def register_regularizers(register: Register) -> None:
    """Register factories of a `Regularizer`."""


@hookspec
def register_norms(register: Register) -> None:
    """Register factories that take a width and give a module over `[nodes, width]`."""


@hookspec
def register_algorithms(register: Register) -> None:
    """Register factories of an `Algorithm`."""


@hookspec
def register_datasets(register: Register) -> None:
    """Register factories of a `Dataset`, a `NodeData` or a PyG `Data`."""


@hookspec
def register_adaptations(register: Register) -> None:
    """Register factories of an `Adaptation`."""


@hookspec
def register_metrics(register: Register) -> None:
    """Register factories of a `Metric`. They are called without arguments."""


@hookspec
def register_samplers(register: Register) -> None:
    """Register factories of a `Sampler`."""


@hookspec
def register_tasks(register: Register) -> None:
    """Register subclasses of `Task`, such as those of `Regression`."""
