"""The keywords of a Python call that hold objects, as flags that hold names."""

import os
import sys
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..api.options import GRAPH_LEVEL
from ..errors import UsageError
from ..registry import catalogue
from ..registry.component import SAVED_BACKBONE
from .flags import assignments, layer_from_flags
from .layers import plugin_files
from .levels import holds_whole_graphs
from .schema import IN_MEMORY, General
from .yaml_files import load_yaml, merge

_Named = str | os.PathLike | None


def take_objects(flags: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The flags with `IN_MEMORY` for each graph that is no name or path, and those graphs."""
    objects = {key: flags[key] for key in ("dataset", "target") if not isinstance(flags.get(key), _Named)}
    named, dataset = {**flags, **dict.fromkeys(objects, IN_MEMORY)}, objects.get("dataset")
    if holds_whole_graphs(dataset) or getattr(dataset, "packed", None) is not None:
        named["set"] = {"dataset.level": GRAPH_LEVEL, **dict(assignments(flags.get("set") or ()))}
    return named, objects


def name_backbones(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags with a name for each backbone that is a class or function, and with the files that hold these."""
    key = "model_name" if flags.get("backbone") is None else "backbone"
    several = isinstance(flags.get(key), list | tuple)
    given = list(flags[key]) if several else [flags.get(key)]
    if not any(map(callable, given)):
        return dict(flags)
    from ..registry.passed import name_for, save_backbone

    layer = layer_from_flags({flag: flags.get(flag) for flag in ("out", "plugin")})
    file = load_yaml(Path(flags["config_path"])) if flags.get("config_path") else {}
    out = Path(str(merge(file, layer).get("out") or General().out)).expanduser().resolve()
    files = plugin_files(layer)
    is_taken = partial(catalogue([*plugin_files(file), *files]).find, "backbone")
    names: list[Any] = []
    for one in given:
        if callable(one):
            _refuse_built_module(one)
            name = name_for(one, is_taken, [str(other).lower() for other in names])
            files.append(str(save_backbone(one, name, out / "backbones")))
        names.append(name if callable(one) else one)
    return {**flags, key: names if several else names[0], "plugin": files}


def with_backbone_replaced(flags: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """The flags of `load`, where `backbone` stands in for the class that the run of the `stored` settings was given."""
    rest = dict(flags)
    if (backbone := rest.pop("backbone", None)) is None:
        return rest
    name, files = stored["model"]["model_name"], plugin_files(stored)
    saved = [Path(file) for file in files if file.endswith(SAVED_BACKBONE)]
    if not callable(backbone) or name not in [file.stem.rpartition("_")[0] for file in saved]:
        raise UsageError(f"The run has the backbone {name}. backbone= takes a class, for a run that was given one.")
    _refuse_built_module(backbone)
    from ..registry.passed import save_backbone

    others = plugin_files(rest) or [file for file in files if Path(file) not in saved]
    return {**rest, "plugin": [*others, str(save_backbone(backbone, name, Path(_scratch().name)))]}


@cache
def _scratch() -> TemporaryDirectory:
    return TemporaryDirectory(prefix="goodb-backbones-")


def _refuse_built_module(backbone: Any) -> None:
    if "torch" in sys.modules and isinstance(backbone, sys.modules["torch"].nn.Module):
        name = type(backbone).__name__
        raise UsageError(
            f"The backbone is a {name} that is built already, and each seed needs a new one. Give its class, "
            f"backbone={name}, or a function of in_channels and out_channels that builds it."
        )
