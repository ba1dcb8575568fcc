"""From a configuration to a checked data set."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from ..api.dataset import Dataset, NodeData
from ..api.mapped import Blocks, is_mapped, stored
from ..config import IN_MEMORY, Config
from ..config.levels import holds_whole_graphs
from ..config.schema import OWN_GRAPH
from ..errors import UsageError
from ..memory import is_large
from .checks import check_dataset
from .formats.members import is_for_mapping
from .labelling import with_task
from .own import read_own_graph
from .splits.inductive import as_inductive
from .splits.splitting import split_dataset


def dataset_root(config: Config) -> Path:
    given = config.data.dataset_root or os.environ.get("GOODB_DATA")
    return Path(given).expanduser() if given else platformdirs.user_data_path("good-backbones")


def load_dataset(config: Config, in_memory: Any = None, target: Any = None, earlier_rules: bool = False) -> Dataset:
    """The configured data set with its split. `in_memory` and `target` are the objects that `IN_MEMORY` stands for."""
    if config.dataset_name == IN_MEMORY and in_memory is None:
        raise UsageError("This configuration was made for a graph passed in Python, which it does not hold.")
    data, component = config.data, config.dataset.component
    source = in_memory if config.dataset_name == IN_MEMORY else Path(config.dataset_name)
    build = partial(config.dataset.build, root=dataset_root(config), offline=data.offline, earlier_rules=earlier_rules)
    dataset = as_dataset(build(source=source))
    if data.task not in (None, dataset.task) and (component.name == OWN_GRAPH or not component.declares("task")):
        raise UsageError(f"The task of {config.dataset_name} is {dataset.task}, and not {data.task}. Leave out --task.")
    if not component.declares("shift_type"):
        dataset = split_dataset(dataset, data.domain, data.shift_type, data.split_seed)
    dataset = with_task(dataset, config)
    if data.target is not None and not component.declares("target"):
        from .splits.target import with_target  # it loads a data set in turn

        if data.target == config.dataset_name and (data.target != IN_MEMORY or target is in_memory):
            raise UsageError("The target is the training graph itself. Give another graph, or --domain for a shift.")
        dataset = with_target(dataset, config, target)
    elif target is not None:
        raise UsageError(f"A target graph was passed, and dataset.target is {data.target!r} and not {IN_MEMORY!r}.")
    dataset = replace(dataset, graphs=tuple(map(_on_disk, dataset.graphs)))
    check_dataset(dataset, config.dataset_name, config.general.plugin)
    if data.inductive and dataset.packed is not None:
        raise UsageError("dataset.inductive applies to one graph. Whole graphs never see each other. Leave it out.")
    if data.inductive and not component.declares("inductive"):
        dataset = as_inductive(dataset, data.domain if data.shift_type == "covariate" else None, config.dataset_name)
    return dataset


def _on_disk(graph: NodeData) -> NodeData:
    """For the sources that can only be read whole."""
    large: dict[str, Any] = {
        name: stored(Blocks.of(array))
        for name, array in (("x", graph.x), ("edge_index", graph.edge_index))
        if isinstance(array, np.ndarray) and not is_mapped(array) and is_for_mapping(array) and is_large(array.nbytes)
    }
    return replace(graph, **large) if large else graph


def as_dataset(loaded: Any) -> Dataset:
    """What a data set factory may return, as a `Dataset`."""
    if isinstance(loaded, Dataset):
        return loaded
    if isinstance(loaded, NodeData):
        return Dataset.of(loaded)
    if holds_whole_graphs(loaded):
        return read_own_graph(loaded)
    from .formats.pyg import dataset_from_pyg

    return dataset_from_pyg(loaded)
