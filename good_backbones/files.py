"""Output files: writes that happen whole or not at all, and one writer at a time."""

import errno
import json
import logging
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .errors import UsageError

log = logging.getLogger(__name__)


_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class DiskFull(OSError, UsageError):
    """Also an `OSError`, for the callers that can do without the file."""

    def __str__(self) -> str:
        return (
            f"Cannot write {self.filename or 'the output'}: {self.strerror}. "
            "Free some space or write to another disk, and run the same command again."
        )


@contextmanager
def explaining_write_errors(path: Path | None = None) -> Iterator[None]:
    """A full disk or a spent quota is reported with `path`, which a failed `write` does not name."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        for code in _NO_ROOM:
            # safetensors raises a class of its own, with the system's message.
            if getattr(error, "errno", None) == code or os.strerror(code) in str(error):
                raise DiskFull(code, os.strerror(code), path or getattr(error, "filename", None)) from error
        raise


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which replaces it if the block ends without an error."""
    with explaining_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.partial{path.suffix}")
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Path, document: Any) -> None:
    write_text(path, json.dumps(document, indent=1, allow_nan=False) + "\n")


@contextmanager
def locked(path: Path, while_waiting: str) -> Iterator[None]:
    """Hold the lock file `path`, in an output folder that is made if need be."""
    lock = FileLock(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        log.info(while_waiting)
        lock.acquire()
    except OSError as error:
        raise UsageError(f"Cannot write to {path.parent}: {error.strerror}. Choose another --out.") from error
    try:
        yield
    finally:
        lock.release()


def from_here(path: Path) -> Path:
    """An absolute path as it is shown: relative to the working folder, if it lies inside."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
