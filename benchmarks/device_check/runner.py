"""Run checks in a second process, so that one that hangs, crashes or breaks the GPU's context costs only itself."""

import contextlib
import logging
import multiprocessing
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import psutil

Outcome = dict[str, Any]


class Check(NamedTuple):
    name: str
    run: Callable[[], Outcome]
    """Gives `passed`, and what it measured."""
    optional: bool = False
    """It runs only if there is time."""


def outcomes(checks: Sequence[Check], deadline: float, longest: float) -> Iterator[tuple[str, Outcome]]:
    """Each check gets at most `longest` seconds, and none outlasts `deadline`, which is on the monotonic clock."""
    worker: _Worker | None = None
    try:
        for check in checks:
            start = time.monotonic()
            outcome: Outcome | None = None
            if (allowed := min(deadline - start, longest)) > 0:
                worker = worker or _Worker()
                outcome, is_usable = worker.run(check, allowed)
                if not is_usable:
                    worker.kill()
                    worker = None
            if outcome is None:
                is_hung = allowed == longest
                reason = f"It took more than {longest:g} seconds." if is_hung else "The time budget ran out."
                outcome = {"status": "skipped" if check.optional and not is_hung else "failed", "error": reason}
            yield check.name, {**outcome, "seconds": round(time.monotonic() - start, 2)}
    finally:
        if worker:
            worker.close()


def outcome_of(check: Check) -> Outcome:
    try:
        found = check.run()
    except Exception as error:
        return {"status": "failed", "error": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc(-8)}
    return {"status": "passed" if found.pop("passed") else "failed", **found}


class _Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), daemon=True)
        self._process.start()
        far_end.close()

    def run(self, check: Check, seconds: float) -> tuple[Outcome | None, bool]:
        """The outcome, unless time ran out, and whether this process can take another check."""
        try:
            self._pipe.send(check)
            return self._pipe.recv() if self._pipe.poll(seconds) else (None, False)
        except (EOFError, OSError):
            self._process.join(timeout=2)
            return {"status": "failed", "error": f"Its process ended with status {self._process.exitcode}."}, False

    def close(self) -> None:
        self._pipe.close()  # ends its wait for a check, so that it can clean up
        self._process.join(timeout=5)
        self.kill()

    def kill(self) -> None:
        """With the benchmark's processes, which would keep the GPU."""
        children: list[psutil.Process] = []
        with contextlib.suppress(psutil.Error):
            children = psutil.Process(self._process.pid).children(recursive=True) if self._process.is_alive() else []
        self._process.kill()
        for child in children:
            with contextlib.suppress(psutil.Error):
                child.kill()
        self._process.join(timeout=5)


def _serve(pipe: Connection) -> None:
    logging.getLogger("good_backbones").setLevel(logging.ERROR)  # notes on toy graphs would bury the failures
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            outcome = outcome_of(pipe.recv())
            pipe.send((outcome, _cuda_works()))


def _cuda_works() -> bool:
    """After a failed assertion or a bad address in a kernel, every later call in the process fails."""
    torch = sys.modules.get("torch")
    try:
        if torch and torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True
