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


def split(facts: Mapping[str, Any]) -> tuple[list[Layer], list[Layer]]:
    """The presets whose `when` fits `facts`: those that name no backbone, and those that do. More conditions win."""
    found = sorted((one for one in _presets() if _fits(one["when"], facts)), key=lambda one: len(one["when"]))
    parts: tuple[list[Layer], list[Layer]] = ([], [])
    for preset in found:
        parts["backbone" in preset["when"]].append({key: value for key, value in preset.items() if key != "when"})
    return parts


def matching(facts: Mapping[str, Any], backbone_preset: Mapping[str, Any]) -> list[Layer]:
    """The same, weakest first, with a backbone's own preset in its place between the two."""
    general, specific = split(facts)
    return [*general, dict(backbone_preset), *specific]


def _fits(conditions: Mapping[str, Any], facts: Mapping[str, Any]) -> bool:
    return all(facts[key] in (value if isinstance(value, list) else [value]) for key, value in conditions.items())


@cache
def _defaults() -> Layer:
    return read_yaml(shipped("defaults.yaml"))


@cache
def _presets() -> list[Layer]:
    return [preset for path in sorted(shipped("presets").glob("*.yaml")) for preset in read_yaml(path)]
