"""Settings as a study writes them: flags of `run`, dotted keys or sections, all brought to dotted keys."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ..config import merge
from ..config.flags import FLAG_KEYS, adapt_section, nest, regularizer_section
from ..config.layers import SECTIONS
from ..config.schema import SIZE_KEYS
from ..errors import UsageError, suggestion

Settings = dict[str, Any]

NAME_KEYS = {"dataset": "dataset.dataset_name", "backbone": "model.model_name", "algorithm": "ood.ood_alg"}
_FLAG_OF = {key: flag for flag, key in FLAG_KEYS.items()}


def dotted(key: str) -> str:
    """The configuration key that a flag's name or a dotted key stands for."""
    section, dot, rest = key.partition(".")
    if dot:
        rest = rest if section in ("regularizer", "norm") else rest.replace("-", "_")
        return f"{section}.{SIZE_KEYS.get(rest, rest) if section == 'model' else rest}"
    flags = {**FLAG_KEYS, "algorithm": NAME_KEYS["algorithm"], "adaptation": "adapt", "config_path": "config_path"}
    if (flag := key.replace("-", "_")) not in flags:
        raise UsageError(f"Unknown setting '{key}'. {suggestion(key, flags)} Other keys are written section.key.")
    return flags[flag]


def short(key: str) -> str:
    """The flag that sets a dotted key, if there is one."""
    return _FLAG_OF.get(key, key)


def flatten(written: Mapping[str, Any]) -> Settings:
    settings: Settings = {}
    for key, value in written.items():
        if key == "regularizer":
            value = regularizer_section(value or {})
        if key in ("adapt", "adaptation"):
            key, value = "adapt", adapt_section(value or {})
        if key in SECTIONS and isinstance(value, Mapping):
            settings.update({dotted(leaf): item for leaf, item in leaves(value, f"{key}.")})
        else:
            settings[dotted(str(key))] = value
    return settings


def leaves(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, Mapping) and value:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def as_layer(settings: Settings) -> dict[str, Any]:
    return merge(*(nest(key, value) for key, value in settings.items()))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)


def describe(settings: Settings) -> str:
    return ", ".join(f"{short(key)}={as_text(value)}" for key, value in settings.items())
