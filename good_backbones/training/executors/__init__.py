"""Where jobs run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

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


def open_executor(
    name: str,
    general: General,
    out: Path,
    jobs: int | None = None,
    address: str | None = None,
    slurm: Mapping[str, Any] | None = None,
) -> Executor:
    if name not in ("local", "ray", "slurm"):
        raise UsageError(f"--executor must be local, ray or slurm, and is {name!r}.")
    if jobs is not None and jobs < 1:
        raise UsageError(f"--jobs must be 1 or more, and is {jobs}.")
    if address and name != "ray":
        raise UsageError("--address is for a Ray cluster. Add --executor ray.")
    if slurm and name != "slurm":
        raise UsageError("--slurm sets options of Slurm jobs. Add --executor slurm.")
    if name == "ray":
        from .ray_tasks import RayExecutor

        return RayExecutor(general, jobs, address)
    if name == "slurm":
        from .slurm import SlurmExecutor

        return SlurmExecutor(general, jobs, out / "slurm", slurm or {})
    from .local import LocalExecutor

    return LocalExecutor(general, jobs)
