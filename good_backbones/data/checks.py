"""Refuse a data set that would give a wrong or undefined score."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..api.dataset import CLASSIFICATION, SPLITS, UNLABELLED, Dataset, NodeData, is_labelled
from ..api.mapped import blocks, once
from ..api.packed import PackedGraphs
from ..errors import UsageError, suggestion
from ..nouns import rewording_errors
from ..registry import catalogue
from .notes.outliers import LARGEST_VALUE, refuse_extreme_values
from .rows import Rows, value_range
from .splits.inductive import ARRIVALS

_RANKING_METRICS = {"roc_auc": "ROC-AUC", "average_precision": "average precision"}


def check_dataset(dataset: Dataset, name: str, plugin: Sequence[str] = ()) -> None:
    for graph in dataset.graphs:
        if graph.packed is not None:
            check_packed(graph.packed, name)
    with rewording_errors(dataset.noun):
        _check_rows(dataset, name, plugin)


def _check_rows(dataset: Dataset, name: str, plugin: Sequence[str]) -> None:
    check_labels(dataset, name, plugin)
    if dataset.task == CLASSIFICATION and dataset.num_classes < 2:
        raise UsageError(f"{name} has {dataset.num_classes} class; classification needs two or more.")
    if dataset.one_logit and dataset.num_classes != 2:
        raise UsageError(f"One logit needs two classes, and {name} has {dataset.num_classes}.")
    for graph in dataset.graphs:
        where = f"{name} ({graph.name})" if graph.name else name
        check_graph(graph, dataset.num_features, where)
        if graph.edge_dim != dataset.edge_dim:
            raise UsageError(f"{where} has {graph.edge_dim} edge features, and the first graph {dataset.edge_dim}.")
        _check_split(graph, dataset, where)
        _check_roles(graph, where)
    splits = {split for graph in dataset.graphs for split in graph.masks}
    if "train" not in splits:
        raise UsageError(f"{name} has no training nodes.")
    if not splits & {"id_val", "ood_val"}:
        raise UsageError(f"{name} has no validation nodes to choose an epoch on. Add some, or give --shift_type.")
    if dataset.task != CLASSIFICATION:
        for index in np.flatnonzero(np.isnan(Rows.of_split(dataset, "train").y).all(axis=0)):
            raise UsageError(f"{name}: no training node has the label '{dataset.class_names[index]}'. Leave it out.")


def check_labels(dataset: Dataset, name: str, plugin: Sequence[str] = ()) -> None:
    """That `y` has the layout and the values of the task."""
    for y in (graph.y for graph in dataset.graphs):
        if dataset.task == CLASSIFICATION:
            if y.ndim != 1:
                remedy = "For several labels, give --task multilabel or regression."
                raise UsageError(f"{name}: there are {len(y)} nodes, and labels of shape {y.shape}. {remedy}")
        elif y.dtype != np.float32 or y.shape[1:] != (dataset.num_classes,) or dataset.one_logit:
            raise UsageError(
                f"{name}: for {dataset.task}, y must be float32 of shape [nodes, {dataset.num_classes}], a column for "
                f"each of class_names, without one_logit. It is {y.dtype} of shape {list(y.shape)}."
            )
        elif len(set(dataset.class_names)) < dataset.num_classes:
            raise UsageError(f"{name}: two labels have the same name in class_names.")
        elif np.isinf(y).any():
            node = np.isinf(y).any(axis=1).argmax()
            raise UsageError(f"{name}: a label of node {node} is infinite or beyond 3.4e38. NaN means no label.")
        else:
            task: Any = catalogue(plugin).get("task", dataset.task).factory
            task.check_labels(y, dataset.class_names)


def check_graph(graph: NodeData, num_features: int, where: str) -> None:
    count, edges = graph.num_nodes, graph.edge_index
    if graph.x.ndim != 2 or graph.x.shape[1] != num_features or not num_features:
        raise UsageError(f"{where}: the features have shape {graph.x.shape}; expected [nodes, {num_features or 'F'}].")
    if not np.isfinite(value_range(_stored_values(graph.x))).all():
        raise UsageError(f"{where}: the features hold NaN or infinite values.")
    if graph.y.shape[:1] != (count,):
        raise UsageError(f"{where}: there are {count} nodes, and labels of shape {graph.y.shape}.")
    if edges.ndim != 2 or len(edges) != 2:
        raise UsageError(f"{where}: edge_index has shape {edges.shape}; expected [2, edges].")
    low, high = value_range(edges)
    if edges.size and (low < 0 or high >= count):
        node = low if low < 0 else high
        raise UsageError(f"{where}: an edge names node {node}, and the nodes are 0 to {count - 1}.")
    weight = graph.edge_weight
    if weight is not None and (
        weight.shape != edges.shape[1:] or not all(0 <= end < np.inf for end in value_range(weight))
    ):
        raise UsageError(f"{where}: edge weights must be one finite number per edge, and none negative.")
    if (attr := graph.edge_attr) is not None:
        if attr.ndim != 2 or len(attr) != edges.shape[1] or not attr.shape[1]:
            raise UsageError(f"{where}: edge_attr has shape {attr.shape}; expected [{edges.shape[1]}, features].")
        if not (np.abs(value_range(attr)) <= LARGEST_VALUE).all():
            raise UsageError(f"{where}: edge_attr holds NaN, or values too large for float32 arithmetic.")
    if graph.packed is None:
        refuse_extreme_values(graph, where)
    elif len(graph.packed) != count:
        raise UsageError(f"{where}: there are {len(graph.packed)} graphs, and {count} rows.")


def check_packed(packed: PackedGraphs, where: str) -> None:
    def refuse(is_wrong: Any, starts: np.ndarray, fault: str) -> None:
        if is_wrong.any():
            raise UsageError(f"{where}, graph {starts.searchsorted(is_wrong.argmax(), 'right') - 1}: {fault}.")

    sizes = np.repeat(packed.sizes.astype(np.int32), np.diff(packed.edge_starts))[:, None]
    refuse(
        ((packed.edges < 0) | (packed.edges >= sizes)).any(axis=1),
        packed.edge_starts,
        "an edge names a node that it lacks",
    )
    for name, starts in (
        ("x", packed.node_starts),
        ("edge_attr", packed.edge_starts),
        ("edge_weight", packed.edge_starts),
    ):
        if (values := getattr(packed, name)) is not None and values.dtype.kind == "f" and len(values):
            is_wrong = ~(np.abs(values) <= LARGEST_VALUE) | ((values < 0) & (name == "edge_weight"))
            fault = (
                f"{name} holds NaN, or a value that is {'negative or ' * (name == 'edge_weight')}too large for float32"
            )
            refuse(is_wrong.reshape(len(values), -1).any(axis=1), starts, fault)


def _check_split(graph: NodeData, dataset: Dataset, where: str) -> None:
    if graph.y.ndim == 1 and (graph.y.min() < UNLABELLED or graph.y.max() >= dataset.num_classes):
        raise UsageError(f"{where}: labels must be 0 to {dataset.num_classes - 1}, or {UNLABELLED} for none.")
    taken: dict[str, np.ndarray] = {}
    for split, mask in graph.masks.items():
        if split not in SPLITS:
            raise UsageError(f"{where}: unknown split '{split}'. {suggestion(split, SPLITS)}")
        if mask.dtype != bool or mask.shape != (graph.num_nodes,):
            raise UsageError(f"{where}: the {split} mask must be one boolean per node.")
        labels = graph.y[mask]
        if not len(labels):
            raise UsageError(f"{where}: the {split} split is empty.")
        if unlabelled := int((~is_labelled(labels)).sum()):
            raise UsageError(f"{where}: {unlabelled} nodes of the {split} split have no label.")
        if dataset.metric in _RANKING_METRICS and not (np.fmin.reduce(labels) < np.fmax.reduce(labels)).any():
            raise UsageError(
                f"{where}: the {split} split holds one class only, so its {_RANKING_METRICS[dataset.metric]} is "
                "undefined. Choose another --metric or another split."
            )
        for other, other_mask in taken.items():
            if shared := int((mask & other_mask).sum()):
                raise UsageError(f"{where}: {shared} nodes are in both the {other} and the {split} split.")
        taken[split] = mask
    env_id, train = graph.env_id, graph.masks.get("train")
    if env_id is not None and train is not None and (env_id.shape != train.shape or env_id[train].min() < 0):
        raise UsageError(f"{where}: env_id must give each training node an environment of 0 or more.")


def _check_roles(graph: NodeData, where: str) -> None:
    if graph.is_target and (others := sorted(graph.masks.keys() - {"ood_test"})):
        raise UsageError(f"{where}: a target graph has no split but ood_test, and this one has {others[0]}.")
    if graph.group is not None and graph.group.shape != (graph.num_nodes,):
        raise UsageError(f"{where}: group must be one text per node.")
    if graph.arrival is None:
        return
    if graph.arrival.shape != (graph.num_nodes,) or not np.isin(graph.arrival, (0, 1, 2)).all():
        raise UsageError(f"{where}: arrival must be 0, 1 or 2 for each node.")
    for split, mask in graph.masks.items():
        if (graph.arrival[mask] != ARRIVALS[split]).any():
            raise UsageError(f"{where}: the nodes of the {split} split must have the arrival {ARRIVALS[split]}.")


def fingerprint(dataset: Dataset) -> str:
    """A digest of everything that training and scoring read, so that changed data never reuses an old run."""
    digest = hashlib.sha256(repr((dataset.class_names, dataset.metric, dataset.one_logit)).encode())
    if dataset.task != CLASSIFICATION:
        digest.update(dataset.task.encode())
    if dataset.positive_index != replace(dataset, positive_class=None).positive_index:
        digest.update(f"positive {dataset.positive_index}".encode())
    for graph in dataset.graphs:
        digest.update(repr((graph.name, graph.x.shape, sorted(graph.masks))).encode())
        pattern = (graph.x.indptr, graph.x.indices) if isinstance(graph.x, sp.csr_matrix) else ()
        masks = [graph.masks[split] for split in sorted(graph.masks)]
        fields = (graph.edge_index, graph.edge_weight, graph.y, graph.env_id)
        for array in (_stored_values(graph.x), *pattern, *fields, *masks):
            digest = _updated(digest, np.frombuffer(b"none", np.uint8) if array is None else array)
        if graph.edge_attr is not None:
            digest = _updated(digest, graph.edge_attr)
        if (packed := graph.packed) is not None:
            digest.update(repr((packed.layout, packed.both_ways, packed.noun)).encode())
            for part in (
                packed.x,
                packed.edges,
                packed.node_starts,
                packed.edge_starts,
                packed.edge_attr,
                packed.edge_weight,
            ):
                digest = digest if part is None else _updated(digest, part)
        if graph.is_target:
            digest.update(b"target")
        if graph.arrival is not None:
            digest.update(b"arrival" + graph.arrival.astype(np.int8).tobytes())
    return digest.hexdigest()[:16]


def _updated(digest: "hashlib._Hash", array: np.ndarray) -> "hashlib._Hash":
    def read() -> "hashlib._Hash":
        for block in blocks(array):
            digest.update(np.ascontiguousarray(block).data)
        return digest

    return once(array, digest.digest(), read).copy()


def _stored_values(x: np.ndarray | sp.csr_matrix) -> np.ndarray:
    return x if isinstance(x, np.ndarray) else x.data
