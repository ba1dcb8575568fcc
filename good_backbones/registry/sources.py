"""The source files that decide what a plugin computes: its own, and the user's modules that those import."""

import ast
import hashlib
import importlib.util
import logging
import os
import struct
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path

from ..errors import UsageError, is_library

log = logging.getLogger(__name__)

_LIBRARIES = {"good_backbones", "good_backbones_plugins", "torch", "torch_geometric", "numpy", "scipy", "sklearn"}
"""Never the user's code, even when installed from a checkout."""
_RUN_FROM_SOURCE = ("goodb_plugin_", "__main__", "__mp_main__")
"""Modules that are never reloaded: an edited plugin file becomes a module of another name."""

_first_read: dict[tuple[str, Path], bytes] = {}
_imported_before_edit: set[Path] = set()
_this_process = uuid.uuid4().bytes


class Sources:
    """`modules` are imported already. The package of `owner` counts as the user's wherever it is installed."""

    def __init__(self, modules: Iterable[str], owner: str) -> None:
        self._package = owner.partition(".")[0]
        self._own = {name: file for name in modules if (file := _file_of(name))}
        self._imported: dict[str, Path] = {}
        pending = [(name, file) for name, file in self._own.items() if self._is_users(name, file)]
        while pending:
            importer, file = pending.pop()
            _check_bytecode(importer, file)
            for name in _imports(importer, file):
                found = None if name in self._own or name in self._imported else _find(name, file.parent)
                if found and self._is_users(name, found):
                    self._imported[name] = found
                    pending.append((name, found))

    def digest(self) -> str:
        """Without imports of the user's it covers `modules` alone, as in the first release."""
        digest = hashlib.sha256()
        for name, file in self._own.items():
            digest.update(_source(name, file))
        for name, file in sorted(self._imported.items()):
            if _has_code(source := _source(name, file)):
                digest.update(name.encode() + hashlib.sha256(source).digest())
        for name, file in {**self._own, **self._imported}.items():
            if name.startswith(_RUN_FROM_SOURCE):
                continue
            if (now := _read(file)) != _source(name, file) or file in _imported_before_edit:
                # Old code, new code or a mix may now run, so the runs share their folder with no other's.
                digest.update(_this_process + now)
                log.warning("%s was edited after it was imported. Restart Python to be sure of the new code.", file)
        return digest.hexdigest()[:16]

    def _is_users(self, name: str, file: Path) -> bool:
        package = name.partition(".")[0]
        return package not in _LIBRARIES and (package == self._package or not is_library(file))


def is_users(module: str) -> bool:
    """Whether an imported module is the user's own code, with a file or without."""
    if module.partition(".")[0] in (*_LIBRARIES, *sys.stdlib_module_names) or module not in sys.modules:
        return False
    top = sys.modules.get(module.partition(".")[0])
    places = [_file_of(module), *map(Path, getattr(top, "__path__", ()))]
    return not any(place and is_library(place) for place in places)


def _file_of(module: str) -> Path | None:
    file = getattr(sys.modules.get(module), "__file__", None)
    return Path(file) if file else None


def _source(name: str, file: Path) -> bytes:
    if (name, file) not in _first_read:
        _first_read[name, file] = _read(file)
    return _first_read[name, file]


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return b""


def _tree(source: bytes) -> ast.Module | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):  # a compiled extension, or a broken module that is never imported
        return None


@cache
def _has_code(source: bytes) -> bool:
    """An `__init__.py` with only a docstring has none."""
    tree = _tree(source)
    return tree is None or len(tree.body) > (ast.get_docstring(tree) is not None)


def _imports(importer: str, file: Path) -> set[str]:
    """Every module that the file may import, also inside functions, with the packages above each."""
    package = importer if file.stem == "__init__" else importer.rpartition(".")[0]
    names = {package}
    tree = _tree(_source(importer, file))
    for written in (name for node in (ast.walk(tree) if tree else ()) for name in _named_by(node)):
        with suppress(ImportError):
            parts = importlib.util.resolve_name(written, package).split(".")
            names.update(".".join(parts[:end]) for end in range(1, len(parts) + 1))
    return names - {""}


def _named_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Import(names=aliases):
            yield from (alias.name for alias in aliases)
        case ast.ImportFrom(module=module, names=aliases, level=level):
            yield from ("." * level + ".".join(filter(None, (module, alias.name))) for alias in aliases)
        case ast.Call(
            func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
            args=[ast.Constant(value=str(name)), *_],
        ):
            yield name


def _find(name: str, beside: Path) -> Path | None:
    if name.partition(".")[0] in _LIBRARIES:
        return None
    spec = _spec(name, beside)
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def _spec(name: str, beside: Path) -> ModuleSpec | None:
    """Imports nothing. A function may extend `sys.path` just before it imports, so `beside` is searched too."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent, _, last = name.rpartition(".")
    if not parent:
        return importlib.util.find_spec(name) or PathFinder.find_spec(name, [str(beside)])
    if (package := _spec(parent, beside)) is None or not package.submodule_search_locations:
        return None
    return PathFinder.find_spec(last, list(package.submodule_search_locations))


def _check_bytecode(name: str, file: Path) -> None:
    """Python's bytecode cache misses an edit that keeps the file's size and its time to the second."""
    if file.suffix != ".py" or name.startswith(_RUN_FROM_SOURCE):
        return
    loader, cached = SourceFileLoader(name, str(file)), Path(importlib.util.cache_from_source(str(file)))
    if not cached.exists():
        return
    if _was_edited_since_import(name, file, cached):
        _imported_before_edit.add(file)
    try:
        if loader.get_code(name) == loader.source_to_code(file.read_bytes(), str(file)):
            return
        cached.unlink()
    except SyntaxError:  # its import says so, if it ever happens
        return
    except OSError as error:
        raise UsageError(f"{cached} holds an earlier version of {file}. Delete it, and run again.") from error
    if name in sys.modules:
        _imported_before_edit.add(file)
        raise UsageError(f"Python ran an earlier version of {file} from its cache, which is now cleared. Start again.")


def _was_edited_since_import(name: str, file: Path, cached: Path) -> bool:
    """An import records the source's time and size in the bytecode's header (PEP 552), if it may write there."""
    is_plain_import = type(getattr(sys.modules.get(name), "__loader__", None)) is SourceFileLoader
    if not is_plain_import or sys.dont_write_bytecode or not os.access(cached.parent, os.W_OK):
        return False
    by_hash, time, size = struct.unpack("<4x3I", cached.read_bytes()[:16])
    return not by_hash and (time, size) != (int(file.stat().st_mtime), file.stat().st_size)
