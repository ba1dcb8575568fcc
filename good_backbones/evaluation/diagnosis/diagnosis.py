"""All that can be said about a model on a target without its labels."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...api.dataset import Dataset
from ...data.columns import Columns
from ...data.rows import Rows
from ...display import Block, Displayed, as_html
from ...storage.results import FORMAT
from ..subsets import Subset
from .estimate import NOTABLE_DROP, Coefficients, Estimate, Verdict, outlook
from .profile import Profile
from .shifts import Shift, data_shifts, prediction_shifts
from .signals import Answers, Signals
from .validation import nodes_of

if TYPE_CHECKING:
    import pandas as pd

NODES_LISTED = 20
_NODES_SHOWN = 5


@dataclass(frozen=True, repr=False)
class Diagnosis(Displayed):
    estimate: Estimate
    """Of the accuracy on the target, with a 90% interval."""
    verdict: Verdict
    id_score: float
    """The accuracy on validation."""
    shifts: list[Shift]
    reasons: list[str]
    """Why there is no reliable estimate, if there is none."""
    nodes: int
    least_familiar: list[dict[str, Any]]
    classes: Sequence[str]
    evidence: Signals
    profile: Profile
    """The target's."""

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
    ) -> "Diagnosis":
        """`final` are the model's answers, after any adaptation, on the nodes of `parts`."""
        nodes, validation, target = nodes_of(data, parts), evidence.validation, evidence.target
        profile = Profile.of(nodes, data.encoding)
        shifts = [
            *data_shifts(evidence.validated.profile, profile, Columns.of(data), Rows(nodes)),
            *prediction_shifts(validation, target, classes),
        ]
        expected = outlook(evidence, final.classes if is_adapted else target.classes, shifts, coefficients)
        owners = np.repeat([subset.index for subset in parts], [len(subset.rows) for subset in parts])
        rows, ranks = np.concatenate([subset.rows for subset in parts]), unfamiliarity(evidence)

        def listed(at: int) -> dict[str, Any]:
            graph = data.graphs[owners[at]]
            return {
                **({"graph": graph.name} if len(parts) > 1 else {}),
                "id": str(rows[at] if graph.node_ids is None else graph.node_ids[rows[at]]),
                "unfamiliarity": float(ranks[at]),
                "prediction": classes[final.classes[at]],
                "confidence": float(final.confidence[at]),
            }

        least = np.lexsort((-np.abs(target.energy - np.median(validation.energy)), -ranks))[:NODES_LISTED]
        facts = {"shifts": shifts, "nodes": len(rows), "least_familiar": list(map(listed, least)), "classes": classes}
        return cls(**expected._asdict(), **facts, evidence=evidence, profile=profile)  # type: ignore[arg-type]

    def as_mean_of(self, by_graph: Sequence[tuple[str, "Diagnosis"]]) -> "Diagnosis":
        """The score of several graphs is their mean, whatever their sizes, and it holds only if each one's does."""
        estimate = Estimate(*np.mean([astuple(one.estimate) for _, one in by_graph], axis=0).tolist())
        reasons = [
            " ".join([f"{name}:", one.conclusion, *one.reasons]) for name, one in by_graph if one.verdict != "holds"
        ]
        if self.id_score - estimate.score > NOTABLE_DROP and any(one.verdict == "degraded" for _, one in by_graph):
            return replace(self, estimate=estimate, verdict="degraded", reasons=[])
        return replace(self, estimate=estimate, verdict="unknown" if reasons else "holds", reasons=reasons)

    @cached_property
    def conclusion(self) -> str:
        figures = f"{self.estimate}, against {self.id_score:.1%} on validation"
        if self.verdict == "unknown":
            return f"The accuracy on these {self.nodes:,} nodes is unknown: a rough estimate is {figures}."
        state = "holds" if self.verdict == "holds" else "is degraded"
        return f"The accuracy on these {self.nodes:,} nodes {state}: it is about {figures}."

    def to_dict(self) -> dict[str, Any]:
        """What `goodb diagnose --json` prints."""
        plain = ("verdict", "id_score", "conclusion", "reasons", "nodes", "least_familiar")
        listed = {"estimate": asdict(self.estimate), "shifts": list(map(asdict, self.shifts))}
        return {"format": FORMAT, **listed, **{name: getattr(self, name) for name in plain}}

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
            "What moved:" if self.shifts else "Nothing moved by more than chance explains.",
            *(f"  {shift.text}" for shift in self.shifts),
            f"The least familiar nodes: {', '.join(node['id'] for node in self.least_familiar[:_NODES_SHOWN])}",
            "A change in what the labels mean cannot be seen without labels.",
        ]

    def __repr__(self) -> str:
        return "\n".join(map(str, self.blocks()))

    def _repr_html_(self) -> str:
        from . import page

        return as_html(self.blocks(), page.pictures_of(self).values())


def unfamiliarity(signals: Signals) -> np.ndarray:
    """For each target node, the share of validation nodes that are more familiar.

    That is by energy. A node far surer than any of them has damaged features more likely than not, and gets 1 too.
    """
    known, energy = np.sort(signals.validation.energy), signals.target.energy
    return np.where(energy < known[0] - 2 * np.ptp(known), 1.0, known.searchsorted(energy) / len(known))
