"""Adapt, judge and store one seed of a fit."""

import logging
import time
from dataclasses import asdict, replace
from typing import Any

from ..config import Config
from ..inference.judging import judge
from ..inference.parts import UNSPLIT, Part
from ..inference.problem import Problem
from ..inference.scoring import scores
from ..inference.stage import Outputs
from ..policy.adapting import Decision
from ..policy.weights import best_balance, paired_gain
from ..serving.fitted_seed import FittedSeed
from ..serving.judging import diagnosis_of, judged_parts
from ..serving.seed import Subject
from ..storage.checkpoints import save_state
from ..storage.folders import RunFolder
from ..storage.records import write_result

log = logging.getLogger(__name__)

_PASSES_TO_ADAPT = 300
"""Adapting to one target costs about as much as so many passes over the source and the target."""


def finish_seed(
    base: Config, problem: Problem, folder: RunFolder, seed: int, tried: list[dict[str, Any]], deadline: float | None
) -> None:
    leading = RunFolder(folder.path.parent / max(tried, key=lambda one: one["weight"])["dir"]).read_result()
    rule = leading["selection"]
    record = {**leading, "config": fit_config(base), "seed": seed, "selected": {}, "tried": tried, "ruled_out": []}
    model, subject = (
        FittedSeed(folder, record, None, ()),
        Subject(problem.dataset, problem.parts, True, lambda: problem),
    )
    if problem.task.scorer and problem.task.metric != "accuracy":
        references = [member.reference(subject.source) for member in model.members]
        record["balance"] = best_balance(references, model.weights, problem.task.scorer)
    usual_veto, out_of_time = model.veto, []

    model.veto = lambda _part, decision: replace(decision, adaptation=None)
    start = time.time()
    unadapted = model.infer(subject)
    cost = _PASSES_TO_ADAPT * (time.time() - start) / len(model.members) / max(len(problem.dataset.graphs), 2)

    def in_time(part: Part, decision: Decision) -> Decision:
        if decision.adaptation and deadline is not None and time.time() + cost > deadline:
            out_of_time.append(part)
            return decision.overruled(f"no time was left for {decision.adaptation}")
        return usual_veto(part, decision)

    model.veto, found = in_time, dict(unadapted)
    for split in ("ood_val", "id_val", "id_test", "ood_test", UNSPLIT):  # what OOD validation shows serves the rest
        parts = [part for part in problem.parts_in(split) if part.is_target]
        found.update(model.infer(subject, only=parts) if parts else {})
        if split == rule == "ood_val":
            record["ruled_out"] += _harmful(model, problem, parts, found, unadapted)

    judged = judge(problem, found)
    diagnosis = diagnosis_of([model], subject, [found]) if judged_parts(subject) else None
    is_adapted = bool(model.adapted_by)
    is_cut_short = bool(out_of_time) or any(one["cut_short"] for one in tried)
    notes = [*problem.notes, *judged["notes"]]
    notes += ["The time limit cut the fit short. The same command goes on from here."] * is_cut_short
    chosen = {
        "epoch": leading["selected"][rule]["epoch"],
        **judged,
        "unadapted": {"scores": scores(problem.task, unadapted)["scores"]} if is_adapted else None,
    }
    save_state(folder.outputs, {part.key: found[part].logits for part in problem.parts if part.is_target})
    write_result(
        folder.fit,
        {
            **record,
            "selected": {rule: chosen},
            "saw": "both" if is_adapted else "source",
            "notes": notes,
            "decisions": {key: asdict(decision) for key, decision in model.decisions.items()},
            "targets": {part.key: _name(part, problem) for part in problem.parts if part.is_target},
            "diagnosis": diagnosis.to_dict() if diagnosis else None,
            "cut_short": is_cut_short,
        },
    )


def fit_config(base: Config) -> dict[str, Any]:
    """The model and its training are the policy's, and no part of it."""
    return {key: value for key, value in base.to_dict().items() if key == "dataset" or not isinstance(value, dict)}


def _harmful(model: FittedSeed, problem: Problem, parts: list[Part], after: Outputs, before: Outputs) -> list[str]:
    """The adaptations that made OOD validation clearly worse."""
    harmful = []
    for part in parts:
        right = [(problem.task.predictions(one[part].logits) == part.y).cpu().numpy() for one in (after, before)]
        gain, is_significant = paired_gain(*right)
        if (name := model.decisions[part.key].adaptation) and is_significant and gain < 0:
            harmful.append(name)
    return harmful


def _name(part: Part, problem: Problem) -> str:
    nodes = f"the {part.split} nodes" if part.split else "the nodes in no split"
    return f"{nodes} of {part.name}" if len(problem.parts_in(part.split)) > 1 else nodes
