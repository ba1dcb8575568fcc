"""Read, merge and write YAML."""

import io
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from ..errors import UsageError
from .yaml_checks import MAX_CHARACTERS, MAX_DEPTH, checked_size, non_breaking_space_hint, too_deep, too_large

log = logging.getLogger(__name__)

Layer = dict[str, Any]

MAX_INCLUDES = 1000
_CODE_FENCE = re.compile(r"^```(ya?ml)?[ \r]*$", re.MULTILINE)


def read_yaml(path: Path) -> Any:
    return _read(path)[0]


def load_yaml(path: Path) -> Layer:
    """The file laid over those in its `includes:` list, which are named relative to it."""
    parsed: dict[Path, tuple[Any, int]] = {}
    sizes: list[int] = []

    def load(file: Path, parents: tuple[Path, ...]) -> Layer:
        file = file.expanduser().resolve()
        if file in parents:
            raise UsageError(f"The includes form a loop: {' -> '.join(map(str, (*parents, file)))}.")
        if len(sizes) > MAX_INCLUDES or len(parents) > MAX_DEPTH:
            raise UsageError(
                f"{path} goes over the limit of {MAX_INCLUDES:,} includes, nested at most {MAX_DEPTH} deep. "
                "Include each file once."
            )
        if file not in parsed:
            parsed[file] = _read(file)
        document, size = parsed[file]
        sizes.append(size)
        if sum(sizes) > MAX_CHARACTERS:
            raise too_large(str(path))
        if not isinstance(document := document or {}, dict):
            raise UsageError(f"{file} must hold a mapping of keys to values.")
        if not isinstance(includes := document.get("includes") or [], list):
            raise UsageError(f"In {file}, 'includes' must be a list of files.")
        own = {key: value for key, value in document.items() if key != "includes"}
        return merge(*(load(file.parent / str(name), (*parents, file)) for name in includes), own)

    return load(path, ())


def _read(path: Path) -> tuple[Any, int]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > MAX_CHARACTERS:
        raise too_large(str(path))
    text = _CODE_FENCE.sub("", _as_text(content, path))
    try:
        return _parse(text, str(path))
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        hint = non_breaking_space_hint(text)
        raise UsageError(f"{path}{where} is not valid YAML: {getattr(error, 'problem', error)}.{hint}") from error


def _as_text(content: bytes, path: Path) -> str:
    from charset_normalizer import from_bytes

    found = from_bytes(content, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=1e3)
    match = min(found, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None:
        raise UsageError(f"{path} is not valid YAML: it is not text in Unicode or Windows-1252. Save it as UTF-8.")
    if match.encoding == "cp1252":
        log.warning("%s is not UTF-8 and is read as Windows-1252.", path)
    return str(match)


def _parse(content: str, where: str) -> tuple[Any, int]:
    """The value and its size. The nodes are checked before they become values, since `<<` copies what it names."""
    if len(content) > MAX_CHARACTERS:
        raise too_large(where)
    yaml = YAML(typ="safe", pure=True)
    try:
        root = yaml.compose(content)
    except RecursionError:
        raise too_deep(where) from None
    if root is None:
        return None, 0
    size = checked_size(root, where)
    try:
        return yaml.constructor.construct_document(root), size
    except (ValueError, TypeError) as error:  # such as the date 2020-13-01, or a mapping inside a key
        raise YAMLError(str(error)) from error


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
        value, _ = _parse(text, f"The value {text[:20]}...")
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
