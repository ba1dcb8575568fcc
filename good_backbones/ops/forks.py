"""Keep torch working in a forked process, where GNU OpenMP would wait for ever for the parent's threads."""

import ctypes
import os

import torch
from threadpoolctl import ThreadpoolController

from ..errors import UsageError

_OMP_PAUSE_SOFT = 1

_could_stop_threads = True
_is_single_threaded = False


def check_threads(count: int) -> None:
    if _is_single_threaded and count > 1:
        raise UsageError(
            "With this build of torch, a forked process hangs on more than one thread. "
            "Pass threads=1, or start the workers with multiprocessing.get_context('spawn')."
        )


def _stop_threads() -> None:
    """Parent and child each start new ones when they need them."""
    global _could_stop_threads
    libraries = [ctypes.CDLL(one["filepath"]) for one in ThreadpoolController().select(prefix="libgomp").info()]
    pauses = [getattr(library, "omp_pause_resource_all", None) for library in libraries]  # since GCC 9
    failed = [pause is None or pause(_OMP_PAUSE_SOFT) != 0 for pause in pauses]
    _could_stop_threads = not any(failed)


def _in_child() -> None:
    global _is_single_threaded
    if not _could_stop_threads:
        _is_single_threaded = True
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_stop_threads, after_in_child=_in_child)
