"""Hold Ctrl-C back until an epoch is whole."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """The first SIGINT or SIGTERM sets the event, for the caller to save and stop. A second one stops at once."""
    requested = threading.Event()

    def handle(*_: Any) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    # A handler that the host program installed, such as a cluster's worker, is left in place.
    defaults = (signal.default_int_handler, signal.SIG_DFL)
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    replaced = {number: signal.signal(number, handle) for number in signals if signal.getsignal(number) in defaults}
    try:
        yield requested
    finally:
        for number, handler in replaced.items():
            signal.signal(number, handler)
    if requested.is_set():
        raise KeyboardInterrupt
