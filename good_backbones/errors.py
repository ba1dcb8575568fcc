"""The errors that users see without a traceback."""

import difflib
import sysconfig
import traceback
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType


class UsageError(ValueError):
    """Bad usage or input. The command exits with status 2."""


class DataAbsent(UsageError):
    """A file that `--offline` forbids fetching. A study lists such cells and runs the others."""


class NeedsGradients(UsageError):
    """A method that a learner, such as trees, cannot use. A study leaves such cells out."""


class RunFailed(RuntimeError):
    """A run that started and cannot finish. The command exits with status 1."""


class OutOfTime(RunFailed):
    """Raised after an epoch to stop a run. Its progress is saved, so that it can go on later."""


def suggestion(word: str, valid: Iterable[str]) -> str:
    """A sentence that names the valid word nearest to `word`, or else all of them."""
    by_lower_case = {name.lower(): name for name in valid}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.6)
    if nearest:
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {', '.join(sorted(by_lower_case.values()))}." if by_lower_case else "There are none."


def first_few(names: Sequence[str], count: int) -> str:
    """The names with commas between them, cut off after `count`."""
    return ", ".join([*names[:count], "..."] if len(names) > count else names)


def is_out_of_memory(error: Exception) -> bool:
    signs = ("out of memory", "can't allocate memory", "not enough memory")
    is_explained = isinstance(error, RunFailed)
    return isinstance(error, MemoryError) or (not is_explained and any(sign in str(error).lower() for sign in signs))


def is_library(file: Path) -> bool:
    """Installed, or part of Python."""
    is_installed = {"site-packages", "dist-packages"} & set(file.parts)
    return bool(is_installed) or file.is_relative_to(sysconfig.get_path("stdlib"))


def explained(error: Exception) -> str:
    """An error from a user's code, with the last line of theirs that it passed through."""
    frames = [(Path(frame.filename), frame) for frame in traceback.extract_tb(error.__traceback__)]
    places = [
        f"\n  {file.name}, line {frame.lineno}: {frame.line}"
        for file, frame in frames
        if frame.line and not (is_library(file) or file.is_relative_to(Path(__file__).parent))
    ]
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}{''.join(places[-1:])}"


def import_extra(module: str, extra: str, needed_for: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise UsageError(
            f"{needed_for} needs {module}, which cannot be imported ({error}). "
            f"Install the extra '{extra}' of good-backbones, or run: pip install {module}"
        ) from error
