"""The study file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ..api.options import Count
from ..config import load_yaml
from ..config.presets import shipped
from ..config.schema import Round, Seed, seed_of_round
from ..config.validation import checked_section
from ..errors import UsageError, suggestion
from ..training.results import check_format

Entries = list[str | dict[str, Any] | None]

DEFAULT_RUNS = 5


class Tuning(BaseModel, extra="forbid", frozen=True):
    method: Literal["grid", "optuna"] = "grid"
    trials: Count | None = None
    """The most settings that any cell tries."""
    runs: Count = 2
    """Each trial runs on this many of the study's seeds, from the first."""
    seed: Seed = 0
    search: dict[str, Any] = {}


class Study(BaseModel, extra="forbid", frozen=True):
    format: int = 1
    title: str = ""
    description: str = ""
    runs: Round | None = None
    seeds: Annotated[list[Seed], Field(min_length=1)] | None = None
    baseline: str | None = None
    settings: dict[str, Any] = {}
    datasets: Entries = []
    backbones: Entries = []
    algorithms: Entries = []
    regularizers: Entries = []
    options: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    exclude: list[dict[str, Any]] = []
    overrides: list[dict[str, Any]] = []
    tuning: Tuning = Tuning()
    published: list[dict[str, Any]] = []

    @property
    def all_seeds(self) -> list[int]:
        return self.seeds or [seed_of_round(number + 1) for number in range(self.runs or DEFAULT_RUNS)]


def checked_study(document: Mapping[str, Any]) -> Study:
    tuning = document.get("tuning") or {}
    if not isinstance(tuning, Mapping):
        raise UsageError(f"'tuning' must hold keys and values, and is {tuning!r}.")
    study = checked_section(Study, {**document, "tuning": checked_section(Tuning, tuning, "tuning.")}, "")
    if study.runs and study.seeds:
        raise UsageError("'runs' and 'seeds' set the same thing. Give only one.")
    if len(set(study.all_seeds)) < len(study.all_seeds):
        raise UsageError("A seed is listed twice, and would count as two runs. List each once.")
    if study.tuning.method == "optuna" and study.tuning.trials is None:
        raise UsageError("Optuna needs a budget. Set tuning.trials.")
    return study


def find_study(name: str) -> Path:
    """A file, or else a shipped study."""
    if (path := Path(name).expanduser()).is_file():
        return path.resolve()
    known = shipped_studies()
    if (key := name.lower().replace("_", "-")) in known:
        return known[key]
    raise UsageError(f"'{name}' is neither a file nor a shipped study. {suggestion(name, known)}")


def shipped_studies() -> dict[str, Path]:
    return {path.stem.lower().replace("_", "-"): path for path in sorted(shipped("studies").glob("*.yaml"))}


def read_study(path: Path, runs: int | None = None, trials: int | None = None) -> Study:
    """`runs` and `trials` replace the file's."""
    document = {"format": 1, "title": path.stem, **load_yaml(path)}
    check_format(document, path)
    if runs is not None:
        document.update(runs=runs, seeds=None)
    if trials is not None and isinstance(tuning := document.get("tuning") or {}, Mapping):
        document["tuning"] = {**tuning, "trials": trials}
    return checked_study(document)
