"""What a run returns, and the record that it leaves on disk. Nothing here needs torch."""

import json
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..api.dataset import SPLITS
from ..errors import UsageError

FORMAT = 1
"""Of printed results, run folders and checkpoints."""
SCORES = (*SPLITS, "gap")
SCORE_NAMES = dict(zip(SCORES, ("Train", "ID val", "ID test", "OOD val", "OOD test", "GAP"), strict=True))
METRIC_NAMES = {"accuracy": "Accuracy", "roc_auc": "ROC-AUC", "macro_f1": "Macro F1"}

Scores = dict[str, float | None]


@dataclass(frozen=True)
class SeedResult:
    """One seed at the epoch that the selection rule chose."""

    round: int | None
    seed: int
    epoch: int
    dir: str
    scores: Scores
    epochs_trained: int
    graphs: dict[str, dict[str, float]] = field(default_factory=dict)
    """The score of each graph, for a split that spans several."""
    energies: list[dict[str, Any]] | None = None


@dataclass(frozen=True)
class Result:
    config: dict[str, Any]
    metric: str
    selection: str
    runs: list[SeedResult]
    mean: Scores
    std: Scores
    """The sample standard deviation, or None for one run."""
    dataset: dict[str, Any]
    notes: list[str]
    format: int = FORMAT

    @classmethod
    def from_records(cls, config: dict[str, Any], records: Sequence[tuple[int | None, Path, Mapping]]) -> "Result":
        """From the round, the folder and the `result.json` of each seed."""
        first = records[0][2]
        runs = [
            SeedResult(
                round=number,
                seed=record["seed"],
                dir=str(folder),
                epochs_trained=record["epochs_trained"],
                **record["selected"][record["selection"]],
            )
            for number, folder, record in records
        ]
        columns = {name: [score for run in runs if (score := run.scores[name]) is not None] for name in SCORES}
        mean = {name: statistics.fmean(values) if values else None for name, values in columns.items()}
        std = {name: statistics.stdev(values) if len(values) > 1 else None for name, values in columns.items()}
        return cls(config, first["metric"], first["selection"], runs, mean, std, first["dataset"], first["notes"])

    def to_dict(self) -> dict[str, Any]:
        """What `goodb run --json` prints."""
        return {"format": self.format, **asdict(self)}


def percent(value: float | None, sign: str = "") -> str:
    return "" if value is None else f"{100 * value:{sign}.2f}"


def regularizers_in(config: Mapping[str, Any]) -> list[str]:
    """Those of a stored configuration that are switched on."""
    return [name for name, options in config["regularizer"].items() if options is not False]


def read_record(path: Path) -> dict[str, Any]:
    """A JSON file that this package wrote with a format version."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from error
    check_format(record, path)
    return record


def check_format(record: Any, path: Path) -> None:
    version = record.get("format") if isinstance(record, dict) else None
    if not isinstance(version, int):
        raise UsageError(f"{path} has no format version, so good-backbones did not write it.")
    if version > FORMAT:
        raise UsageError(f"{path} has format {version}, and this release reads up to {FORMAT}. Upgrade good-backbones.")
