"""`fit --labels`: a copy of a finished seed, with a correction that is learnt from labels of the target."""

import hashlib
import shutil
from copy import copy
from dataclasses import replace

import numpy as np

from ..api.dataset import without_labels
from ..data.given_labels import GivenLabels
from ..evaluation.final_scores import final_scores
from ..evaluation.problem import Problem
from ..evaluation.scoring import scores
from ..evaluation.subsets import to_tensor
from ..storage.folders import DATA_COPY, WITH_LABELS, RunFolder
from ..storage.records import write_result
from ..storage.results import LATEST_FORMAT, MetricFacts
from .diagnosing import diagnosis_of, held_out_subsets
from .labelled import Labelled
from .learnt import Learnt
from .members import InferenceData
from .saved import SavedModel


def with_labels(problem: Problem, plain: RunFolder, labels: GivenLabels, plugin: list[str]) -> RunFolder:
    """Its folder lies beside that of the fit without labels, and needs no other."""
    home, digest = plain.path.parent, hashlib.sha256(b"".join(map(np.ndarray.tobytes, labels[:-1]))).hexdigest()[:8]
    folder = RunFolder(home.with_name(f"{home.name}{WITH_LABELS}{digest}") / plain.path.name)
    model, data, task = SavedModel.open(plain, None, [{"plugin": plugin}]), InferenceData.of(problem), problem.task
    before, adapted_by = model.infer(data)
    Labelled(task, data, before, labels).refuse_one_sided()
    learnt = Learnt.of(task, data, before, labels, model.members)
    found = learnt.applied(data, before, model.members)
    labelled = Labelled(task, data, found, labels, learnt)
    diagnosis = diagnosis_of(model.members, data, found, bool(adapted_by), model.policy)

    rest = _without(problem, labels.rows)
    after, before = (
        {new: one[old] for old, new in zip(problem.subsets, rest.subsets, strict=True)} for one in (found, before)
    )
    scored, chosen = final_scores(rest, after), model.record["selected"][model.selection]
    notes = [note for note in model.record["notes"] if note not in chosen.get("notes", ())]
    without, split = scores(task, before)["scores"], held_out_subsets(data)[0].split
    left = f"The {len(labels.rows):,} labelled {problem.dataset.noun}s have left the test set."
    if (score := without.get(split)) is not None:
        left += f" On the others, the fit without their labels has {MetricFacts.of(model.record).text(score)}."
    record = {
        **model.record,
        "format": LATEST_FORMAT,  # the first release would predict without the correction
        "selected": {model.selection: {"epoch": chosen["epoch"], **scored, "unadapted": None}},
        "saw": "labels",
        "notes": [*notes, *scored["notes"], left, *labelled.words()],
        "diagnosis": labelled.measured(diagnosis, problem.plugins).to_dict(),
        "labels": {"used": len(labels.rows), "empty": labels.empty, "scores_without": without},
    }
    folder.fit.unlink(missing_ok=True)
    for place in (one["dir"] for one in model.record["tried"] if one["dir"] and (home / one["dir"]).is_dir()):
        shutil.copytree(home / place, folder.path.parent / place, dirs_exist_ok=True)
    learnt.save(folder.correction)
    shutil.copyfile(plain.outputs, folder.outputs)
    shutil.copyfile(home / DATA_COPY, folder.path.parent / DATA_COPY)
    write_result(folder.fit, record)
    return folder


def _without(problem: Problem, rows: np.ndarray) -> Problem:
    """In which these of the test nodes have no label, and so are not scored."""
    rest, start, hidden = copy(problem), 0, {}
    for subset in held_out_subsets(InferenceData.of(problem)):
        y = without_labels(subset.y.cpu().numpy(), np.isin(start + np.arange(len(subset.rows)), rows))
        hidden[subset], start = replace(subset, y=to_tensor(y, problem.device)), start + len(subset.rows)
    rest.subsets = [hidden.get(subset, subset) for subset in problem.subsets]
    return rest
