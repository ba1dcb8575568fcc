"""How the CPU kernels are compiled: by numba, on first use, and cached on disk."""

import logging
import os
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np

log = logging.getLogger(__name__)

Array = np.ndarray

# Every fast-math licence except those that assume away NaN and infinity, which must reach the trainer.
_FLAGS = {"contract", "reassoc", "nsz", "arcp"}
_parallel_functions: list[Callable[..., Any]] = []
_is_forked = False


@cache
def _can_cache() -> bool:
    try:
        numba.njit(cache=True)(lambda: None)
    except RuntimeError:  # neither the package's folder nor the home is writable
        log.info("The CPU kernels are compiled anew in each process. To keep them, set NUMBA_CACHE_DIR to a folder.")
        return False
    return True


def serial(function: Callable[..., Any], **options: Any) -> Any:
    return numba.njit(cache=_can_cache(), fastmath=_FLAGS, error_model="numpy", **options)(function)


def parallel(function: Callable[..., Any]) -> Any:
    if _is_forked:
        return _without_threads(function)
    _parallel_functions.append(function)
    return serial(function, parallel=True)


def _without_threads(function: Callable[..., Any]) -> Any:
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ += "_serial"  # numba's cache goes by this name, and ignores the options
    return serial(copy)


def _switch_to_serial() -> None:
    """numba ends a forked process that enters a parallel loop, so the child gets the same kernels without threads."""
    global _is_forked
    _is_forked = True
    while _parallel_functions:
        function = _parallel_functions.pop()
        function.__globals__[function.__name__] = _without_threads(function)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_switch_to_serial)


def use_threads(count: int) -> None:
    count = min(count, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if numba.get_num_threads() != count:
        numba.set_num_threads(count)


@serial
def split_mix(seed: int, counter: int) -> np.uint64:
    """SplitMix64: random bits that depend on the two numbers alone."""
    key = np.uint64(seed) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
