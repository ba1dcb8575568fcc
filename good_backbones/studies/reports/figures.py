"""The figures of the HTML page, as SVG."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from ...errors import UsageError
from ...pictures import Picture, drawing
from ...storage.results import SCORE_NAMES, MetricFacts
from .analysis import Analysis, Row, Table
from .sheets import metric_of, saw_legend

MOST_LINES = 10
DEPTH = "model.model_layer"
WIDTH = 10.0


def figures_of(analysis: Analysis, table: Table) -> list[Picture]:
    rows = [row for row in table.rows if row.rank]
    if not rows:
        return []
    with drawing():
        drawn = [draw(analysis, table, rows) for draw in (_scores, _depth, _energies, _curves)]
    return [picture for picture in drawn if picture]


def _scores(analysis: Analysis, table: Table, rows: list[Row]) -> Picture | None:
    shown = [score for score in (("ood_test", "gap") if table.has("ood_test") else ("id_test",)) if table.has(score)]
    if not shown:
        return None
    listed = [row for row in table.listed if row.rank]
    names = list(dict.fromkeys(_name(analysis, rows, row, "algorithm") for row in listed))
    algorithms = list(dict.fromkeys(row.labels.algorithm for row in listed))
    height = 0.7 + len(names) * (0.2 + 0.08 * len(algorithms))
    panels = _panels(len(shown), max(height, 0.2 * len(algorithms) + 0.7), names)
    for panel, score in zip(panels, shown, strict=True):
        lines = []
        for index, algorithm in enumerate(algorithms):
            own = [row for row in listed if row.labels.algorithm == algorithm]
            shift = 0.7 * (index + 0.5) / len(algorithms) - 0.35
            places = [names.index(_name(analysis, rows, row, "algorithm")) + shift for row in own]
            means, stds = _means_and_stds(own, score, table.metric)
            lines.append(panel.errorbar(means, places, xerr=stds, fmt="o", markersize=4))
            before = [_drawn(row.unadapted[score].mean if row.unadapted else None, table.metric) for row in own]
            panel.scatter(before, places, 16, facecolors="none", edgecolors=lines[-1][0].get_color())
        panel.set(xlabel=f"{SCORE_NAMES[score]}, {table.metric.heading}", ylim=(len(names) - 0.5, -0.5))
        panel.set_yticks(range(len(names)) if panel is panels[0] else [], names if panel is panels[0] else [])
        panel.hlines([line + 0.5 for line in range(len(names) - 1)], 0, 1, "0.9", transform=panel.get_yaxis_transform())
    what = " and ".join(SCORE_NAMES[score] for score in shown)
    caption = f"{what} by backbone and algorithm: mean ± std over seeds."
    if any(row.unadapted for row in rows):
        caption += " A ring is the mean before adaptation."
    return _picture(panels, lines, algorithms, caption + saw_legend(row.saw for row in rows))


def _depth(analysis: Analysis, table: Table, rows: list[Row]) -> Picture | None:
    series: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if DEPTH in row.labels.options:
            series[_name(analysis, rows, row, DEPTH)].append(row)
    names = [name for name, own in series.items() if len(own) > 1][:MOST_LINES]
    shown = [score for score in ("ood_test", "id_test") if table.has(score)]
    if not (names and shown):
        return None
    depths = sorted({row.labels.options[DEPTH] for name in names for row in series[name]})
    panels = _panels(len(shown))
    for panel, score in zip(panels, shown, strict=True):
        lines = []
        for name in names:
            own = sorted(series[name], key=lambda row: row.labels.options[DEPTH])
            means, stds = _means_and_stds(own, score, table.metric)
            lines.append(
                panel.errorbar([row.labels.options[DEPTH] for row in own], means, stds, fmt="o-", markersize=4)
            )
        panel.set(xscale="log", xlabel="Layers", ylabel=_axis(score, table.metric))
        panel.set_xticks(depths, map(str, depths))
        panel.xaxis.set_minor_locator(NullLocator())
    caption = f"{metric_of(table)} against depth: mean ± std over seeds.{_cut(len(series))}"
    return _picture(panels, lines, names, caption + saw_legend(row.saw for row in rows))


def _energies(analysis: Analysis, table: Table, rows: list[Row]) -> Picture | None:
    measured = [row for row in _trainings(rows) if all(row.selected(run).get("energies") for run in row.cell.finished)]
    if not measured:
        return None
    panels = _panels(2)
    for panel, kind in zip(panels, ("dirichlet", "mahalanobis"), strict=True):
        lines = []
        for row in measured[:MOST_LINES]:
            layers = zip(*(row.selected(run)["energies"] for run in row.cell.finished), strict=True)
            means = [fmean(one[f"{kind}_scale_free"] for one in layer) for layer in layers]
            lines += panel.plot(range(1, len(means) + 1), means, "o-", markersize=3)
        panel.set(xlabel="Layer; the last is the output", ylabel=f"Scale-free {kind.title()} energy", ylim=(0, None))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    caption = f"Energy per layer at the selected epoch, mean over seeds.{_cut(len(measured))}"
    return _picture(panels, lines, [analysis.name(row, without="adaptation") for row in measured[:MOST_LINES]], caption)


def _curves(analysis: Analysis, table: Table, rows: list[Row]) -> Picture | None:
    histories, rows = {}, _trainings(rows)
    for row in rows[:MOST_LINES]:
        try:
            histories[row] = row.cell.finished[0].folder.read_history()
        except UsageError:  # a folder that was pruned to its results
            continue
    if not histories:
        return None
    scores = [score for score in (table.rule, table.score) if table.has(score)]
    panels, lines = _panels(1 + len(scores)), []
    for row, history in histories.items():
        epochs = [record["epoch"] for record in history]
        selected = row.selected(row.cell.finished[0])
        chosen = [epochs.index(selected["epoch"])]
        lines += panels[0].plot(epochs, [record["losses"]["total"] for record in history], linewidth=1)
        for panel, score in zip(panels[1:], scores, strict=True):
            values = [_drawn(record["scores"][score], table.metric) for record in history]
            # Without test curves, the selected epoch is the only one with a test score.
            values[chosen[0]] = _drawn(selected.get("unadapted", selected)["scores"][score], table.metric)
            panel.plot(epochs, values, "o-", linewidth=1, markersize=5, markevery=chosen)
    for panel, label in zip(panels, ["Training loss", *(_axis(s, table.metric) for s in scores)], strict=True):
        panel.set(xlabel="Epoch", ylabel=label)
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    caption = f"Learning curves of each method's first seed, with a dot at the selected epoch.{_cut(len(rows))}"
    return _picture(panels, lines, [analysis.name(row, without="adaptation") for row in histories], caption)


def _trainings(rows: list[Row]) -> list[Row]:
    """One row for each training, since an adaptation changes neither its curves nor its energies."""
    first: dict[str, Row] = {}
    for row in rows:
        first.setdefault(row.training, row)
    return list(first.values())


def _name(analysis: Analysis, rows: list[Row], row: Row, without: str) -> str:
    saw = f" (saw {row.saw})" if any(other.saw != "source" for other in rows) else ""
    return analysis.name(row, without) + saw


def _axis(score: str, metric: MetricFacts) -> str:
    return f"{SCORE_NAMES[score]} in %" if metric.is_share else f"{SCORE_NAMES[score]}, {metric.title}"


def _means_and_stds(rows: Sequence[Row], score: str, metric: MetricFacts) -> tuple[list[float], list[float]]:
    summaries = [row.scores[score] for row in rows]
    return [_drawn(one.mean, metric) for one in summaries], [_drawn(one.std, metric) for one in summaries]


def _drawn(value: float | None, metric: MetricFacts) -> float:
    """NaN is not drawn, so one seed gets no error bar."""
    return float("nan") if value is None else 100 * value if metric.is_share else value


def _cut(count: int) -> str:
    return f" Only the {MOST_LINES} highest ranks of {count} are drawn." if count > MOST_LINES else ""


def _panels(count: int, height: float = 2.9, row_names: Sequence[str] = ()) -> list[Any]:
    """Margins are worked out here, since matplotlib's own layout would draw every figure twice."""
    figure = Figure((WIDTH, height))
    left = _inches(row_names) if row_names else 0.7
    margins = {"left": left / WIDTH, "bottom": 0.5 / height, "top": 1 - 0.1 / height}
    return list(
        figure.subplots(1, count, squeeze=False, gridspec_kw={**margins, "wspace": 0.1 if row_names else 0.33})[0]
    )


def _inches(labels: Sequence[str]) -> float:
    return min(0.3 + 0.075 * max(map(len, labels)), 0.4 * WIDTH)


def _picture(panels: list[Any], lines: list[Any], labels: list[str], caption: str) -> Picture:
    figure = panels[0].figure
    right = 1 - (0.45 + _inches(labels)) / WIDTH
    figure.subplots_adjust(right=right)
    # The space keeps a label that starts with an underscore in the legend.
    figure.legend(lines, [f" {label}" for label in labels], loc="upper left", bbox_to_anchor=(right, 1))
    return Picture.of(figure, caption)
