"""Keep the arrays of files that are slow to parse, outside the data folder, which may be read-only."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from ..files import atomic_path
from ..memory import cache_folder as cache_folder

log = logging.getLogger(__name__)

FORMAT = 1
"""Part of every key. Raise it when a parser's output changes."""

Arrays = dict[str, np.ndarray]


@contextmanager
def one_at_a_time(task: str) -> Iterator[None]:
    """Spares parallel jobs the same work. Their writes are atomic, so they are correct where no lock can be had too."""
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            locks = cache_folder() / "locks"
            locks.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(locks / f"{hashlib.sha256(os.fsencode(task)).hexdigest()[:16]}.lock"))
        yield


def cached_arrays(name: str, sources: Sequence[Path], parse: Callable[[], Arrays]) -> Arrays:
    """What `parse` gives, from the cache if it has been parsed from `sources` with the same content before."""
    path = cache_folder() / "arrays" / f"{name}-v{FORMAT}-{content_digest(sources)}.npz"
    if (arrays := _read(path)) is not None:
        return arrays
    with one_at_a_time(path.name):
        if (arrays := _read(path)) is None:
            arrays = parse()
            try:
                with atomic_path(path) as temporary:
                    np.savez(temporary, **arrays)  # type: ignore[arg-type]
            except OSError as error:
                log.warning("Cannot cache in %s: %s. Set GOODB_CACHE to another folder.", path.parent, error.strerror)
    return arrays


def code_digest() -> str:
    """Of the code that reads and judges data, which also changes between releases."""
    return content_digest(sorted(Path(__file__).parent.rglob("*.py")))


def content_digest(sources: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for source in sources:
        digest.update(f"{source.stat().st_size}:".encode())
        with source.open("rb") as file:
            while chunk := file.read(2**20):
                digest.update(chunk)
    return digest.hexdigest()[:32]


def _read(path: Path) -> Arrays | None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return dict(stored)
    except Exception:  # absent or damaged in any way, it is made again
        return None
