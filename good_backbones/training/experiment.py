"""Run one configuration over its seeds."""

import logging
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from ..config import IN_MEMORY, Config, resolve_flags
from .problem import Problem
from .results import Result
from .stored_run import train_seed
from .trainer import Record

log = logging.getLogger(__name__)


def run(**flags: Any) -> Result:
    """Train and evaluate, as `goodb run` does. The keywords are its flags.

    `dataset` may also be a PyG `Data`, a `NodeData` or a `Dataset`, and `set` a mapping such as `{"model.gamma": 0.2}`.
    """
    in_memory = flags.get("dataset")
    if in_memory is None or isinstance(in_memory, str | os.PathLike):
        return run_config(resolve_flags(flags))
    return run_config(resolve_flags({**flags, "dataset": IN_MEMORY}), in_memory)


def run_config(config: Config, in_memory: Any = None, on_epoch: Callable[[int, Record], None] | None = None) -> Result:
    """`on_epoch` gets the seed and the record of each epoch that is trained."""
    problem = Problem.load(config, in_memory)
    records = []
    for number, seed in config.seeds:
        folder = train_seed(config, problem, seed, partial(on_epoch, seed) if on_epoch else None)
        records.append((number, folder.path.resolve(), folder.read_result()))
    result = Result.from_records(config.to_dict(), records)
    for note in result.notes:
        log.warning(note)
    return result
