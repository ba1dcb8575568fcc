"""Train one seed's candidates and weigh them, with the evidence in words."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..api.inference import Calibration
from ..config import IN_MEMORY, layer_from_flags, resolve
from ..devices import running
from ..errors import RunFailed
from ..evaluation.diagnosis.validation import Reference
from ..evaluation.inference import outputs
from ..evaluation.problem import Problem
from ..storage.checkpoints import load_state
from ..storage.results import SCORE_NAMES, MetricFacts
from ..training.building import restore_model
from ..training.executors.worker import OUT_OF_TIME
from .invariance import held_out_environment
from .policy import CANDIDATES, INVARIANT, TRIAL
from .runner import Runner, Trained
from .weighting import paired_gain, stacked_weights

_OOD_VALIDATION_DROP = 0.08
_SIMULATED_DROP = 0.12
_ID_LOSS_ALLOWED = 0.10


def tried_candidates(runner: Runner, seed: int, deadline: float | None) -> list[dict[str, Any]]:
    """Each with its `weight`, its folder, and the evidence `for` and `against` it."""
    runs = runner.train(CANDIDATES, seed, deadline)
    if all(run.failure for run in runs):
        if not runs[0].cut_short:
            raise RunFailed(f"Every candidate failed. {runs[0].candidate.name}: {runs[0].failure}")
        runs[0] = runner.finish_early(runs[0], seed)
    is_supported, evidence = _evidence_for_invariance(runner, [run for run in runs if not run.failure], seed, deadline)
    runs += runner.train([INVARIANT], seed, deadline) if is_supported else []

    finished = [run for run in runs if not run.failure]
    references = [_reference(run) for run in finished]
    weights = stacked_weights(references)
    # ID validation cannot favour a model that forgoes a misleading feature, so the simulated shift decides alone.
    if finished[-1].candidate is INVARIANT and runner.base.general.select == "id_val":
        accuracies = [_right(reference, "id_val").mean() for reference in references]
        weights = np.eye(len(finished))[-1] if accuracies[-1] > max(accuracies) - _ID_LOSS_ALLOWED else weights
    weight_of = {run.candidate.name: float(weight) for run, weight in zip(finished, weights, strict=True)}
    tried = [_entry(run, weight_of.get(run.candidate.name, 0.0), finished, runner) for run in runs]
    if is_supported:
        tried[-1]["for"].insert(0, evidence)
        return tried
    skipped = {"name": INVARIANT.name, "purpose": INVARIANT.purpose, "weight": 0.0, "dir": None, "validation": {}}
    return [
        *tried,
        {**skipped, "for": [], "against": [f"Not trained. {evidence}"], "cut_short": OUT_OF_TIME in evidence},
    ]


def _evidence_for_invariance(
    runner: Runner, runs: list[Trained], seed: int, deadline: float | None
) -> tuple[bool, str]:
    if len(runner.problem.env_names) < 2:
        return False, "It needs two training environments or more."
    references = [_reference(run) for run in runs]
    if len(splits := list(references[0].validation)) > 1:
        before, after = (max(_right(one, split).mean() for one in references) for split in splits)
        if before - after > _OOD_VALIDATION_DROP:
            return True, f"The others lose {100 * (before - after):.0f} points from ID to OOD validation."
    first = runs[0].folder
    risks = first.read_history()[first.read_result()["selected"][runner.base.general.select]["epoch"] - 1]["risks"]
    if (data := held_out_environment(runner.problem.dataset, risks)) is None:
        return False, "There are too few environments or nodes to simulate a shift between them."
    base = resolve(layer_from_flags({"dataset": IN_MEMORY}))
    general = runner.base.general.model_copy(
        update={"select": None, "out": str(runner.base.out.with_name("simulation"))}
    )
    problem = Problem(data, runner.problem.device)
    trials = replace(runner, base=replace(base, general=general), problem=problem, executor=None).train(
        TRIAL, seed, deadline
    )
    if failure := next(filter(None, (run.failure for run in trials)), None):
        return False, f"The simulated shift gave no answer. {failure}"
    with running(general.threads, problem.device):
        (known, plain), (_, invariant) = (_right_at_the_end(run, problem) for run in trials)
    if (drop := known.mean() - plain.mean()) < _SIMULATED_DROP:
        return False, f"Holding out a training environment cost ERM only {100 * max(drop, 0):.1f} points there."
    gain, is_significant = paired_gain(invariant, plain)
    words = f"On a held-out training environment ERM lost {100 * drop:.1f} points, and VREx"
    if is_significant and gain > 0:
        return True, f"{words} won {100 * gain:.1f} back."
    return False, f"{words} was not clearly better."


def _right_at_the_end(run: Trained, problem: Problem) -> list[np.ndarray]:
    """On validation and on the held-out nodes. The last epoch counts, since validation would pick one like ERM's."""
    config, weights = resolve(run.folder.read_result()["config"]), load_state(run.folder.checkpoint("last"))
    model = restore_model(config, weights, problem.batch.graph, problem.task, 0, Calibration(1.0, []))
    found = outputs(model, [*problem.subsets_in("id_val"), *problem.subsets_in("ood_test")])
    return [(output.logits.argmax(dim=1) == subset.y).cpu().numpy() for subset, output in found.items()]


def _entry(run: Trained, weight: float, finished: list[Trained], runner: Runner) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "name": run.candidate.name,
        "purpose": run.candidate.purpose,
        "weight": weight,
        "dir": None,
    }
    entry.update({"validation": {}, "for": [], "against": [], "cut_short": run.cut_short})
    if run.failure:
        return {**entry, "against": [run.failure], "failed": True}
    entry["dir"] = run.folder.path.relative_to(runner.base.out.parent).as_posix()
    facts = MetricFacts.of(run.folder.read_result())
    for split in _reference(run).validation:
        own, *scores = (_chosen(one)["scores"][split] for one in (run, *finished))
        best = (max if facts.higher_is_better else min)(scores)
        entry["validation"][split] = own
        if own == best:
            entry["for"].append(f"It has the best {SCORE_NAMES[split]} score, {facts.text(own)}.")
        else:
            entry["against"].append(
                f"Its {SCORE_NAMES[split]} score is {facts.text(own)}, and the best is {facts.text(best)}."
            )
    if weight:
        entry["for"].append(f"The combination gives it a weight of {weight:.0%}.")
    else:
        entry["against"].append("It adds nothing to the others.")
    entry["against"] += ["The time limit cut its training short."] * run.cut_short
    return entry


def _chosen(run: Trained) -> dict[str, Any]:
    record = run.folder.read_result()
    return record["selected"][record["selection"]]


def _reference(run: Trained) -> Reference:
    return Reference.load(run.folder.reference(run.folder.read_result()["selection"]))


def _right(reference: Reference, split: str) -> np.ndarray:
    validation = reference.validation[split]
    return validation.behaviour.logits.argmax(axis=1) == validation.y
