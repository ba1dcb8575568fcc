"""What every executor offers, and how it reads the device settings."""

import os
from typing import Protocol

from ...config.schema import General
from ...errors import UsageError
from .jobs import Job, Outcome


class Executor(Protocol):
    @property
    def device_type(self) -> str:
        """`cpu` or `cuda`, for every job alike."""

    @property
    def capacity(self) -> int:
        """How many jobs may be submitted and unanswered."""

    def submit(self, job: Job) -> None: ...

    def wait(self) -> list[Outcome]:
        """Block until at least one job has ended."""

    def close(self) -> None:
        """Stop whatever is still running."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cluster_device_type(general: General, has_gpus: bool) -> str:
    if ":" in general.device or general.gpu_idx:
        raise UsageError("The cluster chooses each job's GPU. Use --device cuda, without an index.")
    return "cuda" if general.device == "cuda" or (general.device == "auto" and has_gpus) else "cpu"
