"""Summarise, rank and test the cells of a collection."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from ...errors import UsageError
from ...storage.results import SAW, SCORES, MetricFacts, notes_of, saw_of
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
        return run.record["selected"][self.rule]

    @cached_property
    def judged(self) -> list[dict[str, Any]]:
        """Each finished run at the rule's epoch. Those of the first release have little more than `scores`."""
        return [self.selected(run) for run in self.cell.finished]

    def by_seed(self, score: str) -> dict[int, float]:
        found = {run.seed: self.selected(run)["scores"].get(score) for run in self.cell.finished}
        return {seed: value for seed, value in found.items() if value is not None}

    @cached_property
    def scores(self) -> dict[str, Summary]:
        return {score: summarise(list(self.by_seed(score).values())) for score in SCORES}

    @cached_property
    def unadapted(self) -> dict[str, Summary] | None:
        """The scores before adaptation."""
        if not (before := [one["unadapted"]["scores"] for one in self.judged if "unadapted" in one]):
            return None
        return {score: summarise([one[score] for one in before if one[score] is not None]) for score in SCORES}

    @property
    def training(self) -> str:
        """Shared by a trained row and its adaptations: the start of their folders' name."""
        return self.cell.finished[0].folder.path.parent.name.partition(".")[0]

    @property
    def saw(self) -> str | None:
        return most_seen(saw_of(run.record) for run in self.cell.finished)

    @cached_property
    def intervals(self) -> dict[str, list[float]]:
        """The means of the runs', which all share the test nodes."""
        found = [one.get("intervals", {}) for one in self.judged]
        shared = [score for score in SCORES if found and all(score in one for one in found)]
        return {score: [fmean(one[score][end] for one in found) for end in (0, 1)] for score in shared}

    @cached_property
    def groups(self) -> dict[str, dict[str, Any]]:
        found = [one.get("groups", {}) for one in self.judged]
        means = _means([{name: group["score"] for name, group in one.items()} for one in found])
        return {name: {"score": mean, "nodes": found[0][name]["nodes"]} for name, mean in means.items()}

    @property
    def metrics(self) -> dict[str, dict[str, float | None]]:
        found = [one.get("metrics", {}) for one in self.judged]
        return {split: _means([one.get(split, {}) for one in found]) for split in (found[0] if found else ())}

    @property
    def at_chance(self) -> bool:
        """By most seeds, since one in many is lucky."""
        return 2 * sum(one.get("at_chance", False) for one in self.judged) > len(self.judged)

    @cached_property
    def notes(self) -> list[str]:
        """As `goodb run` gives them."""
        notes = notes_of({"seed": run.seed, "notes": self._notes_of(run)} for run in self.cell.finished)
        if len(self.judged) > 1 and all(one["scores"] == self.judged[0]["scores"] for one in self.judged):
            notes.append(
                "All seeds give identical scores, so their spread of 0 says nothing about how certain the scores are. "
                "The model may fix its own seed, or give the same answers whatever it starts from."
            )
        return notes

    def _notes_of(self, run: Run) -> list[str]:
        """The record has those of the epoch that its own rule chose."""
        replaced = run.record["selected"][run.record["selection"]].get("notes", [])
        return [*(note for note in run.record["notes"] if note not in replaced), *self.selected(run).get("notes", [])]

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
    metric: MetricFacts
    left_out: list[Row]
    """Those that were adapted at the epoch of another rule, and have no scores for this one."""

    @property
    def sample(self) -> dict[str, Any] | None:
        """The record of one run, for what they all share."""
        return next((row.cell.finished[0].record for row in self.rows if row.cell.finished), None)

    @property
    def synthetic(self) -> bool:
        return bool(self.sample and self.sample["dataset"].get("synthetic"))

    @property
    def at_chance(self) -> bool:
        return bool(self.sample) and all(row.at_chance for row in self.rows if row.rank)

    @property
    def ignores_adaptation(self) -> bool:
        """Whether adapted rows are ranked on nodes that no adaptation touches, as ID validation is under a shift."""
        return self.rule == "id_val" and any(
            row.unadapted and (row.scores["ood_val"].n or row.scores["ood_test"].n or _has_target(row))
            for row in self.rows
        )

    @cached_property
    def pick(self) -> tuple[Row, Run] | None:
        """The run to predict with: the best seed of the best method, both by validation."""
        ranked = [row for row in self.rows if row.rank]
        if not ranked or self.at_chance:
            return None
        row = next((row for row in ranked if row.complete), ranked[0])
        if row.unadapted and self.ignores_adaptation and sum(other.training == row.training for other in ranked) > 1:
            return None
        scores = row.by_seed(self.rule)
        return row, max(row.cell.finished, key=lambda run: self.merit(scores[run.seed]))

    def merit(self, value: float, score: str = "") -> float:
        """Signed so that higher is better. The gap is ID minus OOD, so a better OOD score moves it the other way."""
        return value if self.metric.higher_is_better != (score == "gap") else -value

    def worst_group(self, row: Row) -> str | None:
        known = {name: self.merit(group["score"]) for name, group in row.groups.items() if group["score"] is not None}
        return min(known, key=known.__getitem__, default=None)

    def has(self, score: str) -> bool:
        return any(row.scores[score].n for row in self.rows)


@dataclass
class Standing:
    """One method over all data sets."""

    verdicts: Counter[str] = field(default_factory=Counter)
    ranks: list[float] = field(default_factory=list)
    saw: str | None = None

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
        """The method, less an algorithm, regularizer or adaptation that every row has."""
        return join_parts({axis: label for axis, label in row.parts.items() if self.shows(axis) and axis != without})


def analyse(collection: Collection, question: Question) -> Analysis:
    tables = [_table(name, cells, question) for name, cells in _by_table(collection.cells).items()]
    if not any(table.sample for table in tables) and any(table.left_out for table in tables):
        raise UsageError(
            f"Every run here was adapted at the epoch of another rule, so none has scores for {question.select}. "
            f"Leave out --select, or run them with --select {question.select}."
        )
    for flag, wanted in (("select", question.select), ("score", question.score)):
        if wanted and any(table.sample for table in tables) and not any(table.has(wanted) for table in tables):
            raise UsageError(f"--{flag} {wanted} needs a split that no data set here has.")
    baseline = question.baseline or collection.manifest.baseline
    fixed = parse_baseline(baseline, [cell.entry.labels for cell in collection.cells])
    for table in filter(lambda table: table.rows, tables):
        first = table.rows[0] if baseline else table.listed[0]
        for row in table.rows:
            row.baseline = _counterpart(row, table, fixed) if fixed else first
        _test(table, question)
    return Analysis(collection, question, tables, _standings(tables))


def most_seen(classes: Iterable[str | None]) -> str | None:
    return max(filter(None, classes), key=list(SAW).index, default=None)


def _means(runs: list[Mapping[str, float | None]]) -> dict[str, float | None]:
    """Of the names that all runs have."""
    columns = {name: [run[name] for run in runs] for name in (runs[0] if runs else ()) if all(name in r for r in runs)}
    known = {name: [value for value in values if value is not None] for name, values in columns.items()}
    return {name: fmean(values) if values else None for name, values in known.items()}


def _has_target(row: Row) -> bool:
    return bool(row.cell.finished[0].record["config"]["dataset"].get("target"))


def _by_table(cells: list[CellRuns]) -> dict[str, list[CellRuns]]:
    """Cells with different metrics never share a table, even where their labels do not tell them apart."""
    metrics = [cell.finished[0].record["metric"] if cell.finished else cell.entry.metric for cell in cells]
    in_use: dict[str, set[str | None]] = defaultdict(set)
    for cell, metric in zip(cells, metrics, strict=True):
        in_use[cell.entry.labels.table].add(metric)
    found: dict[str, list[CellRuns]] = defaultdict(list)
    for cell, metric in zip(cells, metrics, strict=True):
        name = cell.entry.labels.table
        found[f"{name}, metric={metric}" if metric and len(in_use[name] - {None}) > 1 else name].append(cell)
    return found


def _table(name: str, cells: list[CellRuns], question: Question) -> Table:
    records = [cell.finished[0].record for cell in cells if cell.finished]
    rule, score = question.select or "id_val", question.score or "ood_test"
    metric = MetricFacts(**next(filter(None, (cell.entry.metric_facts for cell in cells)), {"title": "Score"}))
    if records:
        metric, rules = MetricFacts.of(records[0]), [record["selection"] for record in records]
        scores = records[0]["selected"][rules[0]]["scores"]
        shared = next((one for one in rules if all(one in record["selected"] for record in records)), rules[0])
        rule = question.select if question.select and scores.get(question.select) is not None else shared
        score = next((one for one in (score, "ood_test", "id_test") if scores.get(one) is not None), score)
    listed: list[Row] = []
    left_out: list[Row] = []
    for cell in cells:
        has_rule = all(rule in run.record["selected"] for run in cell.finished)
        (listed if has_rule else left_out).append(Row(cell, rule))
    table = Table(name, rule, score, list(listed), listed, metric, left_out)
    merits = {row: table.merit(mean) for row in listed if (mean := row.scores[rule].mean) is not None}
    for row, merit in merits.items():
        row.rank = 1 + sum(other - merit >= ROUNDING for other in merits.values())
    # In a tie nothing speaks for the adaptation, so the unadapted row goes first.
    table.rows.sort(key=lambda row: (row.rank or len(listed) + 1, row.unadapted is not None))
    return table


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
        gain = table.merit(difference, table.score)
        row.adjusted_p = p
        row.verdict = "tie" if p >= question.alpha else "better" if gain > 0 else "worse"


def _standings(tables: list[Table]) -> dict[str, Standing]:
    """Ranks count only the data sets on which every method has a score, since otherwise they are not comparable."""
    standings = {row.labels.method: Standing() for table in tables for row in table.listed}
    with_runs = {row.labels.method for table in tables for row in table.rows if row.cell.finished}
    for table in tables:
        for row in table.rows:
            standing = standings[row.labels.method]
            standing.saw = most_seen([standing.saw, row.saw])
            if row.verdict:
                standing.verdicts[row.verdict] += 1
        means = {r.labels.method: mean for r in table.rows if (mean := r.scores[table.score].mean) is not None}
        if means.keys() == with_runs:
            places = ranks([table.merit(mean, table.score) for mean in means.values()])
            for method, place in zip(means, places, strict=True):
                standings[method].ranks.append(place)
    return standings
