"""Run one configuration over its seeds."""

import logging
import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..config import IN_MEMORY, Config, resolve_flags
from ..devices import running
from ..inference.problem import Problem
from ..storage.results import Result
from .adapted_run import current_record
from .stored_run import train_seed
from .trainer import Record

log = logging.getLogger(__name__)

_Named = str | os.PathLike | None


def run(**flags: Any) -> Result:
    """Train and evaluate, as `goodb run` does. The keywords are its flags.

    `dataset` and `target` may also be a PyG `Data`, a `NodeData` or a `Dataset`, and `set` a mapping such as
    `{"model.gamma": 0.2}`.
    """
    flags, objects = take_objects(flags)
    return run_config(resolve_flags(flags), objects.get("dataset"), target=objects.get("target"))


def take_objects(flags: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The flags with `IN_MEMORY` for each graph that is no name or path, and those graphs."""
    objects = {key: flags[key] for key in ("dataset", "target") if not isinstance(flags.get(key), _Named)}
    return {**flags, **dict.fromkeys(objects, IN_MEMORY)}, objects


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
    result = Result.from_records(config.to_dict(), records)
    for note in result.notes:
        log.warning(note)
    return result
