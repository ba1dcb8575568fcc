"""Summarise, rank and test the cells of a collection."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from ...errors import UsageError
from ...storage.results import SCORES
from ..labels import METHOD_AXES, Labels, join_parts, parse_baseline
from .collect import CellRuns, Collection, Run
from .statistics import ROUNDING, PairedTest, Summary, holm, paired_test, ranks, summarise


@dataclass(frozen=True)
class Question:
    """What the reader chose. None stands for the study's own choice, or the data set's."""

    baseline: str | None = None
    select: str | None = None
    score: str | None = None
    alpha: float = 0.05
    correction: str = "holm"


@dataclass(eq=False)
class Row:
    cell: CellRuns
    rule: str
    rank: int | None = None
    baseline: "Row | None" = None
    test: PairedTest | None = None
    adjusted_p: float | None = None
    verdict: str = ""
    """`better`, `worse` or `tie` where there is a test."""

    @property
    def labels(self) -> Labels:
        return self.cell.entry.labels

    @cached_property
    def parts(self) -> dict[str, str]:
        return self.labels.parts

    def selected(self, run: Run) -> dict[str, Any]:
        return run.record["selected"].get(self.rule, {"scores": {}})

    def by_seed(self, score: str) -> dict[int, float]:
        found = {run.seed: self.selected(run)["scores"].get(score) for run in self.cell.finished}
        return {seed: value for seed, value in found.items() if value is not None}

    @cached_property
    def scores(self) -> dict[str, Summary]:
        return {score: summarise(list(self.by_seed(score).values())) for score in SCORES}

    @property
    def complete(self) -> bool:
        return not (self.cell.failed or self.cell.missing)

    @property
    def status(self) -> str:
        """Empty for a cell with all its seeds, and more than one."""
        cell = self.cell
        if not cell.finished:
            return "no data" if cell.entry.data_absent else "failed" if cell.failed or cell.entry.error else "missing"
        facts = {
            "one seed": len(cell.finished) == 1,
            f"{len(cell.failed)} failed": cell.failed,
            f"{cell.missing} missing": cell.missing,
        }
        return ", ".join(fact for fact, holds in facts.items() if holds)


@dataclass(frozen=True)
class Table:
    """The methods on one data set, ranked by the validation score that also chose their epochs."""

    name: str
    rule: str
    score: str
    """The one that is tested."""
    rows: list[Row]
    listed: list[Row]
    """The same, in the study's order."""

    @property
    def sample(self) -> dict[str, Any] | None:
        """The record of one run, for what they all share."""
        return next((row.cell.finished[0].record for row in self.rows if row.cell.finished), None)

    @property
    def synthetic(self) -> bool:
        return bool(self.sample and self.sample["dataset"].get("synthetic"))

    @property
    def pick(self) -> tuple[Row, Run] | None:
        """The run to predict with: the best seed of the best method, both by validation."""
        ranked = [row for row in self.rows if row.rank]
        if not ranked:
            return None
        row = next((row for row in ranked if row.complete), ranked[0])
        scores = row.by_seed(self.rule)
        return row, max(row.cell.finished, key=lambda run: scores[run.seed])

    def has(self, score: str) -> bool:
        return any(row.scores[score].n for row in self.rows)


@dataclass
class Standing:
    """One method over all data sets."""

    verdicts: Counter[str] = field(default_factory=Counter)
    ranks: list[float] = field(default_factory=list)

    @property
    def mean_rank(self) -> float | None:
        return fmean(self.ranks) if self.ranks else None


@dataclass(frozen=True)
class Analysis:
    collection: Collection
    question: Question
    tables: list[Table]
    standings: dict[str, Standing]
    """By method."""

    @cached_property
    def _axes_shown(self) -> set[str]:
        labels = [cell.entry.labels for cell in self.collection.cells]
        return {"backbone"} | {axis for axis in METHOD_AXES if len({getattr(one, axis) for one in labels}) > 1}

    def shows(self, axis: str) -> bool:
        return axis in self._axes_shown or axis not in METHOD_AXES

    def name(self, row: Row, without: str = "") -> str:
        """The method, less an algorithm or regularizer that every row has."""
        return join_parts({axis: label for axis, label in row.parts.items() if self.shows(axis) and axis != without})


def analyse(collection: Collection, question: Question) -> Analysis:
    by_table: dict[str, list[CellRuns]] = defaultdict(list)
    for cell in collection.cells:
        by_table[cell.entry.labels.table].append(cell)
    tables = [_table(name, cells, question) for name, cells in by_table.items()]
    for flag, wanted in (("select", question.select), ("score", question.score)):
        if wanted and any(table.sample for table in tables) and not any(table.has(wanted) for table in tables):
            raise UsageError(f"--{flag} {wanted} needs a split that no data set here has.")
    baseline = question.baseline or collection.manifest.baseline
    fixed = parse_baseline(baseline, [cell.entry.labels for cell in collection.cells])
    for table in tables:
        first = table.rows[0] if baseline else table.listed[0]
        for row in table.rows:
            row.baseline = _counterpart(row, table, fixed) if fixed else first
        _test(table, question)
    return Analysis(collection, question, tables, _standings(tables))


def _table(name: str, cells: list[CellRuns], question: Question) -> Table:
    records = [cell.finished[0].record for cell in cells if cell.finished]
    rule, score = question.select or "id_val", question.score or "ood_test"
    if records:
        rule = question.select or records[0]["selection"]
        rule = rule if rule in records[0]["selected"] else records[0]["selection"]
        scores = records[0]["selected"][rule]["scores"]
        score = next((one for one in (score, "ood_test", "id_test") if scores.get(one) is not None), score)
    listed = [Row(cell, rule) for cell in cells]
    means = {row: mean for row in listed if (mean := row.scores[rule].mean) is not None}
    for row, mean in means.items():
        row.rank = 1 + sum(other - mean >= ROUNDING for other in means.values())
    return Table(name, rule, score, sorted(listed, key=lambda row: row.rank or len(listed) + 1), listed)


def _counterpart(row: Row, table: Table, fixed: dict[str, str]) -> Row | None:
    """The row with the baseline's labels, and this row's on the other axes that both have."""
    wanted = {**row.parts, **fixed}
    found = [
        other
        for other in table.rows
        if all(wanted.get(axis, label) == label for axis, label in other.parts.items())
        and fixed.keys() <= other.parts.keys()
    ]
    return found[0] if len(found) == 1 else None


def _test(table: Table, question: Question) -> None:
    """The tests of one table are one family."""
    tested: list[tuple[Row, float, float]] = []
    for row in table.rows:
        if row.baseline is not None and row.baseline is not row and row.cell.finished:
            row.test = paired_test(row.by_seed(table.score), row.baseline.by_seed(table.score), 1 - question.alpha)
            if row.test.p is not None and row.test.difference is not None:
                tested.append((row, row.test.p, row.test.difference))
    p_values = [p for _, p, _ in tested]
    adjusted = holm(p_values) if question.correction == "holm" else p_values
    for (row, _, difference), p in zip(tested, adjusted, strict=True):
        gain = _higher_is_better(difference, table.score)
        row.adjusted_p = p
        row.verdict = "tie" if p >= question.alpha else "better" if gain > 0 else "worse"


def _standings(tables: list[Table]) -> dict[str, Standing]:
    """Ranks count only the data sets on which every method has a score, since otherwise they are not comparable."""
    standings = {row.labels.method: Standing() for table in tables for row in table.listed}
    with_runs = {row.labels.method for table in tables for row in table.rows if row.cell.finished}
    for table in tables:
        for row in table.rows:
            if row.verdict:
                standings[row.labels.method].verdicts[row.verdict] += 1
        means = {r.labels.method: mean for r in table.rows if (mean := r.scores[table.score].mean) is not None}
        if means.keys() == with_runs:
            places = ranks([_higher_is_better(mean, table.score) for mean in means.values()])
            for method, place in zip(means, places, strict=True):
                standings[method].ranks.append(place)
    return standings


def _higher_is_better(value: float, score: str) -> float:
    return -value if score == "gap" else value
