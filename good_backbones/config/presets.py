"""Shipped settings that apply to certain data sets, backbones and algorithms."""

from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from .yaml_files import Layer, merge, read_yaml


def shipped(*parts: str) -> Path:
    """A path inside the shipped `configs` folder."""
    return Path(str(resources.files("good_backbones_configs"))).joinpath(*parts)


def defaults() -> Layer:
    return merge(_defaults())


def matching(facts: Mapping[str, Any], backbone_preset: Mapping[str, Any]) -> list[Layer]:
    """The presets whose `when` fits `facts`, weakest first.

    The backbone's own preset beats those that do not name a backbone, and loses to those that do. Otherwise the one
    with more conditions wins.
    """
    found = [preset for preset in _presets() if _fits(preset["when"], facts)]
    found.sort(key=lambda preset: len(preset["when"]))
    general = [preset for preset in found if "backbone" not in preset["when"]]
    specific = [preset for preset in found if "backbone" in preset["when"]]
    ordered = [*general, backbone_preset, *specific]
    return [{key: value for key, value in preset.items() if key != "when"} for preset in ordered]


def _fits(conditions: Mapping[str, Any], facts: Mapping[str, Any]) -> bool:
    return all(facts[key] in (value if isinstance(value, list) else [value]) for key, value in conditions.items())


@cache
def _defaults() -> Layer:
    return read_yaml(shipped("defaults.yaml"))


@cache
def _presets() -> list[Layer]:
    return [preset for path in sorted(shipped("presets").glob("*.yaml")) for preset in read_yaml(path)]
