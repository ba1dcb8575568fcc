"""One seed of a `fit`: candidates with their weights, which adapt to each target as the policy decides."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..api.contracts import Output
from ..api.graph import Graph
from ..api.task import Task
from ..config import Choice
from ..config.yaml_files import Layer, merge
from ..errors import RunFailed, UsageError
from ..evaluation.diagnosis.signals import Evidence, Mixture, log, softmax
from ..evaluation.inference import Outputs, infer
from ..evaluation.subsets import Subset
from ..nn.model import Model
from ..registry import catalogue
from ..storage.checkpoints import load_state
from ..storage.folders import RunFolder
from .adapting import STEPS, Decision, combine, decide, reach_of, weighted_source
from .members import SavedSeed, Subject
from .sizes import shortfall

logger = logging.getLogger(__name__)

Veto = Callable[[Subset, Decision], Decision]


class FittedSeed:
    def __init__(self, folder: RunFolder, record: dict[str, Any], rule: str | None, given: Sequence[Layer]) -> None:
        if rule not in (None, record["selection"]):
            raise UsageError(
                f"--select {rule}: this fit was made with {record['selection']}. Fit again to change that."
            )
        if merge(*given).get("adapt"):
            raise UsageError("A fit decides for itself how to adapt. To use --adapt, give the folder of a candidate.")
        self.folder, self.record, self.rule = folder, record, record["selection"]
        self.chosen = record["selected"].get(self.rule, {})
        used = [one for one in record["tried"] if one["weight"]]
        folders = [RunFolder(folder.path.resolve().parent / one["dir"]) for one in used]
        self.members = [SavedSeed(one, one.read_result(), None, given) for one in folders]
        self.weights: list[float] = [one["weight"] for one in used]
        self._names: list[str] = [one["name"] for one in used]
        self.config, self.task = self.members[0].config, self.members[0].task
        self.decisions = self._stored_decisions()
        """By the key of each target, from the last inference."""
        self.veto: Veto = self._by_ood_validation
        """Has the last word on each decision."""

    @property
    def adapted_by(self) -> list[str]:
        return sorted({one.adaptation for one in self.decisions.values() if one.adaptation})

    def restored(self, graph: Graph) -> Model:
        return self.members[int(np.argmax(self.weights))].restored(graph)

    def infer(self, subject: Subject, features: bool = False, only: Sequence[Subset] = ()) -> Outputs:
        """On all subsets, or `only` some. The features are those of the candidate with the most weight, unadapted."""
        leading = self.members[int(np.argmax(self.weights))].unadapted(subject, features)
        references = [member.reference(subject.source) for member in self.members]
        mixture = Mixture(references, self.weights, self.record.get("balance", 0))
        stored = load_state(self.folder.outputs) if subject.own and self.chosen else {}
        if not only:
            self.decisions = self._stored_decisions() if subject.own else {}
        found = {}
        for subset in only or subject.subsets:
            if subset.key in stored:
                logits = stored[subset.key]
            else:
                behaviours = [member.observer(subject, features).behaviour([subset]) for member in self.members]
                evidence = Evidence(mixture, mixture.side(behaviours), len(behaviours) > 1)
                adapted = self._adapted(evidence, subset, subject)
                logits = torch.cat(list(map(self._logits, evidence.target.blocks() if adapted is None else [adapted])))
            found[subset] = Output(logits.to(subset.graph.device), leading[subset].features)
        return subject.kept(found)

    def compare_scores(self, task: Task, found: Outputs) -> None:
        """Its candidates are built in, and their checksums show damage."""

    def _stored_decisions(self) -> dict[str, Decision]:
        return {key: Decision(**one) for key, one in self.record.get("decisions", {}).items()}

    def _adapted(self, evidence: Evidence, subset: Subset, subject: Subject) -> np.ndarray | None:
        """The probabilities, if the subset is to be adapted to."""
        if not subset.is_target:
            return None
        source, lags = subject.source().batch, {name: evidence.lag_of(at) for at, name in enumerate(self._names)}
        reach = reach_of(subject.data.graphs[subset.index], subset.rows) if subject.own else 0.0
        decision = decide(evidence, reach, lags)
        lack = shortfall(subset.graph, self.config) or shortfall(source.graph, self.config)
        if decision.adaptation and lack:
            decision = decision.overruled(f"the graph is too large for {decision.adaptation}: its {lack}")
            logger.warning("The fit does not adapt: %s.", decision.reason)
        decision = self.decisions[subset.key] = self.veto(subset, decision)
        if (name := decision.adaptation) is None:
            return None
        logger.info("Adapting to %s nodes by %s.", f"{len(subset.nodes):,}", name)
        adapted, steps = (
            [],
            [Choice(catalogue().get("adaptation", one), options) for one, options in STEPS[name].items()],
        )
        source = weighted_source(decision, evidence, source)
        for candidate in decision.candidates:
            model = partial(self.members[self._names.index(candidate)].restored, subset.graph)
            try:
                logits = infer(model, [subset], steps, source, self.record["seed"])[subset].logits
            except RunFailed:
                self.decisions[subset.key] = decision.overruled(f"{name} diverged")
                return None
            adapted.append(softmax(self.task.class_logits(logits).cpu().numpy() + evidence.mixture.offsets))
        return combine(decision, evidence, adapted)

    def _by_ood_validation(self, _subset: Subset, decision: Decision) -> Decision:
        if decision.adaptation not in self.record.get("ruled_out", ()):
            return decision
        return decision.overruled(f"{decision.adaptation} did harm on OOD validation")

    def _logits(self, probabilities: np.ndarray) -> Tensor:
        return self.task.from_class_logits(torch.from_numpy(log(probabilities))).float()
