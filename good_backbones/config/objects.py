"""The keywords of a Python call that hold objects, as flags that hold names."""

import os
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..registry import catalogue
from ..registry.catalogue import SAVED_BACKBONE
from .flags import layer_from_flags
from .layers import plugin_files
from .schema import IN_MEMORY, General
from .yaml_files import load_yaml, merge

_Named = str | os.PathLike | None


def take_objects(flags: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The flags with `IN_MEMORY` for each graph that is no name or path, and those graphs."""
    objects = {key: flags[key] for key in ("dataset", "target") if not isinstance(flags.get(key), _Named)}
    return {**flags, **dict.fromkeys(objects, IN_MEMORY)}, objects


def name_backbones(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The flags with a name for each backbone that is a class or function, and with the files that these are saved in."""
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
            refuse_built_module(one)
            name = name_for(one, is_taken, [str(other).lower() for other in names])
            files.append(str(save_backbone(one, name, out / "backbones", SAVED_BACKBONE)))
        names.append(name if callable(one) else one)
    return {**flags, key: names if several else names[0], "plugin": files}


def refuse_built_module(backbone: Any) -> None:
    if "torch" in sys.modules and isinstance(backbone, sys.modules["torch"].nn.Module):
        name = type(backbone).__name__
        raise UsageError(
            f"The backbone is a {name} that is built already, and each seed needs a new one. Give its class, "
            f"backbone={name}, or a function of in_channels and out_channels that builds it."
        )
