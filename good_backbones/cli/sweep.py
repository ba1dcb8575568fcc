"""`goodb sweep`, and what it shares with `goodb compare`."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import RunFailed, UsageError
from .options import ALL_FLAGS, Command, Flag, json_flag, with_flags
from .report import BASELINE_FLAG, show_report

if TYPE_CHECKING:
    from ..studies.driver import Tally
    from ..studies.plan import Plan

_STUDY_FLAGS: dict[str, dict[str, Any]] = {
    "runs": {"type": int, "metavar": "N", "help": "Run rounds 1 to N of each cell. Default: the study's, or 5."},
    "out": {"metavar": "DIR", "help": "The study's folder. Default: runs/compare, or runs/STUDY."},
    "threads": {"type": int, "help": "CPU threads of each job. Default: 1."},
    "dry_run": {"is_flag": True, "help": "Print the jobs and their count, and run none."},
    "jobs": {"type": click.IntRange(1), "metavar": "N", "help": "Jobs at a time. Default: one per core, or per GPU."},
    "executor": {"type": click.Choice(["local", "ray", "slurm"]), "default": "local", "help": "Default: local."},
    "address": {"metavar": "HOST:PORT", "help": "A Ray cluster to join. Default: start an instance here."},
    "slurm": {"metavar": "KEY=VALUE", "multiple": True, "help": "A Slurm option, as partition=gpu. Repeatable."},
}
STUDY_FLAGS: list[Flag] = [*(((name,), settings) for name, settings in _STUDY_FLAGS.items()), BASELINE_FLAG]
RUN_FLAGS_KEPT = [flag for flag in ALL_FLAGS if flag[0][0] not in _STUDY_FLAGS]
_OVER_THE_FILE = (
    *("max_epoch", "energies", "dataset_root", "offline", "target", "metric", "select", "device", "gpu_idx"),
    *("plugin", "set"),
)


@dataclass(frozen=True)
class Launch:
    """The flags that say how a study runs, and change none of its scores."""

    out: str | None
    dry_run: bool
    jobs: int | None
    executor: str
    address: str | None
    slurm: tuple[str, ...]
    as_json: bool

    @classmethod
    def take_from(cls, flags: dict[str, Any]) -> "Launch":
        return cls(**{one.name: flags.pop(one.name) for one in fields(cls)})


@click.command("sweep", cls=Command)
@click.argument("name", metavar="STUDY", required=False)
@click.option("--only", metavar="LABEL", multiple=True, help="Only the cells with this label. Repeatable.")
@click.option("--trials", type=int, metavar="N", help="The most settings that a cell tries. Default: the study's.")
@click.option(
    "--adapt", metavar="NAME", multiple=True, help="Replace the study's adaptations. Repeatable; none is one."
)
@with_flags([*STUDY_FLAGS, *(flag for flag in RUN_FLAGS_KEPT if flag[0][0] in _OVER_THE_FILE)])
@json_flag
def command(name: str | None, only: tuple[str, ...], trials: int | None, runs: int | None, **flags: Any) -> None:
    """Run a study from a YAML file, or a shipped one by its name."""
    from ..config import layer_from_flags
    from ..studies.plan import make_plan
    from ..studies.spec import find_study, read_study, shipped_studies

    if name is None:
        raise UsageError(f"Give a study file, or a shipped study: {', '.join(shipped_studies())}.")
    path, launch = find_study(name), Launch.take_from(flags)
    study = read_study(path, runs, trials, flags.pop("adapt"))
    study = study.model_copy(update={"baseline": flags.pop("baseline") or study.baseline})
    with redirect_stdout(sys.stderr):
        plan = make_plan(study, path.parent, layer_from_flags(flags), only)
    if trials is not None and not any(cell.space for cell in plan.cells):
        raise UsageError("--trials caps a search, and no cell of this study has one.")
    carry_out(plan, launch, path.stem)


def carry_out(plan: "Plan", launch: Launch, name: str) -> None:
    from ..studies.driver import run_study
    from ..studies.executors import open_executor
    from ..studies.labels import NONE
    from ..studies.reports.analysis import Question, analyse
    from ..studies.reports.collect import collect
    from .output import progress_bars

    if launch.dry_run:
        _show_plan(plan, launch.as_json)
        return
    general = plan.cells[0].config().general
    out = Path(launch.out or (general.out if "out" in general.model_fields_set else f"runs/{name}")).expanduser()
    adapts = any(cell.labels.adaptation != NONE for cell in plan.cells)
    with progress_bars() as bars:
        executor = open_executor(
            launch.executor, general, out, launch.jobs, launch.address, slurm_options(launch.slurm)
        )
        bar = bars.add_task("runs", total=None, status="")

        def on_progress(tally: "Tally") -> None:
            counts = {
                "trained": tally.trained,
                "adapted": tally.adapted,
                "reused": tally.reused,
                "failed": tally.failed,
            }
            status = ", ".join(f"{count} {word}" for word, count in counts.items() if adapts or word != "adapted")
            bars.update(bar, total=tally.total, completed=sum(counts.values()), status=status)

        manifest = run_study(plan, out, executor, on_progress)
    collection = collect(out, manifest)
    show_report(analyse(collection, Question()), launch.as_json)
    if failed := sum(bool(cell.entry.failed or cell.failed) for cell in collection.cells):
        raise RunFailed(
            f"{failed} of {len(manifest.cells)} cells have failures, whose causes the report gives. "
            "The same command tries them again, and keeps the finished runs."
        )


def slurm_options(assignments: tuple[str, ...]) -> Mapping[str, Any]:
    options: dict[str, Any] = {}
    for text in assignments:
        key, _, value = text.partition("=")
        if not (key and value):
            raise UsageError(f"--slurm takes KEY=VALUE, as in partition=gpu, and got '{text}'.")
        options[key.replace("-", "_")] = int(value) if value.isdecimal() else value
    return options


def _show_plan(plan: "Plan", as_json: bool) -> None:
    from ..storage.results import FORMAT
    from ..studies.settings import short
    from .output import show, show_json

    cells: list[dict[str, Any]] = [
        {
            "dataset": cell.labels.table,
            "method": cell.labels.method,
            "search": list(map(short, cell.space)),
            "trials": plan.trials(cell),
            "jobs": jobs,
        }
        for cell, jobs in zip(plan.cells, plan.count_jobs(), strict=True)
    ]
    total = sum(cell["jobs"] for cell in cells)
    if as_json:
        show_json({"format": FORMAT, "seeds": plan.seeds, "cells": cells, "jobs": total})
        return
    seeds = ", ".join(map(str, plan.seeds))
    for cell in cells:
        search = f"{cell['trials']} trials of {', '.join(cell['search'])} on {len(plan.tuning_seeds)} seeds, then "
        show(f"{cell['dataset']}: {cell['method']}: {search if cell['trials'] else ''}seeds {seeds}")
    show(f"{total} jobs in {len(cells)} cells.")
