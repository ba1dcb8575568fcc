"""A diagnosis as one HTML page."""

from importlib import resources
from typing import TYPE_CHECKING

import jinja2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...pictures import Picture, drawing
from .profile import QUANTILES

if TYPE_CHECKING:
    from .diagnosis import Diagnosis

_SOURCE, _TARGET = "#8a94a6", "#0b5cad"
_CLASSES_SHOWN = 12
_NODES_PER_BIN = 30


def pictures_of(diagnosis: "Diagnosis") -> dict[str, Picture]:
    with drawing():
        return {"shift": _shift(diagnosis), "calibration": _calibration(diagnosis)}


def as_html(diagnosis: "Diagnosis", title: str) -> str:
    template = resources.files(__package__).joinpath("page.html.j2").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["percent"] = "{:.1%}".format
    return environment.from_string(template).render(diagnosis=diagnosis, title=title, **pictures_of(diagnosis))


def _shift(diagnosis: "Diagnosis") -> Picture:
    signals, figure = diagnosis.evidence, Figure((10, 3.2), layout="constrained")
    source, target = signals.validated.profile, diagnosis.profile
    features, degrees, shares = figure.subplots(1, 3)

    features.axline((source.mean[0],) * 2, slope=1, color=_SOURCE, linewidth=1)
    features.plot(source.mean, target.mean, ".", color=_TARGET, alpha=0.6, rasterized=len(source.mean) > 500)
    features.set(title="The mean of each feature", xlabel="Training", ylabel="Target")

    for profile, label, colour in ((source, "Training", _SOURCE), (target, "Target", _TARGET)):
        degrees.step(profile.degrees, QUANTILES, where="post", label=label, color=colour)
    degrees.set_xscale("symlog", linthresh=2)
    degrees.set(title="Degree", xlabel="Neighbours", ylabel="Nodes with at most so many")
    degrees.xaxis.set_major_formatter("{x:g}")
    degrees.yaxis.set_major_formatter(PercentFormatter(1))
    degrees.legend(loc="lower right")

    before, after = signals.validation.priors, signals.target.priors
    shown = np.sort(np.argsort(-np.maximum(before, after))[:_CLASSES_SHOWN])
    for values, offset, label, colour in ((before, -0.2, "Validation", _SOURCE), (after, 0.2, "Target", _TARGET)):
        shares.barh(np.arange(len(shown)) + offset, values[shown], 0.4, label=label, color=colour)
    shares.set_yticks(range(len(shown)), [diagnosis.classes[index][:24] for index in shown])
    shares.invert_yaxis()
    shares.set(title="Predicted class shares")
    shares.xaxis.set_major_formatter(PercentFormatter(1, 0))
    shares.legend(loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=2)
    return Picture.of(figure, "The target beside the training data. Features are on the model's scale.")


def _calibration(diagnosis: "Diagnosis") -> Picture:
    signals, figure = diagnosis.evidence, Figure((10, 3.2), layout="constrained")
    reliability, spread = figure.subplots(1, 2)
    confidence = signals.validation.confidence
    bins = np.array_split(confidence.argsort(), np.clip(len(confidence) // _NODES_PER_BIN, 1, 10))
    reliability.plot([0, 1], [0, 1], color=_SOURCE, linewidth=1)
    reliability.plot(
        *np.array([[confidence[one].mean(), signals.validated.right[one].mean()] for one in bins]).T,
        "o-",
        color=_TARGET,
    )
    reliability.set(title="Calibration on validation", xlabel="Confidence", ylabel="Accuracy")
    for side, label, colour in ((signals.validation, "Validation", _SOURCE), (signals.target, "Target", _TARGET)):
        counts, edges = np.histogram(side.confidence, 20, (0, 1))
        spread.stairs(
            counts / counts.sum(), edges, label=label, color=colour, fill=colour == _SOURCE, alpha=0.8, linewidth=2
        )
    spread.set(title="Confidence", xlabel="Probability of the predicted class", ylabel="Nodes")
    spread.legend(loc="upper left")
    for axis in (reliability.xaxis, reliability.yaxis, spread.xaxis, spread.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    caption = "Calibrated and unadapted. The estimate rests on how much less sure the model is of the target."
    return Picture.of(figure, caption)
