"""One finished seed, ready for inference."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from torch import Tensor

from ..api.contracts import Output
from ..api.dataset import Dataset
from ..api.graph import Graph
from ..api.inference import Calibration
from ..api.task import Task
from ..config import IN_MEMORY, merge, resolve
from ..config.yaml_files import Layer
from ..errors import UsageError
from ..evaluation.diagnosis.statistics import Observer
from ..evaluation.diagnosis.validation import Reference
from ..evaluation.final_scores import calibration_of
from ..evaluation.inference import Outputs, infer, needs_source, outputs
from ..evaluation.problem import Problem
from ..evaluation.scoring import scores
from ..evaluation.scratch import logits_on_disk
from ..evaluation.subsets import Subset
from ..memory import is_large
from ..nn.model import Model, numbering_error
from ..registry.component import BUILT_IN
from ..storage.checkpoints import load_state
from ..storage.folders import RunFolder
from ..training.building import restore_model
from ..training.probe import depends_on_numbering

log = logging.getLogger(__name__)

SCORE_TOLERANCE = 0.01
"""Another device rounds otherwise, which can turn a few close calls."""

Source = Callable[[], Problem]
"""Loads the training data, for what needs it."""


@dataclass(frozen=True, eq=False)
class Subject:
    """What a model is applied to."""

    data: Dataset
    subsets: Sequence[Subset]
    own: bool
    """It is the training data."""
    source: Source
    networks: int = 1
    """How many give their logits for it."""

    def kept(self, found: Outputs) -> Outputs:
        """One network's outputs, on disk if those of all would crowd the memory."""
        size = self.networks * sum(output.logits.nbytes for output in found.values())
        return logits_on_disk(found) if self.networks > 1 and is_large(size) else found


class SavedSeed:
    def __init__(self, folder: RunFolder, record: dict[str, Any], rule: str | None, given: Sequence[Layer]) -> None:
        """`given` are the user's layers of configuration."""
        self.folder, self.record, self.rule = folder, record, rule or record["selection"]
        if self.rule not in record["selected"]:
            raise UsageError(
                f"--select {rule}: the run has no such checkpoint. It has {' and '.join(record['selected'])}."
            )
        self.chosen = record["selected"][self.rule]
        stored: Layer = {**record["config"], "device": "auto", "gpu_idx": 0, "threads": None}
        if merge(*given).get("plugin"):
            stored["plugin"] = []
        # The network needs nothing from the data set, whose files may be gone.
        name = stored["dataset"]["dataset_name"]
        stored["dataset"] = {**stored["dataset"], "dataset_name": IN_MEMORY if Path(name).is_absolute() else name}
        stored["dataset"].pop("target", None)
        self.config = resolve(stored, *({**layer, "dataset": {}} for layer in given))
        self.is_as_stored = self.config.to_dict().get("adapt") == record["config"].get("adapt")
        facts = record["dataset"]
        self.task = Task(len(facts["class_names"]), record["metric"], facts["one_logit"])
        self._last: tuple[Subject, bool, Outputs, Observer] | None = None

    @property
    def members(self) -> list["SavedSeed"]:
        return [self]

    @property
    def weights(self) -> list[float]:
        return [1.0]

    @property
    def adapted_by(self) -> list[str]:
        return [choice.name for choice in self.config.adaptations]

    def restored(self, graph: Graph, calibration: Calibration | None = None) -> Model:
        """Unadapted. `graph` is used once, to find a plain module's layers."""
        known = calibration or Calibration(**self.chosen.get("calibration", {"temperature": 1.0, "class_shares": []}))
        try:
            return restore_model(self.config, self._checkpoint, graph, self.task, self.record["seed"], known)
        except UsageError as error:
            raise UsageError(f"{self.folder.path}: {error}") from error

    def calibration(self, source: Source) -> Calibration:
        if "calibration" in self.chosen:
            return Calibration(**self.chosen["calibration"])
        problem = source()  # the first release stored none
        return calibration_of(
            problem, outputs(self.restored(problem.batch.graph), problem.subsets_in(problem.validation_splits[0]))
        )

    def reference(self, source: Source) -> Reference:
        if (path := self.folder.reference(self.rule)).exists():
            return Reference.load(path)
        problem = source()  # the first release stored none
        model = self.restored(problem.batch.graph)
        return Reference.of(problem, model, outputs(model, problem.subsets), self.rule)

    def unadapted(self, subject: Subject, features: bool = False) -> Outputs:
        return self._applied(subject, features)[0]

    def observer(self, subject: Subject, features: bool = False) -> Observer:
        return self._applied(subject, features)[1]

    def infer(self, subject: Subject, features: bool = False) -> Outputs:
        subsets, source, own = subject.subsets, subject.source, subject.own
        config, graph, found = self.config, subsets[0].graph, {}
        is_plugin = config.backbone.component.package != BUILT_IN
        if not own and is_plugin and depends_on_numbering(self.restored(graph), graph):
            raise numbering_error()
        if not config.adaptations:
            return self.unadapted(subject, features)
        if own and self.is_as_stored and not features:
            stored = load_state(self.folder.outputs)
            found = {
                subset: _as_output(stored[subset.key].to(graph.device)) for subset in subsets if subset.key in stored
            }
        rest = [subset for subset in subsets if subset not in found]
        adaptations = config.adaptations if any(subset.is_target for subset in rest) else ()
        batch = source().source(config.train.class_weight) if needs_source(adaptations) else None
        model = partial(self.restored, graph, self.calibration(source))
        return subject.kept({**found, **infer(model, rest, adaptations, batch, self.record["seed"], features)})

    def compare_scores(self, task: Task, found: Outputs) -> None:
        """Weights still load after a plugin's `forward` was edited, or damaged without a checksum. Scores show it."""
        for split, score in scores(task, found)["scores"].items():
            reported = self.chosen["scores"][split]
            if self.is_as_stored and split != "gap" and score is not None and abs(score - reported) > SCORE_TOLERANCE:
                fault = f"{self.folder.path} now scores {score:.4f} on {split}, and the run reported {reported:.4f}."
                if "calibration" not in self.chosen and self.config.backbone.component.package == BUILT_IN:
                    path = self.folder.checkpoint(self.rule)
                    raise UsageError(f"{fault} {path} is damaged. Restore it from a copy, or train again.")
                log.warning("%s Has the backbone's code changed?", fault)
                return

    def _applied(self, subject: Subject, features: bool) -> tuple[Outputs, Observer]:
        """The last answer is kept, since a diagnosis asks for it again."""
        if self._last is None or self._last[:2] != (subject, features):
            self._last = None  # makes room for the next
            found = subject.kept(outputs(self.restored(subject.subsets[0].graph), subject.subsets, features))
            self._last = subject, features, found, Observer(subject.data, self.task, found)
        return self._last[2:]

    @cached_property
    def _checkpoint(self) -> dict[str, Tensor]:
        return load_state(self.folder.checkpoint(self.rule))


def _as_output(logits: Tensor) -> Output:
    return Output(logits, logits[:, :0])
