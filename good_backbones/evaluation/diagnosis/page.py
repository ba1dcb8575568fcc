"""A diagnosis as one HTML page."""

from collections.abc import Sequence
from importlib import resources
from typing import TYPE_CHECKING

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...data.whole import chemistry
from ...nouns import NODE
from ...pictures import Picture, drawing
from .profile import QUANTILES
from .samples import drawn

if TYPE_CHECKING:
    from .diagnosis import Diagnosis

_SOURCE, _TARGET = "#8a94a6", "#0b5cad"
_BARS = 10
_MOST_CLASSES = 20
_VERDICTS = {"holds": "#0a6b35", "degraded": "#b3261e", "unknown": "#9a6700"}
_MOLECULES_DRAWN = 12
_MOST_NODES = 20_000
_NODES_PER_BIN = 30


def pictures_of(diagnosis: "Diagnosis") -> dict[str, Picture]:
    with drawing():
        return {
            **({"groups": _groups(diagnosis)} if diagnosis.groups else {}),
            "shift": _shift(diagnosis),
            "calibration": _calibration(diagnosis),
            **(
                {"errors": _errors(diagnosis)}
                if 0 < len(diagnosis.curves.get("confusion", ())) <= _MOST_CLASSES
                else {}
            ),
        }


def molecules_of(diagnosis: "Diagnosis") -> list[Picture]:
    """The least familiar ones."""
    return [
        Picture.of_svg(chemistry.drawing(one["smiles"]).encode(), f"{one['id']}: similarity {one['similarity']:.2f}")
        for one in diagnosis.least_familiar[:_MOLECULES_DRAWN]
        if "smiles" in one
    ]


def as_html(diagnosis: "Diagnosis", title: str) -> str:
    template = resources.files(__package__).joinpath("page.html.j2").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["percent"] = "{:.1%}".format
    pictures = {**pictures_of(diagnosis), "molecules": molecules_of(diagnosis)}
    return environment.from_string(template).render(diagnosis=diagnosis, title=title, **pictures)


def _shift(diagnosis: "Diagnosis") -> Picture:
    signals, figure = diagnosis.evidence, Figure((10, 3.2), layout="constrained")
    source, target = signals.validated.profile, diagnosis.profile
    has_middle = diagnosis.noun == NODE or bool(signals.changes.similarity)
    features, *middle, shares = figure.subplots(1, 2 + has_middle)

    moved = (target.mean - source.mean) / np.sqrt((source.spread**2 + target.spread**2) / 2).clip(1e-6)
    shown = np.argsort(-np.abs(moved), kind="stable")[:_BARS]
    features.barh(range(len(shown)), moved[shown], 0.6, color=_TARGET)
    _name_bars(features, [signals.changes.columns.label(index).strip("'") for index in shown])
    features.axvline(0, color=_SOURCE, linewidth=1)
    features.set(title="The features that moved most", xlabel="Standard deviations")

    for axes in middle:
        (_degrees if diagnosis.noun == NODE else _similarities)(axes, diagnosis)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc="lower right")

    before, after, task = signals.validation.priors, signals.target.priors, signals.validated.average.task
    shown = np.sort(np.argsort(-np.maximum(before, after))[:_BARS])
    for values, offset, label, colour in ((before, -0.2, "Validation", _SOURCE), (after, 0.2, "Target", _TARGET)):
        shares.barh(np.arange(len(shown)) + offset, values[shown], 0.4, label=label, color=colour)
    _name_bars(shares, [diagnosis.classes[index] for index in shown])
    shares.set(title="Predicted class shares" if task.has_classes else "The mean prediction")
    if task.has_probabilities:
        shares.xaxis.set_major_formatter(PercentFormatter(1, 0))
    shares.legend(loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=2)
    return Picture.of(figure, "The target beside the training data.")


def _degrees(axes: Axes, diagnosis: "Diagnosis") -> None:
    source = diagnosis.evidence.validated.profile
    for profile, label, colour in ((source, "Training", _SOURCE), (diagnosis.profile, "Target", _TARGET)):
        axes.step(profile.degrees, QUANTILES, where="post", label=label, color=colour)
    axes.set_xscale("symlog", linthresh=2)
    axes.set(title="Degree", xlabel="Neighbours", ylabel="Nodes with at most so many")
    axes.xaxis.set_major_formatter("{x:g}")


def _similarities(axes: Axes, diagnosis: "Diagnosis") -> None:
    validated, target = diagnosis.evidence.validated, np.asarray(diagnosis.evidence.changes.sample)
    known = validated.samples[validated.splits[0]]
    for sample, label, colour in ((known, "Validation", _SOURCE), (target, "Target", _TARGET)):
        axes.step(np.quantile(sample[:, -1], QUANTILES), QUANTILES, where="post", label=label, color=colour)
    axes.set(title="The nearest training molecule", xlabel="Tanimoto similarity", xlim=(0, 1))
    axes.set(ylabel="Molecules with at most that")


def _groups(diagnosis: "Diagnosis") -> Picture:
    figure, facts = Figure((10, 3.2), layout="constrained"), diagnosis.metric_facts
    axes, named = figure.subplots(), set()
    for at, one in enumerate(diagnosis.groups.values()):
        colour, estimate = _VERDICTS[one.verdict], one.own_estimate
        axes.vlines(at, estimate.low, estimate.high, color=colour)
        axes.plot(at, estimate.score, "o", color=colour, label=None if one.verdict in named else one.verdict)
        named.add(one.verdict)
    axes.axhline(diagnosis.id_scores[diagnosis.metric], color=_SOURCE, linestyle="--", label="validation")
    slant: dict = {"rotation": 45, "ha": "right"} if len(diagnosis.groups) > _BARS else {}
    axes.set_xticks(range(len(diagnosis.groups)), [name[:24] for name in diagnosis.groups], **slant)
    axes.set(xlabel=diagnosis.by, ylabel=facts.noun, xlim=(-0.5, len(diagnosis.groups) - 0.5))
    if facts.is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(loc="outside right upper")
    return Picture.of(figure, "The estimate of each group, with its 90% interval.")


def _errors(diagnosis: "Diagnosis") -> Picture:
    counts, curve = np.array(diagnosis.curves["confusion"]), diagnosis.curves.get("precision_recall", {})
    figure = Figure((10, 3.2 + 0.15 * len(counts)), layout="constrained")
    matrix, *others = figure.subplots(1, 1 + bool(curve), squeeze=False)[0]
    matrix.pcolormesh(shares := counts / counts.sum(axis=1, keepdims=True).clip(1), cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        matrix.text(column + 0.5, row + 0.5, f"{count:,}", ha="center", va="center", color=colour)
    ticks = np.arange(len(counts)) + 0.5, [name[:24] for name in diagnosis.classes[: len(counts)]]
    matrix.set_xticks(*ticks, rotation=45 * (len(counts) > 4))
    matrix.set_yticks(*ticks)
    matrix.set(title="Confusion matrix", xlabel="Predicted", ylabel="True", ylim=(len(counts), 0))
    for axes in others:
        positive = diagnosis.evidence.validated.average.task.positive_class
        axes.step([0, *curve["recall"]], [curve["precision"][0], *curve["precision"]], color=_TARGET)
        axes.set(title=f"Finding '{diagnosis.classes[1 if positive is None else positive]}'")
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, 0))
    basis = (
        "From the given labels, each counted as the rows that it stands for."
        if diagnosis.labelled
        else "On validation."
    )
    return Picture.of(figure, basis)


def _name_bars(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [name[:24] for name in names])
    axes.invert_yaxis()


def _calibration(diagnosis: "Diagnosis") -> Picture:
    """Of several labels, the first."""
    signals, figure = diagnosis.evidence, Figure((10, 3.2), layout="constrained")
    reliability, spread = figure.subplots(1, 2)
    task, sides = signals.validated.average.task, (signals.validation, signals.target)
    if task.has_classes:
        claims, truth, names = [side.confidence for side in sides], signals.validated.right, ("Confidence", "Accuracy")
    else:
        claims = [task.decode(side.sampled(_MOST_NODES))[:, 0].numpy() for side in sides]
        truth, names = (
            drawn(signals.validated.y, _MOST_NODES)[:, 0],
            (f"Predicted {diagnosis.classes[0]}", "True mean"),
        )
    order = np.flatnonzero(~np.isnan(truth))[claims[0][~np.isnan(truth)].argsort()]
    bins = np.array_split(order, np.clip(len(order) // _NODES_PER_BIN, 1, 10))
    ends = (0, 1) if task.has_probabilities else (min(map(np.min, claims)), max(map(np.max, claims)))
    reliability.plot(ends, ends, color=_SOURCE, linewidth=1)
    reliability.plot(*np.array([[claims[0][one].mean(), truth[one].mean()] for one in bins]).T, "o-", color=_TARGET)
    reliability.set(title="Calibration on validation", xlabel=names[0], ylabel=names[1])
    for values, label, colour in zip(claims, ("Validation", "Target"), (_SOURCE, _TARGET), strict=True):
        counts, edges = np.histogram(values, 20, ends)
        spread.stairs(counts / len(values), edges, label=label, color=colour, fill=colour == _SOURCE, linewidth=2)
    spread.set(title="On validation and on the target", xlabel=names[0], ylabel=f"{diagnosis.noun.capitalize()}s")
    spread.legend(loc="upper left")
    shares = (reliability.xaxis, reliability.yaxis, spread.xaxis) if task.has_probabilities else ()
    for axis in (*shares, spread.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    return Picture.of(figure, "The predictions before any adaptation. On the diagonal, they are as good as they claim.")
