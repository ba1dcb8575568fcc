"""Write a data set with its split as plain arrays under GOOD's field names. `read_npz` reads them back."""

import json
import logging
from dataclasses import fields
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from ...api.dataset import CLASSIFICATION, UNLABELLED, Dataset, NodeData, join
from ...errors import UsageError
from .fields import ARRIVAL, GROUP, NO_SHIFT_MASKS, SHIFT_MASKS, is_column_name
from .members import write_members
from .npz import CSR_PARTS, FORMAT, NOTES

log = logging.getLogger(__name__)

MAX_DENSE_VALUES = 2**28
"""1 GiB of float32. Larger sparse features are written as CSR arrays."""
_CONVERTED = ("x", "edge_index", "y", "env_id")
"""Every other array of a graph is written as it is."""
_ENTRIES = {"arrival": ARRIVAL, "group": GROUP}


def export_npz(dataset: Dataset, path: Path) -> None:
    """Several graphs are written as their disjoint union, with `graph_id` to tell them apart."""
    if dataset.packed is not None:
        raise UsageError("An export holds one graph. For the split of whole graphs, `goodb predict` has a column.")
    arrays = _arrays(dataset)
    try:
        write_members(path, arrays, compressed=True)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error


def _arrays(dataset: Dataset) -> dict[str, np.ndarray]:
    graphs = dataset.graphs
    graph = graphs[0] if len(graphs) == 1 else join(graphs)
    shifted = bool({"ood_val", "ood_test"} & graph.masks.keys())
    mask_names = SHIFT_MASKS if shifted else NO_SHIFT_MASKS
    notes = {
        **(
            {"format": 1}
            if dataset.task == CLASSIFICATION and not dataset.edge_dim
            else {"format": FORMAT, "task": dataset.task}
        ),
        "shifted": shifted,
        "graphs": [one.name for one in graphs],
        "targets": [index for index, one in enumerate(graphs) if one.is_target],
        "notes": list(dataset.notes),
        "metric": dataset.metric,
        "one_logit": dataset.one_logit,
        "info": dict(dataset.info),
        "encoding": dict(dataset.encoding),
    }
    y = np.where(graph.y == UNLABELLED, np.nan, graph.y).astype(np.float32)[:, None] if dataset.one_logit else graph.y
    given = {one.name: getattr(graph, one.name) for one in fields(graph) if one.name not in _CONVERTED}
    given["graph_id"] = None if len(graphs) == 1 else graph.env_id
    arrays = {
        **_features(graph.x),
        "edge_index": graph.edge_index,
        "y": y,
        **{mask_names[split]: mask for split, mask in graph.masks.items()},
        "env_id": np.where(graph.masks["train"], _environments(graphs), -1),
        **{_ENTRIES.get(name, name): values for name, values in given.items() if isinstance(values, np.ndarray)},
        "class_names": np.array(dataset.class_names),
        NOTES: np.array(json.dumps(notes)),
    }
    for name, values in graph.columns.items():
        if name == NOTES or not is_column_name(name) or any(separator in name for separator in "/\\"):
            log.warning("The column '%s' is left out: an .npz file cannot hold it under that name.", name)
        else:
            arrays.setdefault(name, values)
    return arrays


def _environments(graphs: tuple[NodeData, ...]) -> np.ndarray:
    """As in training: each of several training graphs is an environment, and a single one keeps its own."""
    trains = ["train" in graph.masks for graph in graphs]
    return np.concatenate(
        [
            graph.env_id if sum(trains) == 1 and graph.env_id is not None else np.full(graph.num_nodes, env)
            for graph, env in zip(graphs, np.cumsum(trains) - 1, strict=True)
        ]
    )


def _features(x: np.ndarray | sp.csr_matrix) -> dict[str, np.ndarray]:
    if isinstance(x, np.ndarray):
        return {"x": x}
    if x.shape[0] * x.shape[1] <= MAX_DENSE_VALUES:
        return {"x": x.toarray()}
    log.warning("The features are too large to write densely: they are the CSR arrays attr_*, in place of x.")
    return {f"attr_{part}": np.asarray(getattr(x, part)) for part in CSR_PARTS}
