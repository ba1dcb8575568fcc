"""`fit --final`: a copy of a finished seed, whose models are trained again on every label."""

import shutil
from dataclasses import replace
from typing import Any

import numpy as np

from ..api.dataset import Dataset, is_labelled
from ..config import IN_MEMORY, Config, resolve
from ..data.given_labels import GivenLabels
from ..data.linking import KNOWN_NODES
from ..evaluation.problem import Problem
from ..storage.checkpoints import load_state, save_state
from ..storage.folders import DATA_COPY, FINAL, RunFolder
from ..storage.records import write_result
from ..storage.results import LATEST_FORMAT
from ..training.building import build_learner
from ..training.trainer import Trainer
from .diagnosing import held_out_subsets
from .learnt import keys_of, population_of
from .members import InferenceData, Member
from .runner import Progress
from .weighted import WeightedMembers


def finalised(
    base: Config, problem: Problem, scored: RunFolder, labels: GivenLabels | None, progress: Progress
) -> RunFolder:
    """The members keep their weights in the ensemble, and the calibration that validation gave them."""
    home, record = scored.path.parent, scored.read_result()
    folder = RunFolder(home.with_name(home.name + FINAL) / scored.path.name)
    if folder.fit.exists() and folder.read_result()["tried"] == record["tried"]:
        return folder
    folder.fit.unlink(missing_ok=True)
    everything = Problem(with_all_in_training(problem, labels), problem.device, base.general.plugin)
    everything.task, everything.notes = problem.task, []  # it holds the labels' scale, which validation was on
    everything.batch = replace(everything.batch, task=problem.task)
    for place in (one["dir"] for one in record["tried"] if one["dir"] and (home / one["dir"]).is_dir()):
        shutil.copytree(home / place, folder.path.parent / place, dirs_exist_ok=True)
    members = WeightedMembers.of_fit(folder, record["tried"], [{"plugin": base.general.plugin}]).each
    for done, member in enumerate(members):
        progress(f"seed {record['seed']}, on every label", done, len(members))
        save_state(member.folder.checkpoint(member.selection), _retrained(member, base, everything))
    count, before = len(everything.batch.y), len(problem.batch.y)
    note = (
        f"The final model has learnt from all {count:,} labelled {problem.dataset.noun}s. The scores and the estimate "
        f"are those from before, of the model that had learnt from {before:,}."
    )
    save_state(folder.outputs, {})
    shutil.copyfile(home / DATA_COPY, folder.path.parent / DATA_COPY)
    final: dict[str, Any] = {"rows": count}
    if labels is not None:
        final["audited"] = list(keys_of(population_of(InferenceData.of(problem)).rows.take(labels.rows).parts))
    kept = {key: value for key, value in record.items() if key != "labels"}  # it has learnt from those directly
    write_result(folder.fit, {**kept, "format": LATEST_FORMAT, "final": final, "notes": [*record["notes"], note]})
    return folder


def with_all_in_training(problem: Problem, labels: GivenLabels | None) -> Dataset:
    """Each split that joins training is an environment."""
    ys = [graph.y.copy() for graph in problem.dataset.graphs]
    if labels is not None:
        places = [(one.index, row) for one in held_out_subsets(InferenceData.of(problem)) for row in one.rows]
        for at, label in zip(labels.rows, labels.y, strict=True):
            ys[places[at][0]][places[at][1]] = label
    graphs = []
    for graph, y in zip(problem.dataset.graphs, ys, strict=True):
        if (labelled := is_labelled(y)).any():
            env = np.zeros(graph.num_nodes, np.int64) if graph.env_id is None else graph.env_id.clip(0)
            for mask in (mask for split, mask in graph.masks.items() if split != "train"):
                env = np.where(mask, env.max() + 1, env)
            graphs.append(replace(graph, y=y, masks={"train": labelled}, env_id=env, arrival=None, is_target=False))
    info = {key: value for key, value in problem.dataset.info.items() if key != KNOWN_NODES}
    return replace(problem.dataset, graphs=tuple(graphs), info=info)


def _retrained(member: Member, base: Config, problem: Problem) -> Any:
    """For as many epochs, or with as many trees, as validation chose."""
    stored = {**member.record["config"], "dataset": {"dataset_name": IN_MEMORY, "level": base.data.level}}
    config, seed = replace(resolve({**stored, "plugin": []}), general=base.general), member.record["seed"]
    if not config.backbone.component.is_learner:
        return Trainer(config, problem, seed).without_validation(member.chosen["epoch"])
    learner = build_learner(config, problem.task, problem.batch.graph)
    learner.restore(load_state(member.folder.checkpoint(member.selection)))
    return learner.learn_again(problem.batch, seed)
