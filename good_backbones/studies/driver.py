"""Carry out a plan in a folder: tune each cell, run its winner on all seeds, and record which runs count."""

import hashlib
import logging
import re
import shutil
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from ..config import Config, dump_yaml, resolve
from ..errors import DataAbsent, UsageError
from ..files import locked, write_text
from ..storage.folders import RunFolder, run_folder
from .executors import Executor
from .jobs import Job
from .manifest import CellEntry, Manifest, RunEntry, Trial, Tuned
from .plan import Cell, Plan
from .scheduler import Scheduler, Steps
from .search import Search, start_search
from .settings import Settings
from .staging import Stage, Staged
from .worker import cause_of

log = logging.getLogger(__name__)

SAVE_EVERY_SECONDS = 2.0


@dataclass(frozen=True)
class Tally:
    total: int
    """An upper bound, since trials can coincide."""
    trained: int
    reused: int
    failed: int


def run_study(
    plan: Plan, out: Path, executor: Executor, on_progress: Callable[[Tally], None] | None = None
) -> Manifest:
    out = out.expanduser().resolve()
    with locked(out / ".study.lock", f"Another study is running in {out}. Waiting for it, to reuse its runs."):
        try:
            with closing(executor):
                return _Driver(plan, out, executor, on_progress).run()
        finally:
            shutil.rmtree(out / ".staged", ignore_errors=True)


class _Driver:
    def __init__(self, plan: Plan, out: Path, executor: Executor, on_progress: Callable[[Tally], None] | None) -> None:
        self.plan, self.out, self.executor, self.on_progress = plan, out, executor, on_progress
        self.stage = Stage(out / ".staged")
        self.scheduler = Scheduler(executor, self._changed)
        study = plan.study
        self.manifest = Manifest(
            title=study.title,
            description=study.description,
            baseline=study.baseline,
            cells=[CellEntry(labels=cell.labels, published=cell.published) for cell in plan.cells],
        )
        self.total = 0
        self.next_save: float | None = None

    def run(self) -> Manifest:
        searches = [start_search(c.space, self.plan.study.tuning) if c.space else None for c in self.plan.cells]
        work, errors = [], []
        for cell, entry, search in zip(self.plan.cells, self.manifest.cells, searches, strict=True):
            try:
                work.append(self._steps(cell, entry, self.stage.get(cell.config()), search))
                self.total += self.plan.count_runs(cell)
            except Exception as error:
                errors.append(error)
                entry.error, entry.data_absent = cause_of(error), isinstance(error, DataAbsent)
        if not work:
            causes = {entry.labels.table: entry.error for entry in self.manifest.cells}
            listed = "".join(f"\n{table}: {cause}" for table, cause in causes.items())
            raise errors[0] if len(causes) == 1 else UsageError(f"No data set of this study can be used.{listed}")
        try:
            self.scheduler.run(work)
        finally:
            if self.next_save is not None:  # otherwise an earlier manifest knows more than this one
                self._save()
        return self.manifest

    def _steps(self, cell: Cell, entry: CellEntry, data: Staged, search: Search | None) -> Steps:
        chosen = (yield from self._tune(cell, entry, data, search)) if search else {}
        if chosen is None:
            return
        jobs = self._jobs(cell.config(chosen), data, self.plan.seeds)
        entry.runs = [RunEntry(seed=job.seed, dir=self._relative(job.folder)) for job in jobs]
        entry.config = self._write_config(cell, jobs[0])
        yield jobs

    def _tune(
        self, cell: Cell, entry: CellEntry, data: Staged, search: Search
    ) -> Generator[list[Job], None, Settings | None]:
        entry.tuning = tuned = Tuned(rule=_rule(cell.config(), data), seeds=self.plan.tuning_seeds)
        while proposals := search.ask():
            batches = [self._trial_jobs(cell, settings, data) for settings in proposals]
            yield [job for jobs, _ in batches for job in jobs]
            trials = [self._trial(one, *batch, tuned.rule) for one, batch in zip(proposals, batches, strict=True)]
            search.tell([trial.score for trial in trials])
            tuned.trials += trials
        scored = [(trial.score, trial.settings) for trial in tuned.trials if trial.score is not None]
        if scored:
            tuned.chosen = max(scored, key=lambda pair: pair[0])[1]
        else:
            entry.error = f"All {len(tuned.trials)} trials failed. The first: {tuned.trials[0].error}"
        return tuned.chosen

    def _trial_jobs(self, cell: Cell, settings: Settings, data: Staged) -> tuple[list[Job], str | None]:
        """The jobs, or why these values, each of them valid, cannot go together."""
        try:
            config = cell.config(settings)
        except UsageError as error:
            return [], str(error)
        return self._jobs(config, data, self.plan.tuning_seeds), None

    def _trial(self, settings: Settings, jobs: list[Job], refusal: str | None, rule: str) -> Trial:
        error = refusal or next(filter(None, (self._error(job.folder) for job in jobs)), None)
        scores = (RunFolder(job.folder).read_result()["selected"][rule]["scores"][rule] for job in jobs)
        dirs = [self._relative(job.folder) for job in jobs]
        return Trial(settings=settings, score=None if error else fmean(scores), error=error, dirs=dirs)

    def _jobs(self, config: Config, data: Staged, seeds: list[int]) -> list[Job]:
        # Threads change rounding, so their number comes from the study alone and keeps its runs apart.
        threads = config.general.threads or 1
        runs = self.out / "runs" / ("" if threads == 1 else f"{threads}-threads")
        document = {**config.to_dict(), "threads": threads, "out": str(runs)}
        placed = resolve(document)
        plugins = {path: Path(path).read_bytes() for path in config.general.plugin}
        identity = (_rule(config, data), data.fingerprint, self.executor.device_type)
        return [Job(document, s, run_folder(placed, s, *identity).path, data.path, plugins, threads) for s in seeds]

    def _write_config(self, cell: Cell, job: Job) -> str:
        """A file with which `goodb run` repeats the cell."""
        name = f"{cell.labels.table} {cell.labels.method}"
        words = re.sub(r"[^\w=.-]+", "_", name, flags=re.ASCII).strip("_.-")[:120]
        path = self.out / "configs" / f"{words}_{hashlib.sha256(name.encode()).hexdigest()[:6]}.yaml"
        seeds = {"runs": None if self.plan.study.seeds else len(self.plan.seeds), "exp_round": None}
        seeds["random_seed"] = job.seed if self.plan.study.seeds else None
        text = dump_yaml({key: value for key, value in {**job.config, **seeds}.items() if key != "out"})
        if not path.is_file() or path.read_text(encoding="utf-8") != text:
            write_text(path, text)
        return self._relative(path)

    def _changed(self) -> None:
        if self.next_save is None or time.monotonic() >= self.next_save:
            self._save()
        if self.on_progress:
            outcomes, reused = self.scheduler.outcomes, self.scheduler.reused
            failed = sum(failure is not None for failure in outcomes.values())
            self.on_progress(Tally(self.total, len(outcomes) - reused - failed, reused, failed))

    def _save(self) -> None:
        for entry in self.manifest.cells:
            for run in entry.runs:
                run.error = self._error(self.out / run.dir)
        self.manifest.save(self.out)
        self.next_save = time.monotonic() + SAVE_EVERY_SECONDS

    def _error(self, folder: Path) -> str | None:
        return failure.cause if (failure := self.scheduler.outcomes.get(folder)) else None

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.out).as_posix()


def _rule(config: Config, data: Staged) -> str:
    return config.general.select or data.rules[0]
