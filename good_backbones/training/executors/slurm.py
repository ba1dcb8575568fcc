"""One Slurm job per run, through submitit. The nodes must see the study's folder."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...config.schema import General
from ...errors import UsageError, import_extra
from . import cluster_device_type
from .jobs import Failure, Job, Outcome
from .worker import execute

DEFAULT_JOBS = 32
POLL_SECONDS = 0.5
_GENERIC = ("name", "timeout_min", "mem_gb", "cpus_per_task", "gpus_per_node")


class SlurmExecutor:
    def __init__(self, general: General, jobs: int | None, logs: Path, options: Mapping[str, Any]) -> None:
        submitit = import_extra("submitit", "slurm", "--executor slurm")
        given = {key.removeprefix("slurm_"): value for key, value in options.items()}
        cluster = given.pop("cluster", "slurm")
        has_gpus = "gpu" in str(given.get("gres")) or any(value for key, value in given.items() if "gpus" in key)
        self.device_type = cluster_device_type(general, has_gpus)
        self.capacity = jobs or DEFAULT_JOBS
        parameters = {"name": "goodb", "timeout_min": 240, "cpus_per_task": general.threads or 1}
        if self.device_type == "cuda" and not has_gpus:
            parameters["gpus_per_node"] = 1
        parameters.update({key if key in _GENERIC else f"slurm_{key}": value for key, value in given.items()})
        try:
            self._executor = submitit.AutoExecutor(folder=logs, cluster=cluster)
        except (RuntimeError, ValueError) as error:
            raise UsageError(f"Cannot use Slurm: {error}. Start the study on a machine that has sbatch.") from error
        try:
            self._executor.update_parameters(**parameters)
        except (AssertionError, NameError, ValueError) as error:
            raise UsageError(f"submitit refused the --slurm options: {error}") from error
        self._refused = submitit.core.utils.FailedJobError
        self._running: list[tuple[Any, Job]] = []

    def submit(self, job: Job) -> None:
        try:
            self._running.append((self._executor.submit(execute, job, self.device_type), job))
        except self._refused as error:
            raise UsageError(f"Slurm refused a job: {str(error).strip()}\nCheck the --slurm options.") from error

    def wait(self) -> list[Outcome]:
        while not (ended := [pair for pair in self._running if pair[0].done()]):
            time.sleep(POLL_SECONDS)
        self._running = [pair for pair in self._running if pair not in ended]
        return [(job, _answer(submitted)) for submitted, job in ended]

    def close(self) -> None:
        while self._running:
            self._running.pop()[0].cancel(check=False)


def _answer(submitted: Any) -> Failure | None:
    try:
        return submitted.result()
    except Exception as error:
        cause = f"The Slurm job {submitted.job_id} was cancelled, timed out or died. See {submitted.paths.stderr}."
        return Failure(cause, str(error), worker_lost=True)
