"""The tables of each data set: its ranking, its tests and its tuning."""

import shlex
from collections.abc import Callable, Sequence

from ...config import IN_MEMORY
from ...files import from_here
from ...storage.results import SCORE_NAMES, MetricFacts
from ..settings import describe
from .analysis import Analysis
from .layout import Column, Section, Sheet, saw_legend, shared_components, spread, title_of
from .layout import metric_of as metric_of
from .notes import notes_on
from .overview import overview
from .rows import Row, Table


def sections(analysis: Analysis) -> list[Section]:
    found = [_section(analysis, table) for table in analysis.tables]
    return [*found, overview(analysis)] if len(analysis.measured) > 1 else found


def _sheet(caption: str, columns: Sequence[Column], rows: Sequence[Row]) -> Sheet:
    """Without the columns that would be empty."""
    filled = [(column, texts) for column in columns if any(texts := [column.text(row) for row in rows])]
    lines = [list(line) for line in zip(*(texts for _, texts in filled), strict=True)]
    return Sheet(caption, [column.heading for column, _ in filled], [column.numeric for column, _ in filled], lines)


def _section(analysis: Analysis, table: Table) -> Section:
    sheets = [
        _ranking(analysis, table),
        tests_sheet(analysis, table, [row for row in table.rows if row.test]),
        tuning_sheet(analysis, [row for row in table.rows if row.tuned]),
    ]
    advice = command = ""
    if pick := table.pick:
        row, run = pick
        among = "" if row.rank == 1 else " among the complete cells"
        advice = f"Best on {SCORE_NAMES[table.rule]}{among}: {row.labels.method}, seed {run.seed}. To predict with it:"
        words = ["goodb", "predict", str(from_here(run.folder.path.resolve()))]
        rule = [] if table.rule == run.record["selection"] else ["--select", table.rule]
        command = shlex.join([*words, *rule, "--to", "predictions.csv"])
        if run.record["config"]["dataset"]["dataset_name"] == IN_MEMORY:  # no command could find that graph
            select = f", select={table.rule!r}" if rule else ""
            command = f"good_backbones.load({words[-1]!r}{select}).predict(graph)"
    notes = [*published_notes(table), *map(str, notes_on(analysis, table))]
    return Section(title_of(table), [sheet for sheet in sheets if sheet.rows], notes, advice, command, table)


def _ranking(analysis: Analysis, table: Table) -> Sheet:
    metric, legend = table.metric, saw_legend(row.saw for row in table.rows)

    before, interval, worst = detail_columns(table)

    def ours(score: str) -> list[Column]:
        after = Column(SCORE_NAMES[score], lambda row: spread(row.scores[score], metric))
        return [after, before, interval] if score == table.score else [after]

    def published(source: str, score: str) -> Column:
        def text(row: Row) -> str:
            return "; ".join(
                spread(one, metric) for one in row.cell.entry.published if (one.source, one.score) == (source, score)
            )

        return Column(f"Published {SCORE_NAMES[score]} [{sources.index(source) + 1}]", text)

    sources = sources_of(table)
    baselines = list({row.baseline for row in table.rows if row.baseline})
    columns = [
        Column("Rank", lambda row: str(row.rank or "")),
        Column("Method", analysis.name, numeric=False),
        Column("Saw", lambda row: (row.saw or "") if legend else "", numeric=False),
        Column("n", lambda row: str(len(row.cell.finished))),
        *(column for score in (table.rule, "ood_test", "id_test", "gap") for column in ours(score)),
        worst,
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
    caption += shared_components(analysis, table)
    if any(row.unadapted for row in table.rows):
        caption += " Before: the same runs without adaptation."
    if any(table.score in row.intervals for row in table.rows):
        caption += f" Over nodes: the 95% interval of {SCORE_NAMES[table.score]} over other draws of the test nodes."
    columns = [column for column in columns if len(table.rows) > 1 or not column.heading.startswith("vs ")]
    return _sheet(caption + legend, columns, table.rows)


def detail_columns(table: Table) -> tuple[Column, Column, Column]:
    """The tested score before adaptation, its interval over the nodes, and the worst group."""
    score, metric = table.score, table.metric

    def worst(row: Row) -> str:
        name = table.worst_group(row)
        return "" if name is None else f"{metric.text(row.groups[name]['score'])} ({name})"

    return (
        Column(
            f"{SCORE_NAMES[score]} before", lambda row: spread(row.unadapted[score], metric) if row.unadapted else ""
        ),
        Column("Over nodes", lambda row: _range(row.intervals.get(score), metric)),
        Column("Worst group", worst),
    )


def _range(ends: Sequence[float] | None, metric: MetricFacts, sign: str = "") -> str:
    return "" if ends is None else f"[{metric.text(ends[0], sign)}, {metric.text(ends[1], sign)}]"


def _verdict(row: Row) -> str:
    if row.baseline is row:
        return "baseline"
    if row.verdict:
        return "not significant" if row.verdict == "tie" else f"significantly {row.verdict}"
    return "not tested" if row.cell.finished else ""


def interval_heading(analysis: Analysis) -> str:
    return f"{100 * (1 - analysis.question.alpha):g}% CI"


def tests_sheet(analysis: Analysis, table: Table, rows: Sequence[Row]) -> Sheet:
    question = analysis.question

    def of_test(heading: str, text: Callable, numeric: bool = True) -> Column:
        return Column(heading, lambda row: text(row.test), numeric)

    columns = [
        Column("Method", analysis.name, numeric=False),
        Column("Baseline", lambda row: analysis.name(row.baseline or row), numeric=False),
        of_test("Pairs", lambda test: str(test.pairs)),
        of_test("Difference", lambda test: table.metric.text(test.difference, "+")),
        of_test(
            interval_heading(analysis),
            lambda test: _range(None if test.low is None else (test.low, test.high), table.metric, "+"),
        ),
        of_test("t", lambda test: "" if test.t is None else f"{test.t:.2f}"),
        of_test("p", lambda test: _p(test.p)),
        Column("Holm p", lambda row: _p(row.adjusted_p) if question.correction == "holm" else ""),
        of_test("Remark", lambda test: test.remark, numeric=False),
    ]
    caption = f"Paired t-tests on {SCORE_NAMES[table.score]}, by seed. Significant means {question.significance}."
    return _sheet(caption, columns, rows)


def _p(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}" if value >= 0.0001 else "<0.0001"


def tuning_sheet(analysis: Analysis, searched: Sequence[Row]) -> Sheet:
    rows = []
    for row in searched:
        if (tuned := row.tuned) and tuned.chosen is not None:
            chosen = {key: float(f"{v:.4g}") if isinstance(v, float) else v for key, v in tuned.chosen.items()}
            failed = sum(trial.score is None for trial in tuned.trials)
            trials = f"{len(tuned.trials)}" + (f" ({failed} failed)" if failed else "")
            rows.append([analysis.name(row), trials, str(len(tuned.seeds)), SCORE_NAMES[tuned.rule], describe(chosen)])
    headings = ["Method", "Trials", "Seeds", "Tuned on", "Chosen"]
    return Sheet("Settings chosen on validation scores.", headings, [False, True, True, False, False], rows)


def published_notes(table: Table) -> list[str]:
    return [f"[{n}] Published in {source}; not measured here." for n, source in enumerate(sources_of(table), start=1)]


def sources_of(table: Table) -> list[str]:
    return list(dict.fromkeys(figure.source for row in table.listed for figure in row.cell.entry.published))
