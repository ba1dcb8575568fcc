"""A cap on this process's memory, so that a missing limit fails one test and not the machine."""

from contextlib import contextmanager

import psutil
import pytest


@contextmanager
def memory_cap(more_megabytes=500):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + more_megabytes * 2**20, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
