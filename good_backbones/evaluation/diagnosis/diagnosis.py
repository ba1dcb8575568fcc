"""All that can be said about a model on a target without its labels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ...api.dataset import Dataset
from ...api.metric import Metric, Predictions
from ...data.rows import Rows
from ...display import Block, Displayed, Grid, as_html
from ...nouns import NODE, reworded
from ...registry import catalogue
from ...storage.results import FORMAT, MetricFacts
from ..curves import curves
from ..final_scores import applicable_metrics, facts_of
from ..subsets import Subset
from .estimate import Coefficients, Estimate, Terms
from .profile import Profile
from .samples import drawn
from .shifts import Shift, prediction_shifts
from .signals import Answers, Signals
from .similarity import FINGERPRINTS, nearest_known, similarity_words, smiles_of
from .validation import nodes_of
from .verdict import LARGE_DROP, NOTABLE_DROP, Verdict, absent_labels, outlook

if TYPE_CHECKING:
    import pandas as pd

NODES_LISTED = 20
_NODES_SHOWN = 5
_MOST_COMPARED = 5000
_NO_SAMPLE = "An export or an older model holds no sample of its nodes, so the overlap is unchecked."
_ACCURACY = MetricFacts("Accuracy")


@dataclass(frozen=True, repr=False)
class Diagnosis(Displayed):
    estimate: Estimate
    """Of the accuracy on the target, with a 90% interval. Where the labels are no classes, of the model's metric."""
    verdict: Verdict
    """About the model's own metric."""
    id_score: float
    """What `estimate` is of, on validation."""
    shifts: list[Shift]
    reasons: list[str]
    """Why there is no reliable estimate, if there is none."""
    nodes: int
    least_familiar: list[dict[str, Any]]
    classes: Sequence[str]
    evidence: Signals
    profile: Profile
    """The target's."""
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    """Of the model's own metric, and of the others that apply."""
    id_scores: Mapping[str, float] = field(default_factory=dict)
    metric: str = "accuracy"
    metric_facts: MetricFacts = _ACCURACY
    basis: Literal["unlabelled", "labels"] = "unlabelled"
    remarks: Sequence[str] = ("A change in what the labels mean cannot be seen without labels.",)
    unit: float = 1.0
    """A hundred points, in the model's own metric."""
    labels_needed: int = 0
    """To know that metric to within five of those points."""
    terms: Terms | None = None
    noun: str = NODE
    """What a row is. The texts use it."""
    labelled: tuple[Predictions, np.ndarray] | None = None
    """The predictions for the given labels, and their weights."""
    by: str = ""
    groups: Mapping[str, "Diagnosis"] = field(default_factory=dict)
    """One for each period or value of the column `by`."""

    def __post_init__(self) -> None:
        words = partial(reworded, noun=self.noun)
        shifts = [replace(one, text=words(one.text)) for one in self.shifts]
        vars(self).update(shifts=shifts, reasons=[*map(words, self.reasons)], remarks=(*map(words, self.remarks),))

    @classmethod
    def of(
        cls,
        evidence: Signals,
        final: Answers,
        data: Dataset,
        parts: Sequence[Subset],
        classes: Sequence[str],
        is_adapted: bool,
        coefficients: Coefficients = Coefficients(),  # noqa: B008
        metrics: Mapping[str, Metric] | None = None,
    ) -> "Diagnosis":
        """`final` are the model's answers, after any adaptation, on the nodes of `parts`."""
        validation, target, task = evidence.validation, evidence.target, evidence.validated.average.task
        shifts = [*evidence.changes.shifts, *prediction_shifts(evidence, classes)]
        metrics = metrics or applicable_metrics(task, catalogue())
        found = outlook(
            evidence, metrics, final.classes if is_adapted else target.classes, shifts, coefficients, classes
        )
        owners = np.repeat([subset.index for subset in parts], [len(subset.rows) for subset in parts])
        rows, ranks = np.concatenate([subset.rows for subset in parts]), unfamiliarity(evidence)
        order, nearest = -np.abs(target.energy - np.median(validation.energy)), np.ones(len(rows))
        smiles, remarks = smiles_of(Rows(nodes_of(data, parts))), [_NO_SAMPLE] * (evidence.changes.separation is None)
        if smiles is not None and evidence.changes.similarity:
            compared = drawn(np.arange(len(rows)), _MOST_COMPARED)
            nearest[compared] = nearest_known(evidence.validated.samples[FINGERPRINTS], smiles[compared])
            order, ranks = nearest, _less_similar(evidence, nearest)
            remarks += [f"The least familiar are those of a sample of {len(compared):,}."] * (len(compared) < len(rows))

        def listed(at: int) -> dict[str, Any]:
            graph = data.graphs[owners[at]]
            answer = {"prediction": classes[final.classes[at]], "confidence": float(final.confidence[at])}
            return {
                **({"graph": graph.name} if len(set(owners)) > 1 else {}),
                "id": str(rows[at] if graph.node_ids is None else graph.node_ids[rows[at]]),
                "unfamiliarity": float(ranks[at]),
                **(answer if task.has_classes else {}),
                **({"smiles": smiles[at], "similarity": float(nearest[at])} if order is nearest else {}),  # type: ignore[index]
            }

        least = np.lexsort((order, -ranks))[:NODES_LISTED]
        assert evidence.changes.profile is not None
        main = "accuracy" if task.has_classes else task.metric
        return cls(
            **found._asdict(),
            estimate=found.estimates[main],
            id_score=found.id_scores[main],
            shifts=shifts,
            nodes=len(rows),
            least_familiar=list(map(listed, least)),
            classes=classes,
            evidence=evidence,
            profile=evidence.changes.profile,
            metric=task.metric,
            remarks=(*cls.remarks, *remarks),
            noun=data.noun,
            metric_facts=facts_of(task, classes),
        )

    def as_mean_of(self, by_graph: Sequence[tuple[str, "Diagnosis"]]) -> "Diagnosis":
        """The score of several graphs is their mean, whatever their sizes, and it holds only if each one's does."""
        each = [one.estimates for _, one in by_graph]
        shared = (name for name in self.estimates if all(name in one for one in each))
        mean = self._with(
            {name: Estimate(*np.mean([astuple(one[name]) for one in each], 0).tolist()) for name in shared}
        )
        reasons = [
            " ".join([f"{name}:", one.conclusion, *one.reasons]) for name, one in by_graph if one.verdict != "holds"
        ]
        if mean._drops[1] > NOTABLE_DROP * self.unit and any(one.verdict == "degraded" for _, one in by_graph):
            return replace(mean, verdict="degraded", reasons=[])
        return replace(mean, verdict="unknown" if reasons else "holds", reasons=reasons)

    def measured(self, estimates: Mapping[str, Estimate], words: Sequence[str], is_sample: bool) -> "Diagnosis":
        """With the estimates from labelled rows, which are a sample of the target unless `is_sample` denies it."""
        found = replace(self._with(estimates), basis="labels", remarks=words, verdict="unknown", reasons=[])
        if not is_sample:
            return replace(
                found, reasons=["The labelled rows are no sample of the nodes, so this is their score alone."]
            )
        if self.metric not in estimates:
            return replace(found, reasons=[f"The {self.metric_facts.noun} is undefined on the labelled rows."])
        if absent := list(absent_labels(self.evidence.validated.y, self.classes, "validation")):
            return replace(found, reasons=absent)
        least, likely, most = found._drops
        if likely > NOTABLE_DROP * self.unit and least > 0:
            return replace(found, verdict="degraded")
        if most <= LARGE_DROP * self.unit:
            return replace(found, verdict="holds")
        return replace(found, reasons=["The interval is too wide to tell. More labels would narrow it."])

    @cached_property
    def conclusion(self) -> str:
        name, facts = (self.metric, self.metric_facts) if self.metric in self.estimates else ("accuracy", _ACCURACY)
        estimate, before = self.estimates.get(name, self.estimate), self.id_scores.get(name, self.id_score)
        what = f"The {facts.noun} on these {self.nodes:,} {self.noun}s"
        figures = f"{estimate.text(facts)}, against {facts.short(before)} on validation"
        if self.verdict == "unknown":
            source = "the labels give" if self.basis == "labels" else "a rough estimate is"
            return f"{what} is unknown: {source} {figures}."
        return f"{what} {'holds' if self.verdict == 'holds' else 'is degraded'}: it is about {figures}."

    @property
    def advice(self) -> list[str]:
        if self.verdict != "unknown" or self.basis == "labels":
            return []
        within = "5 points" if self.metric_facts.is_share else self.metric_facts.short(0.05 * self.unit)
        count = self.labels_needed
        return [f"{count:,} labels would settle it to within {within}: goodb audit --budget {count} draws the rows."]

    @cached_property
    def curves(self) -> dict[str, Any]:
        """The `confusion` matrix and the `precision_recall` curve: of the given labels, or else of validation."""
        if self.labelled:
            return curves(*self.labelled)
        validated = self.evidence.validated
        logits = validated.served.logits(validated.logits(validated.splits[0])).numpy()
        return curves(Predictions(logits, validated.y, validated.average.task.positive_class))

    @property
    def group_table(self) -> Grid:
        """A row for each group."""
        rows = [
            [name, one.verdict, one.own_estimate.text(self.metric_facts), f"{one.nodes:,}", _first_shifts(one)]
            for name, one in self.groups.items()
        ]
        headings = [self.by, "Verdict", f"Estimated {self.metric_facts.noun}", f"{self.noun.capitalize()}s", "Moved"]
        return Grid(headings, rows, (0, 1, 2, 4))

    @property
    def own_estimate(self) -> Estimate:
        """Of the model's own metric, where that is defined."""
        return self.estimates.get(self.metric, self.estimate)

    @property
    def distance(self) -> list[str]:
        """For molecules, how far they are from the known ones."""
        return [similarity_words(facts)] if (facts := self.evidence.changes.similarity) else []

    def to_dict(self) -> dict[str, Any]:
        """What `goodb diagnose --json` prints."""
        plain = ("metric", "basis", "verdict", "id_score", "conclusion", "reasons", "labels_needed", "nodes")
        return {
            "format": FORMAT,
            "estimate": asdict(self.estimate),
            "estimates": {name: asdict(one) for name, one in self.estimates.items()},
            "id_scores": {name: self.id_scores[name] for name in self.estimates if math.isfinite(self.id_scores[name])},
            **{name: getattr(self, name) for name in plain},
            "remarks": [*self.advice, *self.remarks],
            "separation": self.evidence.changes.separation,
            **({"similarity": self.evidence.changes.similarity} if self.evidence.changes.similarity else {}),
            "shifts": list(map(asdict, self.shifts)),
            "least_familiar": self.least_familiar,
            **(self.curves if self.labelled else {}),
            **(
                {"by": self.by, "groups": [{"group": name, **one.to_dict()} for name, one in self.groups.items()]}
                if self.by
                else {}
            ),
        }

    def to_html(self, title: str = "Diagnosis") -> str:
        """One page that needs no other file."""
        from . import page  # loads matplotlib

        return page.as_html(self, title)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each thing that moved."""
        import pandas as pd

        return pd.DataFrame(map(asdict, self.shifts), columns=[one.name for one in fields(Shift)])

    def blocks(self) -> list[Block]:
        return [
            self.conclusion,
            *self.reasons,
            *self.advice,
            *self.distance,
            "What moved:" if self.shifts else "Nothing moved by more than chance explains.",
            *(f"  {shift.text}" for shift in self.shifts),
            f"The least familiar {self.noun}s: {', '.join(node['id'] for node in self.least_familiar[:_NODES_SHOWN])}",
            *([self.group_table] if self.by else ()),
            *self.remarks,
        ]

    def _with(self, estimates: Mapping[str, Estimate]) -> "Diagnosis":
        return replace(self, estimates=estimates, estimate=estimates.get("accuracy") or estimates[self.metric])

    @property
    def _drops(self) -> list[float]:
        """The least, the likely and the greatest drop of the model's own metric."""
        sign = 1 if self.metric_facts.higher_is_better else -1
        return sorted(sign * (self.id_scores[self.metric] - one) for one in astuple(self.estimates[self.metric]))

    def __repr__(self) -> str:
        lines = ([" | ".join(row) for row in one.rows] if isinstance(one, Grid) else [one] for one in self.blocks())
        return "\n".join(line for some in lines for line in some)

    def _repr_html_(self) -> str:
        from . import page

        return as_html(self.blocks(), page.pictures_of(self).values())


def _first_shifts(diagnosis: Diagnosis) -> str:
    return ", ".join(list(dict.fromkeys(one.column or one.kind.replace("_", " ") for one in diagnosis.shifts))[:3])


def _less_similar(signals: Signals, nearest: np.ndarray) -> np.ndarray:
    known = np.sort(signals.validated.samples[signals.validated.splits[0]][:, -1])
    return 1 - known.searchsorted(nearest, "right") / len(known)


def unfamiliarity(signals: Signals, smiles: np.ndarray | None = None) -> np.ndarray:
    """For each target node, the share of validation nodes that are more familiar.

    That is by energy. A node far surer than any of them has damaged features more likely than not, and gets 1 too.
    With their `smiles`, molecules go by the similarity to the nearest one of training instead.
    """
    if smiles is not None and FINGERPRINTS in signals.validated.samples:
        return _less_similar(signals, nearest_known(signals.validated.samples[FINGERPRINTS], smiles))
    known, energy = np.sort(signals.validation.energy), signals.target.energy
    return np.where(energy < known[0] - 2 * np.ptp(known), 1.0, known.searchsorted(energy) / len(known))
