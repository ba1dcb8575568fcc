"""Read, merge and write YAML."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from ..errors import UsageError

Layer = dict[str, Any]


def read_yaml(path: Path) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise UsageError(f"{path}{where} is not valid YAML: {getattr(error, 'problem', error)}.") from error


def load_yaml(path: Path, _parents: tuple[Path, ...] = ()) -> Layer:
    """The file laid over those in its `includes:` list, which are named relative to it."""
    path = path.expanduser().resolve()
    if path in _parents:
        raise UsageError(f"The includes form a loop: {' -> '.join(map(str, (*_parents, path)))}.")
    document = read_yaml(path) or {}
    if not isinstance(document, dict):
        raise UsageError(f"{path} must hold a mapping of keys to values.")
    includes = document.pop("includes", None) or []
    if not isinstance(includes, list):
        raise UsageError(f"In {path}, 'includes' must be a list of files.")
    return merge(*(load_yaml(path.parent / str(name), (*_parents, path)) for name in includes), document)


def merge(*layers: Mapping[str, Any]) -> Layer:
    """Later layers win. Mappings are merged key by key, and anything else is replaced."""
    merged: Layer = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, Mapping):
                earlier = merged.get(key)
                value = merge(earlier if isinstance(earlier, Mapping) else {}, value)
            merged[key] = value
    return merged


def parse_value(text: str) -> Any:
    """A value typed on the command line, read as YAML if it is that, and else kept as text."""
    try:
        value = YAML(typ="safe", pure=True).load(text)
    except YAMLError:
        return text
    return value if isinstance(value, bool | int | float | list | dict | None) else text


def dump_yaml(document: Any) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    text = io.StringIO()
    yaml.dump(document, text)
    return text.getvalue()
