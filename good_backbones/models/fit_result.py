"""What `fit` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from ..display import Block
from ..evaluation.diagnosis.estimate import Estimate
from ..storage.results import SCORE_NAMES, MetricFacts, Result, summary
from ..storage.wording import data_title, saved_in, score_blocks

_WORST_FIRST = ("unknown", "degraded", "holds")
_TARGETS_SHOWN = 2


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

    estimates: dict[str, dict[str, float]] = field(default_factory=dict)
    """As `estimate`, of the model's own metric and the others that apply. `verdict` is about its own."""
    basis: str = "unlabelled"
    reasons: list[str] = field(default_factory=list)
    """Why there is no reliable estimate, if there is none."""
    summary: list[str] = field(default_factory=list)
    """The `explanation` in short."""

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
        outlook: dict[str, Any] = {}
        if diagnoses := [record["diagnosis"] for _, _, record in records if record["diagnosis"]]:
            worst = min(diagnoses, key=lambda one: _WORST_FIRST.index(one["verdict"]))
            each = [one.get("estimates", {"accuracy": one["estimate"]}) for one in diagnoses]
            shared = (name for name in each[0] if all(name in one for one in each))
            outlook = {
                "estimate": summary([one["estimate"] for one in diagnoses])["mean"],
                "estimates": {name: summary([one[name] for one in each])["mean"] for name in shared},
                "basis": worst.get("basis", "unlabelled"),
                "verdict": worst["verdict"],
                "reasons": worst["reasons"],
                "id_score": fmean(one["id_score"] for one in diagnoses),
                "shifts": diagnoses[0]["shifts"],
            }
        words = {"explanation": _explanation(records[0][2]), "summary": _summary(records[0][2])}
        return cls.from_records(config, records, tried=tried, decisions=decisions, **words, **outlook)

    def blocks(self) -> list[Block]:
        whose = f" (the choices are those of seed {self.runs[0].seed})" * (len(self.runs) > 1)
        heading, grid, *_ = score_blocks(self, "at the epoch of the model with the largest weight")
        blocks = [f"Fit on {data_title(self)}{whose}", *self.summary, heading, grid]
        if self.estimates:
            name = self.metric if self.metric in self.estimates else "accuracy"
            facts = MetricFacts(**self.metric_facts) if name == self.metric else MetricFacts("Accuracy")
            how = "from the given labels" if self.basis == "labels" else "without its labels"
            blocks.append(f"Estimated test {facts.noun}, {how}: {Estimate(**self.estimates[name]).text(facts)}.")
            why = (
                self.reasons or [one["text"] for one in self.shifts] or ["Nothing moved by more than chance explains."]
            )
            blocks.append(f"Verdict: {self.verdict}. {why[0]}")
        return [*blocks, saved_in(self)]


def _used(record: Mapping[str, Any]) -> list[dict[str, Any]]:
    return sorted((one for one in record["tried"] if one["weight"]), key=lambda one: -one["weight"])


def _summary(record: Mapping[str, Any]) -> list[str]:
    """Of the targets, only the test nodes."""
    first, split = _used(record)[0], SCORE_NAMES[record["selection"]]
    weights = ", ".join(f"{one['weight']:.0%} {one['name']}" for one in _used(record))
    because = first["for"][0] if len(first["for"]) > 1 else f"The weights are those that fit the {split} labels best."
    tests = [key for key in record["targets"] if key.endswith("_test")] or list(record["targets"])
    lines = [f"Chose {weights}.", f"The most goes to {first['name']}, which {first['purpose']}. {because}"]
    return [*lines, *(_decision(record, key) for key in tests[:_TARGETS_SHOWN])]


def _decision(record: Mapping[str, Any], key: str) -> str:
    decision, name = record["decisions"][key], record["targets"][key]
    action = f"Adapted to {name} by {decision['adaptation']}" if decision["adaptation"] else f"Did not adapt to {name}"
    return f"{action}: {decision['reason']}."


def _explanation(record: Mapping[str, Any]) -> list[str]:
    # The last point in favour is the weight itself.
    lines = [
        " ".join([f"{one['weight']:.0%} {one['name']}, which {one['purpose']}.", *one["for"][:-1]])
        for one in _used(record)
    ]
    for one in (one for one in record["tried"] if not one["weight"]):
        lines.append(f"{'No weight for' if one['dir'] else 'Skipped'} {one['name']}. {' '.join(one['against'])}")
    if record.get("balance"):
        lines.append(f"Favoured the rarer classes, which gives a better {record['metric']} on validation.")
    return [*lines, *(_decision(record, key) for key in record["targets"])]
