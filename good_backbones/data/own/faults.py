"""Gather the faults of a graph's files, so that one message names them all."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ...errors import UsageError

MAX_FAULTS = 20

_found: ContextVar[list[UsageError] | None] = ContextVar("faults", default=None)


@contextmanager
def all_faults() -> Iterator[list[UsageError]]:
    """Raises at its end what `going_on` has put off within it."""
    found: list[UsageError] = []
    token = _found.set(found)
    try:
        with going_on():
            yield found
    finally:
        _found.reset(token)
    if len(found) == 1:
        raise found[0]
    if found:
        shown = f". The first {MAX_FAULTS}" * (len(found) > MAX_FAULTS)
        raise UsageError("\n- ".join([f"There are {len(found):,} faults{shown}:", *map(str, found[:MAX_FAULTS])]))


@contextmanager
def going_on() -> Iterator[None]:
    found = _found.get()
    try:
        yield
    except UsageError as error:
        if found is None:
            raise
        found.append(error)


def report(error: UsageError) -> None:
    with going_on():
        raise error
