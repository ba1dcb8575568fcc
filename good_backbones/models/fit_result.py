"""What `fit` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from ..display import Block
from ..evaluation.diagnosis.estimate import Estimate
from ..storage.results import Result
from ..storage.wording import data_title, saved_in, score_blocks

_WORST_FIRST = ("unknown", "degraded", "holds")


@dataclass(frozen=True)
class FitResult(Result):
    estimate: dict[str, float] | None = None
    """The likely accuracy on the test nodes and its 90% interval, as the mean over the seeds."""
    verdict: str = "unknown"
    """The least reassuring of the seeds'."""
    id_score: float | None = None
    shifts: list[dict[str, Any]] = field(default_factory=list)
    tried: list[dict[str, Any]] = field(default_factory=list)
    """Each candidate of each seed, with what speaks `for` and `against` it."""
    decisions: list[dict[str, Any]] = field(default_factory=list)
    """For each seed and target, the `adaptation` and the `reason`."""
    explanation: list[str] = field(default_factory=list)
    """The choices of the first seed, in words."""

    @classmethod
    def of(cls, config: dict[str, Any], records: Sequence[tuple[int | None, Path, Mapping]]) -> "FitResult":
        tried = [
            {**one, "seed": record["seed"], "dir": one["dir"] and str(folder.parent / one["dir"])}
            for _, folder, record in records
            for one in record["tried"]
        ]
        decisions = [
            {"seed": record["seed"], "target": name, **record["decisions"][key]}
            for _, _, record in records
            for key, name in record["targets"].items()
        ]
        outlook = {}
        if diagnoses := [record["diagnosis"] for _, _, record in records if record["diagnosis"]]:
            outlook = {
                "estimate": {key: fmean(one["estimate"][key] for one in diagnoses) for key in diagnoses[0]["estimate"]},
                "verdict": min((one["verdict"] for one in diagnoses), key=_WORST_FIRST.index),
                "id_score": fmean(one["id_score"] for one in diagnoses),
                "shifts": diagnoses[0]["shifts"],
            }
        words = _explanation(records[0][2])
        return cls.from_records(config, records, tried=tried, decisions=decisions, explanation=words, **outlook)

    def blocks(self) -> list[Block]:
        whose = f" for seed {self.runs[0].seed}" * (len(self.runs) > 1)
        blocks = [
            f"Fit on {data_title(self)}",
            f"Chosen{whose}, by {self.selection}:",
            *(f"  {line}" for line in self.explanation),
            *score_blocks(self, "with the epoch of the model with the largest weight"),
        ]
        if self.estimate:
            estimate = Estimate(**self.estimate)
            blocks.append(f"Estimated test accuracy, without its labels: {estimate}. Verdict: {self.verdict}.")
        return [*blocks, saved_in(self)]


def _explanation(record: Mapping[str, Any]) -> list[str]:
    used = sorted((one for one in record["tried"] if one["weight"]), key=lambda one: -one["weight"])
    # The last point in favour is the weight itself.
    lines = [
        " ".join([f"{one['weight']:.0%} {one['name']}, which {one['purpose']}.", *one["for"][:-1]]) for one in used
    ]
    lines += [f"Left out {one['name']}. {' '.join(one['against'])}" for one in record["tried"] if not one["weight"]]
    if record.get("balance"):
        lines.append(f"Favoured the rarer classes, which gives a better {record['metric']} on validation.")
    for key, name in record["targets"].items():
        decision = record["decisions"][key]
        action = (
            f"Adapted to {name} by {decision['adaptation']}" if decision["adaptation"] else f"Did not adapt to {name}"
        )
        lines.append(f"{action}: {decision['reason']}.")
    return lines
