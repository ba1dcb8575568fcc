"""Which settings a cell tries. The trials depend on the study's file and on validation scores, and on nothing else."""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from ..config.schema import Section
from ..config.validation import checked_section
from ..errors import UsageError, import_extra
from .settings import NAME_KEYS, Settings, as_text, dotted
from .spec import MAX_TRIALS, Tuning

OPTUNA_BATCH = 4
"""Trials that are proposed together. It is fixed, since the proposals would otherwise depend on `--jobs`."""


class Range(Section):
    low: int | float
    high: int | float
    log: bool = False


Space = dict[str, list[Any] | Range]


class Search(Protocol):
    def ask(self) -> list[Settings]:
        """The next trials, or none once the search is over."""

    def tell(self, scores: Sequence[float | None]) -> None:
        """The validation score of each of those trials, signed so that higher is better, or None where it failed."""


def checked_space(written: Any) -> Space:
    if written is None:
        return {}
    if not isinstance(written, Mapping):
        raise UsageError(f"'search' must give values for each key, as in lr: [0.01, 0.001], and is {written!r}.")
    space: Space = {}
    for name, values in written.items():
        key = dotted(str(name))
        if "." not in key or key.startswith("dataset.") or key in NAME_KEYS.values():
            raise UsageError(
                f"'{name}' cannot be searched: only options of the model, its training and its adaptation can."
            )
        if isinstance(values, Mapping) and {"low", "high"} <= values.keys():
            space[key] = bounds = checked_section(Range, values, f"{name}.")
            if not bounds.low < bounds.high or (bounds.log and bounds.low <= 0):
                raise UsageError(f"The range of '{name}' needs low < high, and low > 0 with log.")
        elif isinstance(values, list) and values:
            space[key] = list({as_text(value): value for value in values}.values())
        else:
            raise UsageError(f"Search '{name}' over a list of values or over {{low: A, high: B}}, not {values!r}.")
    return space


def extremes(values: list[Any] | Range) -> list[Any]:
    """The values to check before anything runs."""
    return values if isinstance(values, list) else [values.low, values.high]


def count_trials(space: Space, tuning: Tuning) -> int:
    if not space:
        return 0
    if tuning.method == "optuna":
        count = tuning.trials or 0
    else:
        size = math.prod(map(len, _lists(space).values()))
        count = min(size, tuning.trials or size)
    if count > MAX_TRIALS:
        raise UsageError(f"A cell's search has more than the limit of {MAX_TRIALS:,} trials. Lower tuning.trials.")
    return count


def start_search(space: Space, tuning: Tuning) -> Search:
    kinds: dict[str, Callable[[Space, Tuning], Search]] = {"grid": GridSearch, "optuna": OptunaSearch}
    return kinds[tuning.method](space, tuning)


class GridSearch:
    """The whole grid, or a seeded sample of it. A higher cap keeps the trials of a lower one."""

    def __init__(self, space: Space, tuning: Tuning) -> None:
        lists, count = _lists(space), count_trials(space, tuning)
        whole = count == math.prod(map(len, lists.values()))
        points = itertools.product(*lists.values()) if whole else _distinct_draws(lists, tuning.seed)
        self._trials = [dict(zip(lists, point, strict=True)) for point in itertools.islice(points, count)]

    def ask(self) -> list[Settings]:
        return self._trials

    def tell(self, scores: Sequence[float | None]) -> None:
        self._trials = []


class OptunaSearch:
    """Seeded TPE. It stores nothing: a restart replays it against the finished runs and so meets the same trials."""

    def __init__(self, space: Space, tuning: Tuning) -> None:
        self._optuna = optuna = import_extra("optuna", "optuna", "tuning.method: optuna")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._space, self._left = space, count_trials(space, tuning)
        random_trials = min(10, max(OPTUNA_BATCH, self._left // 3))
        sampler = optuna.samplers.TPESampler(seed=tuning.seed, n_startup_trials=random_trials)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        self._open: list[Any] = []

    def ask(self) -> list[Settings]:
        self._open = [self._study.ask() for _ in range(min(OPTUNA_BATCH, self._left))]
        self._left -= len(self._open)
        return [{key: _suggest(trial, key, values) for key, values in self._space.items()} for trial in self._open]

    def tell(self, scores: Sequence[float | None]) -> None:
        for trial, score in zip(self._open, scores, strict=True):
            self._study.tell(trial, score, self._optuna.trial.TrialState.FAIL if score is None else None)


def _suggest(trial: Any, key: str, values: list[Any] | Range) -> Any:
    if isinstance(values, list):  # by position, since Optuna's choices cannot be lists
        return values[trial.suggest_categorical(key, range(len(values)))]
    whole_numbers = isinstance(values.low, int) and isinstance(values.high, int)
    return (trial.suggest_int if whole_numbers else trial.suggest_float)(key, values.low, values.high, log=values.log)


def _lists(space: Space) -> dict[str, list[Any]]:
    if ranges := [key for key, values in space.items() if isinstance(values, Range)]:
        raise UsageError(f"A grid needs a list of values for '{ranges[0]}'. For a range, set tuning.method: optuna.")
    return {key: values for key, values in space.items() if isinstance(values, list)}


def _distinct_draws(lists: Mapping[str, list[Any]], seed: int) -> Iterator[list[Any]]:
    """Each key has its own stream, so that backbones meet the same values of the keys that they share."""
    streams = {key: random.Random(f"{seed} {key}") for key in lists}
    seen = set()
    while True:
        point = [values[int(streams[key].random() * len(values))] for key, values in lists.items()]
        if as_text(point) not in seen:
            seen.add(as_text(point))
            yield point
