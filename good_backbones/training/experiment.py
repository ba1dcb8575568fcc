"""Run one configuration over its seeds."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from ..config import IN_MEMORY, Config, resolve_flags
from ..config.objects import name_backbones, take_objects
from ..devices import running
from ..evaluation.problem import Problem
from ..storage.datasets import write_dataset
from ..storage.folders import data_copy
from ..storage.results import Result
from .adapted_run import current_record
from .stored_run import train_seed
from .trainer import Record

log = logging.getLogger(__name__)


def run(**flags: Any) -> Result:
    """Train and evaluate, as `goodb run` does. The keywords are its flags.

    `dataset` and `target` may also be graphs in memory, `backbone` a class or a function that builds a module, and
    `set` a mapping such as `{"model.gamma": 0.2}`.
    """
    flags, objects = take_objects(flags)
    return run_config(resolve_flags(name_backbones(flags)), objects.get("dataset"), target=objects.get("target"))


def run_config(
    config: Config, in_memory: Any = None, on_epoch: Callable[[int, Record], None] | None = None, target: Any = None
) -> Result:
    """`on_epoch` gets the seed and the record of each epoch that is trained."""
    problem = Problem.load(config, in_memory, target)
    records = []
    for number, seed in config.seeds:
        folder = train_seed(config, problem, seed, partial(on_epoch, seed) if on_epoch else None)
        with running(config.general.threads, problem.device):
            records.append((number, folder.path.resolve(), current_record(config, problem, folder)))
    if config.dataset_name == IN_MEMORY and problem.dataset.encoding:  # as read from tables, which no file holds
        for path in {data_copy(folder, problem.fingerprint, record["encoding"]) for *_, record in records}:
            write_dataset(path, problem.dataset)
    result = Result.from_records(config.to_dict(), records)
    for note in result.notes:
        log.warning(note)
    return result
