"""The errors that users see without a traceback."""

import difflib
from collections.abc import Iterable, Sequence


class UsageError(ValueError):
    """Bad usage or input. The command exits with status 2."""


class DataAbsent(UsageError):
    """A file that `--offline` forbids fetching. A study lists such cells and runs the others."""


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
