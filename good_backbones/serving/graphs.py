"""Read the data that a finished run was trained on, or another graph in the same way."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..api.dataset import Dataset
from ..config import IN_MEMORY, merge, resolve
from ..data.checks import check_graph, fingerprint
from ..data.loading import load_dataset
from ..errors import UsageError

log = logging.getLogger(__name__)

_EDGE_OPTIONS = ("directed", "repeated_edges")
_FILE_OPTIONS = (
    *("id_column", "label_column", "fill_missing", "unlabelled", "similar_values"),
    *("decimal", "date_order", "text_encoding", "repeated_edges"),
)
"""What may differ between the training tables and others. The rest decides the features, which the run has fixed."""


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
