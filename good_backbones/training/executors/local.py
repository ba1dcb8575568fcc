"""Worker processes on this machine."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from types import ModuleType

from ...config.schema import General
from . import usable_cores
from .jobs import Failure, Job, Outcome

SECONDS_TO_SAVE = 10


class LocalExecutor:
    """A worker starts with its first job and stays, so that its imports and its data serve the next ones."""

    def __init__(self, general: General, jobs: int | None) -> None:
        devices = _devices(general)
        self.device_type = devices[0].partition(":")[0]
        by_cores = max(usable_cores() // (general.threads or 1), 1)
        self.capacity = jobs or (len(devices) if self.device_type == "cuda" else by_cores)
        self._devices = [devices[slot % len(devices)] for slot in range(self.capacity)]
        self._workers: dict[int, _Worker] = {}
        self._running: dict[int, Job] = {}

    def submit(self, job: Job) -> None:
        slot = next(slot for slot in range(self.capacity) if slot not in self._running)
        if slot not in self._workers:
            self._workers[slot] = _Worker(self._devices[slot], job.threads)
        self._running[slot] = job
        with suppress(OSError):  # `wait` finds the worker dead
            self._workers[slot].pipe.send(job)

    def wait(self) -> list[Outcome]:
        ready = wait([self._workers[slot].pipe for slot in self._running])
        slots = [slot for slot in self._running if self._workers[slot].pipe in ready]
        return [(self._running.pop(slot), self._answer(slot)) for slot in slots]

    def close(self) -> None:
        for worker in self._workers.values():
            worker.process.terminate()  # one that is training saves its epoch first
        while self._workers:
            self._workers.popitem()[1].end()

    def _answer(self, slot: int) -> Failure | None:
        try:
            failure = self._workers[slot].pipe.recv()
        except (EOFError, OSError):
            code = self._workers.pop(slot).end()
            hint = " If memory ran out, lower --jobs." if code == -9 else ""
            return Failure(f"The worker process died with exit code {code}.{hint}", worker_lost=True)
        if failure and self.device_type == "cuda":  # an error on the device spoils its whole process
            self._workers.pop(slot).end()
        return failure


class _Worker:
    def __init__(self, device: str, threads: int) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would inherit thread pools and CUDA half alive
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, device, threads), name="goodb-worker")
        with _without_main_module():
            self.process.start()
        theirs.close()

    def end(self) -> int | None:
        self.pipe.close()
        self.process.join(SECONDS_TO_SAVE)
        self.process.kill()
        self.process.join()
        return self.process.exitcode


@contextmanager
def _without_main_module() -> Iterator[None]:
    """A spawned process would run the user's script again, and with it the study. A worker needs nothing from it."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _devices(general: General) -> list[str]:
    import torch

    from ...devices import choose_device

    chosen = choose_device(general)
    if chosen.type == "cpu" or ":" in general.device or general.gpu_idx:
        return [str(chosen)]
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]


def _serve(pipe: Connection, device: str, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver answers Ctrl-C
    threading.Thread(target=_exit_with_driver, daemon=True).start()
    os.dup2(2, 1)  # stdout is the report's
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads)))
    from .worker import execute

    with suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            pipe.send(execute(pipe.recv(), device))


def _exit_with_driver() -> None:
    driver = multiprocessing.parent_process()
    assert driver is not None
    driver.join()
    os._exit(1)
