"""Keep arrays that are slow to make, outside the data folder, which may be read-only."""

import hashlib
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from ..api.mapped import Blocks, is_mapped, stored
from ..memory import cache_folder as cache_folder
from .formats.members import read_members, write_members

log = logging.getLogger(__name__)

FORMAT = 1
"""Part of every key. Raise it when the output of a parser or a conversion changes."""
VARIANTS_KEPT = 8
_SOURCES = "sources"
_ABANDONED_S = 3600

Arrays = dict[str, np.ndarray]
Built = Mapping[str, np.ndarray | Blocks]


@contextmanager
def one_at_a_time(task: str) -> Iterator[None]:
    """Spares parallel jobs the same work. Their writes are atomic, so they are correct where no lock can be had too."""
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            locks = cache_folder() / "locks"
            locks.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(locks / f"{hashlib.sha256(os.fsencode(task)).hexdigest()[:16]}.lock"))
        yield


def stamp(files: Sequence[Path]) -> str:
    """Changes with any edit, and costs no pass over the files."""
    states = [file.stat() for file in files]
    for state in states:  # a second edit within one tick of the file system's clock would leave no trace
        tick = 0.02 if state.st_ctime_ns % 10**9 else 2
        time.sleep(tick if abs(time.time() - state.st_ctime) < tick else 0)
    return repr([(one.st_size, one.st_mtime_ns, one.st_ctime_ns, one.st_ino) for one in states])


def cached_arrays(name: str, sources: Sequence[Path], parse: Callable[[], Arrays]) -> Arrays:
    """What `parse` gives, from the cache if it has been parsed from `sources` with the same content before."""
    path = _path_of(name, sources)

    def keep(built: Built) -> None:
        if not any(one.dtype.hasobject for one in built.values()):  # they would come back as text
            write_members(path, built)

    return {key: np.array(one) if is_mapped(one) else one for key, one in _entry(path, parse, keep).items()}


def is_cached(name: str) -> bool:
    """Of arrays that depend on no file."""
    return _path_of(name, []).exists()


def _path_of(name: str, sources: Sequence[Path]) -> Path:
    return cache_folder() / "arrays" / f"{name}-v{FORMAT}-{content_digest(sources)}.npz"


def derived(
    files: Sequence[Path], variant: object, build: Callable[[], Built], state: Callable[[Sequence[Path]], str] = stamp
) -> Arrays:
    """What `build` makes of the user's `files`, with large arrays as maps. Only their present state is kept.

    The repr of `variant` says what else it depends on.
    """
    sources = b"\0".join(os.fsencode(file.absolute()) for file in files)
    before = stamp(files)
    path = cache_folder() / "derived" / _short(sources) / f"{_short((FORMAT, state(files)))}-{_short(variant)}.npz"

    def keep(built: Built) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        (path.parent / _SOURCES).write_bytes(sources)
        _make_room(path)
        write_members(path, built)
        if stamp(files) != before:  # it may hold parts of both states
            path.unlink()

    return _entry(path, build, keep)


def code_digest() -> str:
    """Of the code that reads and checks data, which also changes between releases."""
    return content_digest(sorted(Path(__file__).parent.rglob("*.py")))


def content_digest(sources: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for source in sources:
        digest.update(f"{source.stat().st_size}:".encode())
        with_content(digest, source)
    return digest.hexdigest()[:32]


def with_content(digest: Any, path: Path) -> Any:
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest


def _entry(path: Path, build: Callable[[], Built], keep: Callable[[Built], None]) -> Arrays:
    """The arrays in `path`. If it is absent or damaged they are built, and `keep` may write them there."""
    if (arrays := _read(path)) is not None:
        return arrays
    with one_at_a_time(str(path)):
        if (arrays := _read(path)) is not None:
            return arrays
        built = build()
        try:
            if built:
                keep(built)
        except OSError as error:
            log.warning("Cannot cache in %s: %s. Set GOODB_CACHE to another folder.", cache_folder(), error.strerror)
        else:
            if path.exists():
                del built  # or it would be in memory twice
                built = _read(path) or build()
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
