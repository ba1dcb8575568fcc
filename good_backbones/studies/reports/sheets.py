"""The report as plain text in tables, before it takes any format."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ...files import from_here
from ...storage.results import METRIC_NAMES, SCORE_NAMES, percent
from ..labels import METHOD_AXES, NO_REGULARIZER
from ..manifest import Published
from ..settings import describe
from .analysis import Analysis, Row, Table
from .statistics import Summary

DATA_SETS_ACROSS = 4
_MARKS = {"better": " ▲", "worse": " ▼"}


@dataclass(frozen=True)
class Sheet:
    caption: str
    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]


@dataclass(frozen=True)
class Section:
    title: str
    sheets: list[Sheet]
    notes: list[str] = field(default_factory=list)
    advice: str = ""
    command: str = ""
    table: Table | None = None


@dataclass(frozen=True)
class Column:
    heading: str
    text: Callable[[Row], str]
    numeric: bool = True


def sections(analysis: Analysis) -> list[Section]:
    found = [_section(analysis, table) for table in analysis.tables]
    return [*found, _overview(analysis)] if sum(bool(table.sample) for table in analysis.tables) > 1 else found


def spread(summary: Summary | Published) -> str:
    return percent(summary.mean) + ("" if summary.std is None else f" ± {percent(summary.std)}")


def title_of(table: Table) -> str:
    if not table.sample:
        return table.name
    data = table.sample["config"]["dataset"]
    shift = [word for word in (data["domain"], data["shift_type"]) if word and word not in table.name]
    facts = ", ".join(filter(None, ("synthetic" if table.synthetic else "", " ".join(shift))))
    return f"{table.name} ({facts})" if facts else table.name


def metric_of(table: Table) -> str:
    return METRIC_NAMES[table.sample["metric"]] if table.sample else "Score"


def _sheet(caption: str, columns: Sequence[Column], rows: Sequence[Row]) -> Sheet:
    """Without the columns that would be empty."""
    filled = [(column, texts) for column in columns if any(texts := [column.text(row) for row in rows])]
    lines = [list(line) for line in zip(*(texts for _, texts in filled), strict=True)]
    return Sheet(caption, [column.heading for column, _ in filled], [column.numeric for column, _ in filled], lines)


def _section(analysis: Analysis, table: Table) -> Section:
    sheets = [_ranking(analysis, table), _tests(analysis, table), _tuning(analysis, table)]
    advice = command = ""
    if pick := table.pick:
        row, run = pick
        among = "" if row.rank == 1 else " among the complete cells"
        advice = f"Best on {SCORE_NAMES[table.rule]}{among}: {row.labels.method}, seed {run.seed}. To predict with it:"
        words = ["goodb", "predict", str(from_here(run.folder.path.resolve()))]
        rule = [] if table.rule == run.record["selection"] else ["--select", table.rule]
        command = shlex.join([*words, *rule, "--to", "predictions.csv"])
    notes = list(_notes(analysis, table))
    return Section(title_of(table), [sheet for sheet in sheets if sheet.rows], notes, advice, command, table)


def _ranking(analysis: Analysis, table: Table) -> Sheet:
    def ours(score: str) -> Column:
        return Column(SCORE_NAMES[score], lambda row: spread(row.scores[score]))

    def published(source: str, score: str) -> Column:
        def text(row: Row) -> str:
            return "; ".join(
                spread(one) for one in row.cell.entry.published if (one.source, one.score) == (source, score)
            )

        return Column(f"Published {SCORE_NAMES[score]} [{sources.index(source) + 1}]", text)

    sources = _sources(table)
    baselines = list({row.baseline for row in table.rows if row.baseline})
    columns = [
        Column("Rank", lambda row: str(row.rank or "")),
        Column("Method", analysis.name, numeric=False),
        Column("n", lambda row: str(len(row.cell.finished))),
        *map(ours, (table.rule, "ood_test", "id_test", "gap")),
        *(published(source, score) for source in sources for score in SCORE_NAMES),
        Column(f"vs {analysis.name(baselines[0])}" if len(baselines) == 1 else "vs baseline", _verdict, numeric=False),
        Column("Status", lambda row: row.status, numeric=False),
    ]
    if not table.sample:
        return _sheet("No run has finished.", [c for c in columns if not c.heading.startswith("vs ")], table.rows)
    rule = SCORE_NAMES[table.rule]
    caption = (
        f"{metric_of(table)} in %, mean ± std over n seeds. {rule} chooses each run's epoch and ranks the methods."
    )
    shared = [getattr(table.rows[0].labels, axis) for axis in METHOD_AXES[1:] if not analysis.shows(axis)]
    if shared := [label for label in shared if label != NO_REGULARIZER]:
        caption += f" All with {' and '.join(shared)}."
    return _sheet(caption, [c for c in columns if len(table.rows) > 1 or not c.heading.startswith("vs ")], table.rows)


def _verdict(row: Row) -> str:
    if row.baseline is row:
        return "baseline"
    if row.verdict:
        return "not significant" if row.verdict == "tie" else f"significantly {row.verdict}"
    return "not tested" if row.cell.finished else ""


def _tests(analysis: Analysis, table: Table) -> Sheet:
    question = analysis.question

    def of_test(heading: str, text: Callable, numeric: bool = True) -> Column:
        return Column(heading, lambda row: text(row.test), numeric)

    columns = [
        Column("Method", analysis.name, numeric=False),
        Column("Baseline", lambda row: analysis.name(row.baseline or row), numeric=False),
        of_test("Pairs", lambda test: str(test.pairs)),
        of_test("Difference", lambda test: percent(test.difference, "+")),
        of_test(
            f"{100 * (1 - question.alpha):g}% CI",
            lambda test: "" if test.low is None else f"[{percent(test.low, '+')}, {percent(test.high, '+')}]",
        ),
        of_test("t", lambda test: "" if test.t is None else f"{test.t:.2f}"),
        of_test("p", lambda test: _p(test.p)),
        Column("Holm p", lambda row: _p(row.adjusted_p) if question.correction == "holm" else ""),
        of_test("Remark", lambda test: test.remark, numeric=False),
    ]
    p = "Holm's p" if question.correction == "holm" else "the uncorrected p"
    caption = f"Paired t-tests on {SCORE_NAMES[table.score]}, by seed. Significant means {p} < {question.alpha:g}."
    return _sheet(caption, columns, [row for row in table.rows if row.test])


def _p(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}" if value >= 0.0001 else "<0.0001"


def _tuning(analysis: Analysis, table: Table) -> Sheet:
    rows = []
    for row in table.rows:
        if (tuned := row.cell.entry.tuning) and tuned.chosen is not None:
            chosen = {key: float(f"{v:.4g}") if isinstance(v, float) else v for key, v in tuned.chosen.items()}
            failed = sum(trial.score is None for trial in tuned.trials)
            trials = f"{len(tuned.trials)}" + (f" ({failed} failed)" if failed else "")
            rows.append([analysis.name(row), trials, str(len(tuned.seeds)), SCORE_NAMES[tuned.rule], describe(chosen)])
    headings = ["Method", "Trials", "Seeds", "Tuned on", "Chosen"]
    return Sheet("Settings chosen on validation scores.", headings, [False, True, True, False, False], rows)


def _sources(table: Table) -> list[str]:
    return list(dict.fromkeys(figure.source for row in table.listed for figure in row.cell.entry.published))


def _notes(analysis: Analysis, table: Table) -> Iterator[str]:
    for number, source in enumerate(_sources(table), start=1):
        yield f"[{number}] Published in {source}; not measured here."
    about: dict[str, list[str]] = defaultdict(list)
    for row in table.rows:
        cell, seeds_of = row.cell, defaultdict(list)
        for seed, cause in cell.failed.items():
            seeds_of[cause].append(str(seed))
        said = [f"Seed{'s' * (len(seeds) > 1)} {', '.join(seeds)} failed: {cause}" for cause, seeds in seeds_of.items()]
        said += [cell.entry.error] if cell.entry.error else []
        said += [note for run in cell.finished for note in run.record["notes"]]
        if row.baseline is None and cell.finished:
            said.append("No single row is its baseline. Name one in full with --baseline.")
        for note in dict.fromkeys(said):
            about[" ".join(note.split())].append(analysis.name(row))
    for note, names in about.items():
        yield f"{'All rows' if len(names) == len(table.rows) > 1 else '; '.join(names)}: {note}"
    for wanted, used in ((analysis.question.select, table.rule), (analysis.question.score, table.score)):
        if wanted not in (None, used):
            yield f"This data set has no {wanted}, so {used} takes its place."
    if len({run.record["dataset"]["fingerprint"] for row in table.rows for run in row.cell.finished}) > 1:
        yield "The rows do not all use the same features, edges and split: their data options differ."


def _overview(analysis: Analysis) -> Section:
    tables = [table for table in analysis.tables if table.sample]
    names = {row.labels.method: analysis.name(row) for table in tables for row in table.listed}
    sheets = []
    for start in range(0, len(tables), DATA_SETS_ACROSS):
        some = tables[start : start + DATA_SETS_ACROSS]
        texts = [{row.labels.method: _brief(row, table) for row in table.rows} for table in some]
        rows = [[name, *(text.get(method, "") for text in texts)] for method, name in names.items()]
        headings = ["Method", *(f"{title_of(table)}, {SCORE_NAMES[table.score]}" for table in some)]
        caption = "Mean ± std in % (n). ▲ and ▼: significantly better and worse than the baseline."
        sheets.append(Sheet(caption, headings, [False] + [True] * len(some), [row for row in rows if any(row[1:])]))
    rows = []
    for method, name in sorted(names.items(), key=lambda pair: analysis.standings[pair[0]].mean_rank or len(names) + 1):
        one = analysis.standings[method]
        counts = [str(one.verdicts[verdict]) if one.verdicts else "" for verdict in ("better", "tie", "worse")]
        rows.append([name, *counts, "" if one.mean_rank is None else f"{one.mean_rank:.2f}"])
    ranked_on = max(len(one.ranks) for one in analysis.standings.values())
    caption = (
        "Data sets won, tied and lost against the baseline, by the tests above. The mean rank is by test score, "
        f"over the {ranked_on} of {len(tables)} data sets on which every method has one."
    )
    sheets.append(Sheet(caption, ["Method", "Wins", "Ties", "Losses", "Mean rank"], [False] + [True] * 4, rows))
    return Section("All data sets", sheets)


def _brief(row: Row, table: Table) -> str:
    summary = row.scores[table.score]
    if not summary.n:
        return row.status
    return f"{spread(summary)} ({summary.n}{'' if row.complete else ', incomplete'}){_MARKS.get(row.verdict, '')}"
