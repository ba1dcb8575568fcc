"""The report as plain text in tables, before it takes any format."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...files import from_here
from ...storage.results import SAW, SCORE_NAMES, MetricFacts
from ..labels import METHOD_AXES, NONE
from ..manifest import Published
from ..settings import describe
from .analysis import Analysis, Row, Table
from .notes import notes_on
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


def spread(summary: Summary | Published, metric: MetricFacts) -> str:
    return metric.text(summary.mean) + ("" if summary.std is None else f" ± {metric.text(summary.std)}")


def saw_legend(classes: Iterable[str | None]) -> str:
    """Empty where every method saw the training data only."""
    shown = set(classes) - {None}
    if shown <= {"source"}:
        return ""
    return " Saw: " + "; ".join(f"{name} is {meaning}" for name, meaning in SAW.items() if name in shown) + "."


def title_of(table: Table) -> str:
    if not table.sample:
        return table.name
    data = table.sample["config"]["dataset"]
    shift = [word for word in (data["domain"], data["shift_type"]) if word and word not in table.name]
    target = f"target {Path(data['target']).name}" if data.get("target") and "target=" not in table.name else ""
    inductive = "inductive" if data.get("inductive") and "inductive" not in table.name else ""
    facts = ", ".join(filter(None, ("synthetic" if table.synthetic else "", " ".join(shift), inductive, target)))
    return f"{table.name} ({facts})" if facts else table.name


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
    notes = [f"[{n}] Published in {source}; not measured here." for n, source in enumerate(_sources(table), start=1)]
    notes += map(str, notes_on(analysis, table))
    return Section(title_of(table), [sheet for sheet in sheets if sheet.rows], notes, advice, command, table)


def _ranking(analysis: Analysis, table: Table) -> Sheet:
    metric, legend = table.metric, saw_legend(row.saw for row in table.rows)

    def ours(score: str) -> list[Column]:
        name = SCORE_NAMES[score]
        after = Column(name, lambda row: spread(row.scores[score], metric))
        before = Column(f"{name} before", lambda row: spread(row.unadapted[score], metric) if row.unadapted else "")
        interval = Column("Over nodes", lambda row: _range(row.intervals.get(score), metric))
        return [after, before, interval] if score == table.score else [after]

    def worst(row: Row) -> str:
        name = table.worst_group(row)
        return "" if name is None else f"{metric.text(row.groups[name]['score'])} ({name})"

    def published(source: str, score: str) -> Column:
        def text(row: Row) -> str:
            return "; ".join(
                spread(one, metric) for one in row.cell.entry.published if (one.source, one.score) == (source, score)
            )

        return Column(f"Published {SCORE_NAMES[score]} [{sources.index(source) + 1}]", text)

    sources = _sources(table)
    baselines = list({row.baseline for row in table.rows if row.baseline})
    columns = [
        Column("Rank", lambda row: str(row.rank or "")),
        Column("Method", analysis.name, numeric=False),
        Column("Saw", lambda row: (row.saw or "") if legend else "", numeric=False),
        Column("n", lambda row: str(len(row.cell.finished))),
        *(column for score in (table.rule, "ood_test", "id_test", "gap") for column in ours(score)),
        Column("Worst group", worst),
        *(published(source, score) for source in sources for score in SCORE_NAMES),
        Column(f"vs {analysis.name(baselines[0])}" if len(baselines) == 1 else "vs baseline", _verdict, numeric=False),
        Column("Status", lambda row: row.status, numeric=False),
    ]
    if not table.sample:
        return _sheet("No run has finished.", [c for c in columns if not c.heading.startswith("vs ")], table.rows)
    rule = SCORE_NAMES[table.rule]
    lower = "" if metric.higher_is_better else " (lower is better)"
    caption = (
        f"{metric.heading}{lower}, mean ± std over n seeds. {rule} chooses each run's epoch and ranks the methods."
    )
    shared = [getattr(table.rows[0].labels, axis) for axis in METHOD_AXES[1:] if not analysis.shows(axis)]
    if shared := [label for label in shared if label != NONE]:
        caption += f" All with {' and '.join(shared)}."
    if any(row.unadapted for row in table.rows):
        caption += " Before: the same runs without adaptation."
    if any(table.score in row.intervals for row in table.rows):
        caption += f" Over nodes: the 95% interval of {SCORE_NAMES[table.score]} over other draws of the test nodes."
    columns = [column for column in columns if len(table.rows) > 1 or not column.heading.startswith("vs ")]
    return _sheet(caption + legend, columns, table.rows)


def _range(ends: Sequence[float] | None, metric: MetricFacts, sign: str = "") -> str:
    return "" if ends is None else f"[{metric.text(ends[0], sign)}, {metric.text(ends[1], sign)}]"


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
        of_test("Difference", lambda test: table.metric.text(test.difference, "+")),
        of_test(
            f"{100 * (1 - question.alpha):g}% CI",
            lambda test: _range(None if test.low is None else (test.low, test.high), table.metric, "+"),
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


def _overview(analysis: Analysis) -> Section:
    tables = [table for table in analysis.tables if table.sample]
    names = {row.labels.method: analysis.name(row) for table in tables for row in table.listed}
    legend = saw_legend(analysis.standings[method].saw for method in names)
    leading = ["Method", "Saw"] if legend else ["Method"]

    def sheet(caption: str, headings: list[str], texts: dict[str, list[str]]) -> Sheet:
        rows = [[names[m], analysis.standings[m].saw or ""][: len(leading)] + own for m, own in texts.items()]
        return Sheet(caption + legend, leading + headings, [False] * len(leading) + [True] * len(headings), rows)

    sheets = []
    for start in range(0, len(tables), DATA_SETS_ACROSS):
        some = tables[start : start + DATA_SETS_ACROSS]
        briefs = [{row.labels.method: _brief(row, table) for row in table.rows} for table in some]
        texts = {method: own for method in names if any(own := [brief.get(method, "") for brief in briefs])}
        metrics = {table.metric.heading for table in some}
        headings = [f"{title_of(table)}, {SCORE_NAMES[table.score]}" for table in some]
        if len(metrics) > 1:
            headings = [f"{heading}, {table.metric.heading}" for heading, table in zip(headings, some, strict=True)]
        what = "Mean" if len(metrics) > 1 else f"{metrics.pop()}, mean"
        caption = f"{what} ± std (n). ▲ and ▼: significantly better and worse than the baseline."
        sheets.append(sheet(caption, headings, texts))
    texts = {}
    for method in sorted(names, key=lambda method: analysis.standings[method].mean_rank or len(names) + 1):
        one = analysis.standings[method]
        counts = [str(one.verdicts[verdict]) if one.verdicts else "" for verdict in ("better", "tie", "worse")]
        texts[method] = [*counts, "" if one.mean_rank is None else f"{one.mean_rank:.2f}"]
    ranked_on = max(len(one.ranks) for one in analysis.standings.values())
    caption = (
        "Data sets won, tied and lost against the baseline, by the tests above. The mean rank is by test score, "
        f"over the {ranked_on} of {len(tables)} data sets on which every method has one."
    )
    sheets.append(sheet(caption, ["Wins", "Ties", "Losses", "Mean rank"], texts))
    return Section("All data sets", sheets)


def _brief(row: Row, table: Table) -> str:
    summary = row.scores[table.score]
    if not summary.n:
        return row.status
    count = f"{summary.n}{'' if row.complete else ', incomplete'}"
    return f"{spread(summary, table.metric)} ({count}){_MARKS.get(row.verdict, '')}"
