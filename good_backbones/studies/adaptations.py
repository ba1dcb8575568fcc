"""Which adaptations a cell applies. Its entry of `adaptations` or its files name them; all other keys are options."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from ..config import merge
from ..config.flags import NO_ADAPTATION
from ..config.layers import standardise
from ..errors import UsageError
from ..registry import Catalogue
from .settings import Settings

T = TypeVar("T")


def adaptation_of(key: str) -> str | None:
    """The NAME in `adapt.NAME.key`."""
    return key.split(".")[1] if key.startswith("adapt.") else None


def with_registered_names(keyed: Mapping[str, T], plugins: Catalogue) -> dict[str, T]:
    """Two spellings of one option would otherwise not replace each other."""
    spelt = {}
    for key, value in keyed.items():
        if name := adaptation_of(key):
            if key.count(".") == 1:
                raise UsageError(
                    f"'{key}' cannot be set here. List adaptations under 'adaptations', or with --adapt, and give "
                    "their options as adapt.NAME.key."
                )
            key = f"adapt.{plugins.get('adaptation', name).name}.{key.split('.', 2)[2]}"
        spelt[key] = value
    return spelt


def applying_to(steps: Iterable[str], keyed: Mapping[str, T]) -> dict[str, T]:
    """Without the options of other adaptations."""
    return {key: value for key, value in keyed.items() if adaptation_of(key) in (None, *steps)}


def steps_of(named: Sequence[str] | None, files: Iterable[Mapping[str, Any]], plugins: Catalogue) -> Settings:
    """The adaptations in order, each with its options from the files. The files' own serve where none are `named`."""
    in_files: Settings = {}
    for file in files:
        section = standardise({"adapt": file.get("adapt")}, plugins)["adapt"]
        in_files = merge({} if NO_ADAPTATION in section else in_files, section)
    in_files = {name: options for name, options in in_files.items() if name != NO_ADAPTATION and options is not False}
    return in_files if named is None else {name: in_files.get(name, {}) for name in named}


def switching_on(steps: Settings) -> Settings:
    """These go before all other settings, since the first mention of an adaptation gives it its place in the order."""
    return {f"adapt.{name}": options for name, options in {NO_ADAPTATION: {}, **steps}.items()}
