"""`goodb sweep`, and what it shares with `goodb compare`."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import asdict, dataclass, fields
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import click

from ..errors import RunFailed, UsageError
from .options import ALL_FLAGS, Command, Flag, json_flag, with_flags
from .report import BASELINE_FLAG, show_report

if TYPE_CHECKING:
    from ..studies.driver import Tally
    from ..studies.launch import DryRun
    from ..studies.plan import Plan
    from ..studies.reports.report import Report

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
    *("plugin", "set", "positive_class"),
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

    def show(self, start: Callable[..., "Report | DryRun"]) -> None:
        """Start a study with these flags as keywords, and print what it returns."""
        from ..studies.launch import DryRun
        from .output import show, show_json

        flags = {**asdict(self), "slurm": slurm_options(self.slurm)}
        del flags["as_json"]
        with _progress() as progress:
            result = start(**flags, progress=progress)
        if isinstance(result, DryRun):
            show_json(result.to_dict()) if self.as_json else show(*result.blocks()[1:])
            return
        show_report(result.analysis, self.as_json)
        if result.failed:
            raise RunFailed(
                f"{result.failed} of {len(result.analysis.collection.cells)} cells have failures, whose causes the "
                "report gives. The same command tries them again, and keeps the finished runs."
            )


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
    from ..studies import launch as studies

    launch.show(partial(studies.launch, plan, name))


@contextmanager
def _progress() -> Iterator[Callable[["Tally"], None]]:
    """The bar appears with the first run, so that neither a dry run nor a refusal shows one."""
    from .output import progress_bars

    with redirect_stdout(sys.stderr), ExitStack() as stack:

        @cache
        def bar() -> Callable[..., None]:
            bars = stack.enter_context(progress_bars())
            return partial(bars.update, bars.add_task("runs", total=None, status=""))

        def update(tally: "Tally") -> None:
            counts = {word: getattr(tally, word) for word in ("trained", "adapted", "reused", "failed")}
            status = ", ".join(f"{count} {word}" for word, count in counts.items() if tally.adapts or word != "adapted")
            bar()(total=tally.total, completed=sum(counts.values()), status=status)

        yield update


def slurm_options(assignments: tuple[str, ...]) -> Mapping[str, Any]:
    options: dict[str, Any] = {}
    for text in assignments:
        key, _, value = text.partition("=")
        if not (key and value):
            raise UsageError(f"--slurm takes KEY=VALUE, as in partition=gpu, and got '{text}'.")
        options[key.replace("-", "_")] = int(value) if value.isdecimal() else value
    return options
