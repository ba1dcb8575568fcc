"""`study.json`: which runs belong to which cell. A report reads these runs and no others."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ..errors import UsageError
from ..files import write_text
from ..storage.results import FORMAT, read_record
from .labels import Labels

MANIFEST = "study.json"


class Published(BaseModel):
    source: str
    score: str
    mean: float
    std: float | None


class RunEntry(BaseModel):
    seed: int
    dir: str
    """Relative to the study's folder, which can therefore be moved."""
    error: str | None = None


class Trial(BaseModel):
    settings: dict[str, Any]
    score: float | None
    """The mean validation score, or None if a run failed."""
    error: str | None = None
    dirs: list[str] = []


class Tuned(BaseModel):
    rule: str
    """The validation split that scored the trials."""
    seeds: list[int]
    trials: list[Trial] = []
    chosen: dict[str, Any] | None = None


class CellEntry(BaseModel):
    labels: Labels
    runs: list[RunEntry] = []
    """The final runs. A cell that is still being tuned has none."""
    error: str | None = None
    """Why it has no runs."""
    data_absent: bool = False
    tuning: Tuned | None = None
    config: str | None = None
    published: list[Published] = []
    metric: str | None = None
    metric_facts: dict[str, Any] = {}
    """As in a run's record, so that a cell without runs has its place in a report too."""

    @property
    def failed(self) -> bool:
        return bool(self.error and not self.data_absent) or any(run.error for run in self.runs)


class Manifest(BaseModel):
    format: int = FORMAT
    title: str
    description: str = ""
    baseline: str | None = None
    cells: list[CellEntry]
    notes: list[str] = []

    def save(self, folder: Path) -> None:
        write_text(folder / MANIFEST, self.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        try:
            return cls(**read_record(folder / MANIFEST))
        except ValidationError as error:
            raise UsageError(f"{folder / MANIFEST} is damaged. Run the study again, which reuses its runs.") from error
