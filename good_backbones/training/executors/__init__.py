"""Where jobs run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...config.schema import General
from ...errors import UsageError
from .base import Executor

__all__ = ["Executor", "open_executor"]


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
