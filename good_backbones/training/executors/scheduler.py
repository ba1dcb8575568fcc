"""Feed an executor with the jobs that the cells ask for, each job once."""

import heapq
import itertools
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from pathlib import Path

from ...files import write_json
from ...storage.folders import RunFolder
from ...storage.results import FORMAT
from . import Executor
from .jobs import Failure, Job

ATTEMPTS = 3
"""Of a job whose worker dies. A job that raises an error would raise it again, and gets one."""
FAILURE_FILE = "failure.json"

Steps = Generator[list[Job], None, None]
"""A cell's work. It goes on once every job that it yielded has finished or failed."""


class Scheduler:
    def __init__(self, executor: Executor, on_change: Callable[[], None]) -> None:
        self.outcomes: dict[Path, Failure | None] = {}
        self.reused = self.adapted = 0
        self._executor, self._on_change = executor, on_change
        self._queue: list[tuple[int, int, Job]] = []
        self._order = itertools.count()
        self._waiting: dict[Path, list[int]] = {}
        self._open: Counter[int] = Counter()
        self._attempts: Counter[Path] = Counter()

    def run(self, cells: Sequence[Steps]) -> None:
        for index, steps in enumerate(cells):
            self._advance(index, steps)
        running = 0
        while self._waiting:
            self._on_change()
            while self._queue and running < self._executor.capacity:
                job = heapq.heappop(self._queue)[2]
                self._attempts[job.folder] += 1
                self._executor.submit(job)
                running += 1
            for job, failure in self._executor.wait():
                running -= 1
                for index in self._settle(job, failure):
                    self._open[index] -= 1
                    if not self._open[index]:
                        self._advance(index, cells[index])
        self._on_change()

    def _advance(self, index: int, steps: Steps) -> None:
        for jobs in steps:
            for job in jobs:
                self._request(index, job)
            if self._open[index]:
                return

    def _request(self, index: int, job: Job) -> None:
        if job.folder in self.outcomes:
            return
        if job.folder not in self._waiting:
            if RunFolder(job.folder).result.exists():
                self.outcomes[job.folder] = None
                self.reused += 1
                return
            self._enqueue(index, job)
        self._waiting.setdefault(job.folder, []).append(index)
        self._open[index] += 1

    def _enqueue(self, index: int, job: Job) -> None:
        """Earlier cells go first: they finish early, and workers stay with one data set."""
        heapq.heappush(self._queue, (index, next(self._order), job))

    def _settle(self, job: Job, failure: Failure | None) -> list[int]:
        """The cells that waited for this job, or none if it is tried again."""
        if RunFolder(job.folder).result.exists():
            failure = None
            self.adapted += job.training is not None
            (job.folder / FAILURE_FILE).unlink(missing_ok=True)
        else:
            failure = failure or Failure("The run left no result in the study's folder. Is that folder shared?")
            if failure.worker_lost and self._attempts[job.folder] < ATTEMPTS:
                self._enqueue(self._waiting[job.folder][0], job)
                return []
            record = {"format": FORMAT, "cause": failure.cause, "details": failure.details}
            write_json(job.folder / FAILURE_FILE, record)
        self.outcomes[job.folder] = failure
        return self._waiting.pop(job.folder)
