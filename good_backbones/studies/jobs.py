"""What the driver and the workers send each other."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    """One seed of one configuration."""

    config: dict[str, Any]
    seed: int
    folder: Path
    data: Path
    """The file in which the driver staged the data set."""
    plugins: dict[str, bytes]
    """The source of each plugin file, as it was when the folder got its name."""
    threads: int


@dataclass(frozen=True)
class Failure:
    cause: str
    details: str = ""
    worker_lost: bool = False
    """The process ended without an answer, so another attempt may succeed."""


Outcome = tuple[Job, Failure | None]
