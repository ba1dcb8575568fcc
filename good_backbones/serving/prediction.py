"""Apply a finished run to its own graph or to another."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..api.dataset import SPLITS, Dataset
from ..api.task import Task
from ..config import IN_MEMORY, Config, layer_from_flags, merge, resolve
from ..data.checks import check_graph, fingerprint
from ..data.loading import load_dataset
from ..errors import RunFailed, UsageError, suggestion
from ..nn.model import Model
from .building import build_backbone
from .checkpoints import load_state
from .devices import borrowing_random_state, choose_device, explaining_out_of_memory, seed_all, using_threads
from .folders import RunFolder
from .problem import to_graph

log = logging.getLogger(__name__)

FLAGS = ("device", "threads", "plugin", "dataset_root", "offline", "id_column", "label_column", "fill_missing", "set")
SCORE_TOLERANCE = 0.01
"""Another device rounds otherwise, which can turn a few close calls."""

_EDGE_OPTIONS = ("directed", "repeated_edges")
_FILE_OPTIONS = (
    *("id_column", "label_column", "fill_missing", "unlabelled", "similar_values"),
    *("decimal", "date_order", "text_encoding", "repeated_edges"),
)
"""What may differ between the training tables and others. The rest decides the features, which the run has fixed."""


@dataclass(frozen=True)
class _Seed:
    folder: RunFolder
    record: dict[str, Any]


def predict(run_dir: str | os.PathLike, dataset: Any = None, select: str | None = None, **flags: Any) -> pd.DataFrame:
    """A row for each node, as `goodb predict` writes them. Further keywords are that command's flags.

    `run_dir` is one seed's folder, or the folder above it, whose seeds' probabilities are then averaged. `dataset` is
    a name, a path or a PyG `Data`, and by default the training data. `attrs` of the result says what was applied.
    """
    seeds = _finished_seeds(Path(run_dir).expanduser())
    record = seeds[0].record
    rule = select or record["selection"]
    if rule not in record["selected"]:
        raise UsageError(f"--select {rule}: the run has no such checkpoint. It has {' and '.join(record['selected'])}.")
    given = _layer(flags)
    stored = merge(record["config"], {"device": "auto", "gpu_idx": 0, "threads": None})
    if given.get("plugin"):
        stored["plugin"] = []
    data = _training_data(stored, given, record) if dataset is None else _other_data(dataset, stored, given, record)
    is_training_data = fingerprint(data) == record["dataset"]["fingerprint"]

    # The network needs nothing from the data set, whose files may be gone.
    config = resolve(_with_dataset(stored, IN_MEMORY if _is_own(stored) else None), {**given, "dataset": {}})
    device, classes = choose_device(config.general), record["dataset"]["class_names"]
    task = Task(len(classes), record["metric"], record["dataset"]["one_logit"])
    totals: list[Any] = [0] * len(data.graphs)
    with using_threads(config.general.threads), borrowing_random_state(device), explaining_out_of_memory():
        for seed in seeds:
            logits = _logits(config, seed, rule, data, task, device)
            if is_training_data:
                _compare_scores(seed, rule, data, task, logits)
            totals = [total + task.probabilities(one.double()) for total, one in zip(totals, logits, strict=True)]
    frames = [_frame(data, index, (total / len(seeds)).numpy(), classes) for index, total in enumerate(totals)]
    table = pd.concat(frames, ignore_index=True)
    table.attrs = {
        "selection": rule,
        "seeds": [seed.record["seed"] for seed in seeds],
        "epochs": [seed.record["selected"][rule]["epoch"] for seed in seeds],
        "classes": classes,
        "synthetic": bool(data.info.get("synthetic")),
    }
    return table


def _finished_seeds(path: Path) -> list[_Seed]:
    if not path.is_dir():
        raise UsageError(f"{path} is not a folder. Give the one that `goodb run` named after 'Saved in'.")
    folders = [RunFolder(path)]
    if not (folders[0].config.exists() or folders[0].result.exists()):
        folders = [RunFolder(found.parent) for found in sorted(path.rglob("versions.json"))]
    seeds = [_Seed(folder, folder.read_result()) for folder in folders if folder.result.exists()]
    if not seeds:
        remedy = "Repeat its `goodb run` command to finish it." if folders else "Give a folder that `goodb run` wrote."
        raise UsageError(f"{path} holds no finished run. {remedy}")
    runs: dict[str, Path] = {}
    for seed in seeds:
        sections = {key: value for key, value in seed.record["config"].items() if isinstance(value, dict)}
        identity = (sections | {"dataset": None}, seed.record["dataset"]["fingerprint"], seed.record["selection"])
        runs.setdefault(repr((identity, seed.folder.path.parent)), seed.folder.path)
    if len(runs) > 1:
        places = list(dict.fromkeys(one.parent for one in runs.values()))
        shown = "".join(f"\n  {place}" for place in (places if len(places) > 1 else list(runs.values()))[:8])
        raise UsageError(f"{path} holds {len(runs)} different runs. Give the folder of one, such as:{shown}")
    for folder in folders:
        if not folder.result.exists():
            log.warning("%s is not finished and is left out.", folder.path)
    return sorted(seeds, key=lambda seed: seed.record["seed"])


def _layer(flags: Mapping[str, Any]) -> dict[str, Any]:
    for flag in flags:
        if flag not in FLAGS:
            raise UsageError(f"Unknown flag '{flag}'. {suggestion(flag, [*FLAGS, 'dataset', 'select'])}")
    layer = layer_from_flags(flags)
    for key, value in layer.items():
        if key not in ("dataset", "device", "threads", "plugin") or (key == "dataset" and not isinstance(value, dict)):
            raise UsageError(f"'{key}' was fixed by training. Here --set takes keys of 'dataset' only.")
    return {"dataset": {}, **layer}


def _is_own(stored: Mapping[str, Any]) -> bool:
    name = stored["dataset"]["dataset_name"]
    return name == IN_MEMORY or Path(name).is_absolute()


def _with_dataset(stored: Mapping[str, Any], name: str | None) -> dict[str, Any]:
    return merge(stored, {"dataset": {"dataset_name": name}} if name else {})


def _training_data(stored: Mapping[str, Any], given: Mapping[str, Any], record: Mapping[str, Any]) -> Dataset:
    name = stored["dataset"]["dataset_name"]
    if keys := sorted(given["dataset"].keys() - {"dataset_root", "offline"}):
        raise UsageError(f"dataset.{keys[0]} applies to another graph, given with --dataset. The run fixed its own.")
    if name == IN_MEMORY:
        raise UsageError("The run was trained on a graph passed in Python. Give that graph, or another, as dataset.")
    if _is_own(stored) and not Path(name).exists():
        raise UsageError(f"The run was trained on {name}, which is gone. Give its new place with --dataset.")
    data = load_dataset(resolve(stored, given))
    if fingerprint(data) != record["dataset"]["fingerprint"]:
        raise UsageError(
            f"{name} has changed since the run was trained, so its split and scores no longer apply. "
            f"Train again, or give --dataset {name} to predict on it as a new graph."
        )
    return data


def _other_data(source: Any, stored: Mapping[str, Any], given: Mapping[str, Any], record: Mapping[str, Any]) -> Dataset:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else IN_MEMORY
    trained, encoding = stored["dataset"], record["encoding"]
    if name == trained["dataset_name"] == IN_MEMORY and not given["dataset"]:
        with suppress(UsageError):  # the training graph itself gets its split back; another may not take that split
            if fingerprint(data := load_dataset(resolve(stored, given), source)) == record["dataset"]["fingerprint"]:
                return data
    places = {key: trained[key] for key in ("dataset_root", "offline")}
    same_name = not _is_own(stored) and name.lower() == trained["dataset_name"].lower()
    base = {"plugin": stored["plugin"], "dataset": {**(trained if same_name else places), "dataset_name": name}}
    config = resolve(base, given)
    if config.dataset.component.declares("encoding"):
        source = source if name == IN_MEMORY else Path(config.dataset_name)
        is_tables = isinstance(source, Path) and source.is_dir()
        if fixed := sorted(given["dataset"].keys() - {*_FILE_OPTIONS, *places, *(() if is_tables else _EDGE_OPTIONS)}):
            raise UsageError(f"dataset.{fixed[0]} applies to training only. Leave it out.")
        carried = {key: trained.get(key) for key in (_FILE_OPTIONS if is_tables else _EDGE_OPTIONS) if _is_own(stored)}
        if encoding and not is_tables:
            carried = {"directed": encoding["directed"]}
        data = resolve(base, {"dataset": carried}, given).dataset.build(source=source, encoding=encoding)
        if given["dataset"].get("label_column") and not data.class_names:
            raise UsageError(f"{name} has no labels in a column '{given['dataset']['label_column']}'.")
    else:
        data = load_dataset(config)
    _check_fit(data, config.dataset_name, record, same_name or _is_own(stored))
    return data


def _check_fit(data: Dataset, name: str, record: Mapping[str, Any], prepared_alike: bool) -> None:
    width = record["dataset"]["features"]
    if data.num_features != width:
        raise UsageError(f"{name} has {data.num_features} features, and the run was trained on {width}.")
    for graph in data.graphs:
        check_graph(graph, width, name)
    if dict(data.encoding) != record["encoding"] or not prepared_alike:
        log.warning(
            "The features of %s are used as they are. They must be ordered and scaled as those of the run, which "
            "`goodb data export` writes out.",
            name,
        )


def _logits(config: Config, seed: _Seed, rule: str, data: Dataset, task: Task, device: torch.device) -> list[Tensor]:
    weights, model, results = load_state(seed.folder.checkpoint(rule)), None, []
    for nodes in data.graphs:
        graph = to_graph(nodes, device)
        if model is None:
            seed_all(seed.record["seed"], "backbone")
            model = Model(build_backbone(config, graph, task.out_channels))  # regularizers act in training only
            model.evaluate(graph)  # gives lazy layers their shapes
            try:
                model.load_state_dict({name: one for name, one in weights.items() if name.startswith("backbone.")})
            except RuntimeError as error:
                detail = " ".join(str(error).split())[:300]
                raise UsageError(
                    f"The weights in {seed.folder.path} do not fit {config.backbone.name} as it is now. Use the "
                    f"version that {seed.folder.versions.name} names, or train again. {detail}"
                ) from error
        logits = model.evaluate(graph).logits
        if not logits.isfinite().all():
            raise RunFailed("The logits are NaN or infinite. Check that the features are on the scale of training.")
        results.append(logits.cpu())
    return results


def _compare_scores(seed: _Seed, rule: str, data: Dataset, task: Task, logits: Sequence[Tensor]) -> None:
    """Weights still load after a plugin's `forward` was edited. Only the scores show it."""
    for split in SPLITS:
        scores = [
            task.score(one[torch.tensor(graph.masks[split])], torch.tensor(graph.y[graph.masks[split]]))
            for graph, one in zip(data.graphs, logits, strict=True)
            if split in graph.masks
        ]
        reported = seed.record["selected"][rule]["scores"][split]
        if scores and abs(fmean(scores) - reported) > SCORE_TOLERANCE:
            message = "%s now scores %.4f on %s, and the run reported %.4f. Has the backbone's code changed?"
            log.warning(message, seed.folder.path, fmean(scores), split, reported)
            return


def _frame(data: Dataset, index: int, probabilities: np.ndarray, classes: list[str]) -> pd.DataFrame:
    graph = data.graphs[index]
    columns: dict[str, Any] = {"graph": graph.name or f"graph {index}"} if len(data.graphs) > 1 else {}
    columns["id"] = np.arange(graph.num_nodes) if graph.node_ids is None else graph.node_ids
    columns["prediction"] = np.array(classes, object)[probabilities.argmax(axis=1)]
    columns["confidence"] = probabilities.max(axis=1)
    if any((one.y >= 0).any() for one in data.graphs):
        columns["label"] = np.array([*data.class_names, ""], object)[graph.y]
    if any(one.masks for one in data.graphs):
        columns["split"] = np.full(graph.num_nodes, "", object)
        for split, mask in graph.masks.items():
            columns["split"][mask] = split
    return pd.DataFrame({**columns, **{f"p_{name}": probabilities[:, at] for at, name in enumerate(classes)}})
