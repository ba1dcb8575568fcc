"""`goodb export`: a copy of a model that holds no row of its training data."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..config import IN_MEMORY
from ..config.layers import plugin_files
from ..data.given_labels import GivenLabels
from ..errors import UsageError, first_few
from ..evaluation.inference import needs_source
from ..evaluation.problem import Problem
from ..files import explaining_write_errors, write_json
from ..storage.folders import RunFolder
from ..storage.records import write_result
from ..storage.results import LATEST_FORMAT, noun_of
from .members import Member
from .saved import SavedModel
from .weighted import is_kept

_COLUMNS_SHOWN = 8
_OF_THE_ROWS = ("target", "val_domains", "test_domains")
_OF_AN_EPOCH = ("epoch", "scores", "metrics", "by_class", "intervals", "calibration")


def export_seeds(seeds: Sequence[SavedModel], source: Callable[[], Problem], to: Path) -> dict[str, Any]:
    """Whole or not at all. It returns what the folder `keeps`, and what it `cannot` do."""
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise UsageError(f"{to} exists and is not overwritten. Choose another --to.")
    partial = to.with_name(f".{to.name}.partial")
    try:
        with explaining_write_errors(to):
            for seed in seeds:
                _export_seed(seed, source, RunFolder(partial / f"seed{seed.record['seed']}"))
            partial.replace(to)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return {"to": str(to.resolve()), "keeps": _kept(seeds[0]), "cannot": _lost(seeds[0])}


def _export_seed(seed: SavedModel, source: Callable[[], Problem], folder: RunFolder) -> None:
    if not seed.policy:
        return _export_member(seed.members.leading, source, folder)
    tried = [{**one, "for": [], "against": []} for one in seed.record["tried"] if is_kept(one)]
    for one, member in zip(tried, seed.members.each, strict=True):
        _export_member(member, source, RunFolder(folder.path.parent / one["dir"]))
    record: dict[str, Any] = {
        **_without_rows(seed.record, seed.selection),
        "tried": tried,
        "diagnosis": None,
        "decisions": {},
    }
    record |= {"final": {"rows": record["final"]["rows"]}} if "final" in record else {}
    write_result(folder.fit, {**record, "targets": {}})
    if seed.learnt:
        nobody = GivenLabels(np.zeros(0, int), np.zeros(0, int), np.zeros(0), 0)
        replace(seed.learnt, folds={}, labels=nobody, digest="").save(folder.correction)
    return None


def _export_member(member: Member, source: Callable[[], Problem], folder: RunFolder) -> None:
    record = _without_rows(member.record, member.selection)
    if calibration := member.missing_calibration(source):
        record["selected"][member.selection]["calibration"] = calibration._asdict()
    replace(member.validation(source), samples={}).save(folder.reference(member.selection))
    shutil.copyfile(member.folder.checkpoint(member.selection), folder.checkpoint(member.selection))
    write_json(folder.versions, {})
    if member.folder.versions.exists():
        shutil.copyfile(member.folder.versions, folder.versions)
    write_result(folder.result, record)


def _without_rows(record: Mapping[str, Any], selection: str) -> dict[str, Any]:
    """Notes quote ids and values, groups are named by values, and paths tell where the data is."""
    data, facts = dict(record["config"]["dataset"]), dict(record["dataset"])
    if Path(data["dataset_name"]).is_absolute():
        data["dataset_name"], facts["name"] = IN_MEMORY, Path(facts["name"]).name
    data = {key: value for key, value in data.items() if key not in _OF_THE_ROWS} | {"dataset_root": None}
    chosen = {key: value for key, value in record["selected"][selection].items() if key in _OF_AN_EPOCH}
    config = {key: value for key, value in record["config"].items() if key != "out"} | {"dataset": data}
    own = {"format": LATEST_FORMAT, "exported": True, "selection": selection, "selected": {selection: chosen}}
    return {**record, **own, "config": config, "dataset": facts, "notes": [], "summary": {}}


def _kept(seed: SavedModel) -> list[str]:
    encoding = seed.record["encoding"]
    graphs = encoding.get("graphs", {})
    columns = [*encoding.get("features", ()), *encoding.get("edge_features", ())]
    columns += [*graphs.get("nodes", ()), *graphs.get("edges", ())]
    kept = [
        "The trained weights, from which a determined reader may still infer something about the training data.",
        "The names of the columns and the classes, the scores, and each feature's mean, spread, least and greatest.",
        "The predictions and labels of the validation set, without ids or features, for calibration and estimates.",
    ]
    for key, what in (("categories", "The category names"), ("words", "The commonest words")):
        if names := [repr(one["column"]) for one in columns if key in one]:
            kept.append(f"{what} of {first_few(names, _COLUMNS_SHOWN)}.")
    return kept


def _lost(seed: SavedModel) -> list[str]:
    config = seed.members.leading.config
    lost = [
        "Predict the training data, or link new nodes to it. Give a whole graph as --dataset.",
        "Check that a target overlaps with the known data, so its verdicts rest on fewer signals.",
    ]
    if seed.policy and "whole_graphs" not in seed.record["dataset"]:
        lost.append("Adapt to a large target. Where the original might, it says so, and predicts unadapted.")
    if seed.learnt or "final" in seed.record:
        lost.append("Know the rows whose labels it has learnt from, and keep its scores on them honest.")
    if noun_of(seed.record["dataset"]) == "molecule":
        lost.append("Compare with the training molecules. --unfamiliarity then goes by the predictions alone.")
    if needs_source(config.adaptations):
        lost.append("Apply its adaptation, which trains on the training data. --adapt none predicts without.")
    return [*lost, *(f"Run without the code in {file}." for file in plugin_files(seed.record["config"]))]
