"""What the driver and the workers send each other."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...storage.folders import RunFolder, trained_folder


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
    deadline: float | None = None
    """The time, in seconds since 1970, at which training stops and saves."""

    @property
    def training(self) -> "Job | None":
        """For a job that adapts, the one whose model it starts from."""
        if not self.config.get("adapt"):
            return None
        config = {key: value for key, value in self.config.items() if key != "adapt"}
        return replace(self, config=config, folder=trained_folder(RunFolder(self.folder)).path)


@dataclass(frozen=True)
class Failure:
    cause: str
    details: str = ""
    worker_lost: bool = False
    """The process ended without an answer, so another attempt may succeed."""


Outcome = tuple[Job, Failure | None]
