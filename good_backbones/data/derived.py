"""The cache of what is derived from the user's large files. It keeps only what belongs to their present state."""

import hashlib
import logging
import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..api.mapped import Blocks, stored
from ..memory import cache_folder
from .cache import Arrays, one_at_a_time
from .members import read_members, write_members

log = logging.getLogger(__name__)

FORMAT = 1
"""Part of every key. Raise it when a conversion's output changes."""
VARIANTS_KEPT = 8
_SOURCES = "sources"
_ABANDONED_S = 3600


def stamp(files: Sequence[Path]) -> str:
    """Changes with any edit, and costs no pass over the files."""
    states = [file.stat() for file in files]
    for state in states:  # a second edit within one tick of the file system's clock would leave no trace
        tick = 0.02 if state.st_ctime_ns % 10**9 else 2
        time.sleep(tick if abs(time.time() - state.st_ctime) < tick else 0)
    return repr([(one.st_size, one.st_mtime_ns, one.st_ctime_ns, one.st_ino) for one in states])


def derived(
    files: Sequence[Path],
    variant: object,
    build: Callable[[], Mapping[str, np.ndarray | Blocks]],
    state: Callable[[Sequence[Path]], str] = stamp,
) -> Arrays:
    """What `build` makes of `files`, with large arrays as maps. The repr of `variant` says what else it depends on."""
    sources = b"\0".join(os.fsencode(file.absolute()) for file in files)
    before = stamp(files)
    path = cache_folder() / "derived" / _short(sources) / f"{_short((FORMAT, state(files)))}-{_short(variant)}.npz"
    if (arrays := _read(path)) is not None:
        return arrays
    with one_at_a_time(str(path)):
        if (arrays := _read(path)) is not None:
            return arrays
        if built := build():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                (path.parent / _SOURCES).write_bytes(sources)
                _make_room(path)
                write_members(path, built)
                if stamp(files) != before:  # it may hold parts of both states
                    path.unlink()
                else:
                    built = {}  # or it would be in memory twice
                    return _read(path) or _in_hand(build())
            except OSError as error:
                log.warning(
                    "Cannot cache in %s: %s. Set GOODB_CACHE to another folder.", cache_folder(), error.strerror
                )
        return _in_hand(built)


def _in_hand(built: Mapping[str, np.ndarray | Blocks]) -> Arrays:
    return {name: stored(one) if isinstance(one, Blocks) else one for name, one in built.items()}


def _short(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:20]


def _read(path: Path) -> Arrays | None:
    try:
        arrays = read_members(path)
    except Exception:  # absent or damaged in any way, it is made again
        return None
    with suppress(OSError):
        os.utime(path)
    return arrays


def _make_room(path: Path) -> None:
    """A process that has mapped a file keeps it, even if it is removed here."""
    state = path.name.partition("-")[0]
    with suppress(OSError):  # another process is at it too
        entries = sorted(path.parent.glob("*.npz"), key=lambda one: -one.stat().st_mtime)
        kept = [one for one in entries if one.name.startswith(state)][: VARIANTS_KEPT - 1]
        for entry in entries:
            is_being_written = entry.name.startswith(".") and time.time() - entry.stat().st_mtime < _ABANDONED_S
            if entry not in kept and not is_being_written:
                entry.unlink()
    for listing in list(path.parents[1].glob(f"*/{_SOURCES}")):
        with suppress(OSError):
            if not all(Path(os.fsdecode(name)).exists() for name in listing.read_bytes().split(b"\0")):
                shutil.rmtree(listing.parent)
