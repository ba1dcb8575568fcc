"""Join a Ray cluster, or start an instance that talks to this machine only."""

import logging
import os
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from ...errors import UsageError, import_extra

LOOPBACK = "127.0.0.1"
LOOPBACK_ONLY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Despite its name, the second works on Linux too: Ray binds to loopback and does not look for its public address."""


def import_ray(address: str | None) -> ModuleType:
    """Ray reads its environment when it is imported."""
    if address is None or address.partition(":")[0] in (LOOPBACK, "localhost"):
        os.environ.update(LOOPBACK_ONLY)
    return import_extra("ray", "ray", "--executor ray")


def join_cluster(ray: ModuleType, address: str) -> None:
    if "://" in address:
        raise UsageError(
            "Ray Client cannot stream checkpoints back. On a node of the cluster, use --address HOST:PORT."
        )
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise UsageError(f"Cannot join a Ray cluster at {address}: {error}") from error


@contextmanager
def own_instance(ray: ModuleType, cpus: int, gpus: int) -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="goodb-ray-") as home:
        with _environment(private_environment(Path(home))):
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=gpus,
                resources={"TPU": 0},  # detecting one asks the cloud's metadata service
                include_dashboard=False,
                _node_ip_address=LOOPBACK,
                logging_level=logging.ERROR,
                log_to_driver=False,
            )
        try:
            yield
        finally:
            ray.shutdown()


def private_environment(home: Path) -> dict[str, str]:
    """Even with usage statistics off, a head asks cloud metadata services where it runs, unless it finds this file."""
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n", encoding="utf-8")
    return {**LOOPBACK_ONLY, "HOME": str(home), "USERPROFILE": str(home), "PYTHONUSERBASE": site.getuserbase()}


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
