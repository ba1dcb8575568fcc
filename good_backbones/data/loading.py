"""From a configuration to a checked data set."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs

from ..api.dataset import Dataset, NodeData
from ..config import IN_MEMORY, Config
from ..errors import UsageError
from .checks import check_dataset
from .shifts import apply_shift


def dataset_root(config: Config) -> Path:
    given = config.data.dataset_root or os.environ.get("GOODB_DATA")
    return Path(given).expanduser() if given else platformdirs.user_data_path("good-backbones")


def load_dataset(config: Config, in_memory: Any = None) -> Dataset:
    """The configured data set with its split. `in_memory` is the object that the name `IN_MEMORY` stands for."""
    if config.dataset_name == IN_MEMORY and in_memory is None:
        raise UsageError("This configuration was made for a graph passed in Python, which it does not hold.")
    source = in_memory if config.dataset_name == IN_MEMORY else Path(config.dataset_name)
    dataset = as_dataset(config.dataset.build(root=dataset_root(config), offline=config.data.offline, source=source))
    if not config.dataset.component.declares("shift_type"):
        dataset = _with_split(dataset, config)
    check_dataset(dataset, config.dataset_name)
    return dataset


def as_dataset(loaded: Any) -> Dataset:
    """What a data set factory may return, as a `Dataset`."""
    if isinstance(loaded, Dataset):
        return loaded
    if isinstance(loaded, NodeData):
        return Dataset.of(loaded)
    from .pyg import dataset_from_pyg

    return dataset_from_pyg(loaded)


def _with_split(dataset: Dataset, config: Config) -> Dataset:
    """A plain graph keeps its own split unless a shift is asked for, and gets a random one if it has none."""
    data = config.data
    if data.shift_type is None and any(graph.masks for graph in dataset.graphs):
        return dataset
    if len(dataset.graphs) > 1:
        raise UsageError(f"{config.dataset_name} is several graphs with a split of its own: it takes no shift.")
    graph = apply_shift(dataset.graphs[0], data.domain, data.shift_type or "no_shift", data.split_seed)
    return replace(dataset, graphs=(graph,), info={**dataset.info, "split": "generated"})
