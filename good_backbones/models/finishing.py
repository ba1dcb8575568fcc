"""Adapt, judge and store one seed of a fit."""

import logging
import time
from dataclasses import asdict, replace
from typing import Any

from ..config import Config
from ..evaluation.final_scores import judge
from ..evaluation.inference import Outputs
from ..evaluation.problem import Problem
from ..evaluation.scoring import scores
from ..evaluation.subsets import UNSPLIT, Subset
from ..storage.checkpoints import save_state
from ..storage.folders import RunFolder
from ..storage.records import write_result
from .adapting import Decision
from .diagnosing import diagnosis_of, held_out_subsets
from .members import Subject
from .saved import FittedSeed
from .weighting import best_balance, paired_gain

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
        Subject(problem.dataset, problem.subsets, True, lambda: problem),
    )
    if problem.task.scorer and problem.task.metric != "accuracy":
        references = [member.reference(subject.source) for member in model.members]
        record["balance"] = best_balance(references, model.weights, problem.task.scorer)
    usual_veto, out_of_time = model.veto, []

    model.veto = lambda _subset, decision: replace(decision, adaptation=None)
    start = time.time()
    unadapted = model.infer(subject)
    cost = _PASSES_TO_ADAPT * (time.time() - start) / len(model.members) / max(len(problem.dataset.graphs), 2)

    def in_time(subset: Subset, decision: Decision) -> Decision:
        if decision.adaptation and deadline is not None and time.time() + cost > deadline:
            out_of_time.append(subset)
            return decision.overruled(f"no time was left for {decision.adaptation}")
        return usual_veto(subset, decision)

    model.veto, found = in_time, dict(unadapted)
    for split in ("ood_val", "id_val", "id_test", "ood_test", UNSPLIT):  # what OOD validation shows serves the rest
        subsets = [subset for subset in problem.subsets_in(split) if subset.is_target]
        found.update(model.infer(subject, only=subsets) if subsets else {})
        if split == rule == "ood_val":
            record["ruled_out"] += _harmful(model, problem, subsets, found, unadapted)

    judged = judge(problem, found)
    diagnosis = diagnosis_of([model], subject, [found]) if held_out_subsets(subject) else None
    is_adapted = bool(model.adapted_by)
    is_cut_short = bool(out_of_time) or any(one["cut_short"] for one in tried)
    notes = [*problem.notes, *judged["notes"]]
    notes += ["The time limit cut the fit short. The same command goes on from here."] * is_cut_short
    chosen = {
        "epoch": leading["selected"][rule]["epoch"],
        **judged,
        "unadapted": {"scores": scores(problem.task, unadapted)["scores"]} if is_adapted else None,
    }
    save_state(folder.outputs, {subset.key: found[subset].logits for subset in problem.subsets if subset.is_target})
    write_result(
        folder.fit,
        {
            **record,
            "selected": {rule: chosen},
            "saw": "both" if is_adapted else "source",
            "notes": notes,
            "decisions": {key: asdict(decision) for key, decision in model.decisions.items()},
            "targets": {subset.key: _name(subset, problem) for subset in problem.subsets if subset.is_target},
            "diagnosis": diagnosis.to_dict() if diagnosis else None,
            "cut_short": is_cut_short,
        },
    )


def fit_config(base: Config) -> dict[str, Any]:
    """The model and its training are the policy's, and no part of it."""
    return {key: value for key, value in base.to_dict().items() if key == "dataset" or not isinstance(value, dict)}


def _harmful(model: FittedSeed, problem: Problem, subsets: list[Subset], after: Outputs, before: Outputs) -> list[str]:
    """The adaptations that made OOD validation clearly worse."""
    harmful = []
    for subset in subsets:
        right = [(problem.task.predictions(one[subset].logits) == subset.y).cpu().numpy() for one in (after, before)]
        gain, is_significant = paired_gain(*right)
        if (name := model.decisions[subset.key].adaptation) and is_significant and gain < 0:
            harmful.append(name)
    return harmful


def _name(subset: Subset, problem: Problem) -> str:
    nodes = f"the {subset.split} nodes" if subset.split else "the nodes in no split"
    return f"{nodes} of {subset.name}" if len(problem.subsets_in(subset.split)) > 1 else nodes
