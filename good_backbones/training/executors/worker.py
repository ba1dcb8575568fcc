"""Run one job. Every executor ends here, so that none can change a score."""

import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from ...config import IN_MEMORY, Config, merge, resolve
from ...config.components import find_dataset
from ...data.formats.packing import read_in_worker
from ...devices import explaining_out_of_memory, using_threads
from ...errors import OutOfTime, RunFailed, UsageError
from ...evaluation.problem import Problem
from ...registry import catalogue
from ...storage.folders import RunFolder
from ..stored_run import folder_of, train_seed
from .jobs import Failure, Job

PROBLEMS_KEPT = 2
OUT_OF_TIME = "The time limit was reached."

_problems: dict[tuple[str, str, tuple[bytes, ...]], Problem] = {}


def execute(job: Job, device: str, read_data: Callable[[], bytes] | None = None) -> Failure | None:
    """Fill the job's folder. `read_data` stands in for the staged file on a machine that cannot see it."""
    try:
        plugin_files = [_plugin_file(Path(path), source) for path, source in job.plugins.items()]
        config = _config(job, plugin_files)
        with limited_threads(job.threads):
            problem = _problem(job, device, plugin_files, read_data)
            _refuse_other_code(job, config, problem)
            train_seed(config, problem, job.seed, stop_at(job.deadline), folder=RunFolder(job.folder))
    except Exception as error:
        if _is_slurm_timeout(error):
            raise
        return Failure(cause_of(error), traceback.format_exc())
    return None


def stop_at(deadline: float | None) -> Callable[[object], None]:
    def on_epoch(_record: object) -> None:
        if deadline is not None and time.time() > deadline:
            raise OutOfTime(OUT_OF_TIME)

    return on_epoch


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, UsageError | RunFailed) else f"{type(error).__name__}: {error}"


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """For NumPy and SciPy as well as torch: how a sum is shared out decides how it is rounded."""
    with using_threads(count), threadpool_limits(count, user_api="blas"):
        yield


def _is_slurm_timeout(error: BaseException | None) -> bool:
    """submitit raises from its signal handler, so anywhere in a run. A job is resubmitted only if that gets out."""
    if error is None or (submitit := sys.modules.get("submitit")) is None:
        return False
    return isinstance(error, submitit.core.utils.UncompletedJobError) or _is_slurm_timeout(error.__cause__)


def _refuse_other_code(job: Job, config: Config, problem: Problem) -> None:
    """A job carries its plugin files, but not the modules that they import. The folder's name covers both."""
    plugins = [choice.name for choice in config.choices if choice.component.source_digest]
    if plugins and folder_of(config, problem, job.seed).path.parent.name != job.folder.parent.name:
        raise RunFailed(
            f"The code of {', '.join(plugins)} was edited after the study started, or differs on this machine. "
            "Start the study again, with the same code on every machine."
        )


def _problem(job: Job, device: str, plugin_files: list[str], read_data: Callable[[], bytes] | None) -> Problem:
    key = (job.data.name, device, tuple(job.plugins.values()))
    problem = _problems.pop(key, None)
    if problem is None:
        while len(_problems) >= PROBLEMS_KEPT:
            del _problems[next(iter(_problems))]
        with explaining_out_of_memory():
            problem = Problem(
                read_in_worker(read_data() if read_data else job.data), torch.device(device), plugin_files
            )
    _problems[key] = problem
    return problem


def _config(job: Job, plugin_files: list[str]) -> Config:
    """The job's configuration, even where the paths that it names do not exist."""
    name, target = job.config["dataset"]["dataset_name"], job.config["dataset"].get("target")
    graphs = {"dataset_name": IN_MEMORY if Path(name).is_absolute() else name}
    if target and not find_dataset(graphs["dataset_name"], catalogue(plugin_files))[1].declares("target"):
        graphs["target"] = IN_MEMORY
    config = resolve(merge(job.config, {"dataset": graphs, "plugin": plugin_files}))
    general = config.general.model_copy(update={"plugin": list(job.plugins)})
    return replace(config, dataset_name=name, data=config.data.model_copy(update={"target": target}), general=general)


def _plugin_file(path: Path, source: bytes) -> str:
    if path.is_file() and path.read_bytes() == source:
        return str(path)
    return str(Path(_copy_of(path.name, source).name) / path.name)


@cache
def _copy_of(name: str, source: bytes) -> tempfile.TemporaryDirectory:
    folder = tempfile.TemporaryDirectory(prefix="goodb-plugin-")
    (Path(folder.name) / name).write_bytes(source)
    return folder
