"""From arrays under PyG's and GOOD's field names to a data set."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...api.dataset import CLASSIFICATION, UNLABELLED, Dataset, NodeData
from ...api.mapped import Blocks, is_mapped, stored
from ...errors import UsageError
from ..checks import check_graph

log = logging.getLogger(__name__)

SHIFT_MASKS = {
    "train": "train_mask",
    "id_val": "id_val_mask",
    "id_test": "id_test_mask",
    "ood_val": "val_mask",
    "ood_test": "test_mask",
}
"""GOOD's name for each split."""
NO_SHIFT_MASKS = {"train": "train_mask", "id_val": "val_mask", "id_test": "test_mask"}
ARRIVAL, GROUP = "_arrival", "_group"
"""With an underscore, since `arrival` and `group` may well be a user's own columns."""
FOR_AMOUNTS = "If they are amounts, give --task regression."

_NOT_COLUMNS = {"x", "y", "env_id", "node_ids", "class_names", "num_nodes"}
_EXPECTED = {
    "x": "the features, [nodes, features]",
    "edge_index": "the edges, [2, edges]",
    "y": "one class per node",
}


def dataset_from_fields(
    fields: Mapping[str, Any],
    where: str,
    shifted: bool = False,
    task: str = CLASSIFICATION,
    with_edge_attr: bool = False,
) -> Dataset:
    """`val_mask` and `test_mask` are the OOD sets if there are ID masks too, or if `shifted` says so."""
    fields = {name: value for name, value in fields.items() if value is not None}
    for name, meaning in _EXPECTED.items():
        if name not in fields:
            raise UsageError(
                f"{where} has no '{name}' ({meaning}). It has: {', '.join(map(str, fields)) or 'nothing'}."
            )
    x = _features(fields["x"], where)
    count = x.shape[0]
    if (stated := fields.get("num_nodes", count)) != count:
        raise UsageError(f"{where}: num_nodes is {stated}, and x has {count} rows.")
    if "edge_attr" in fields and not with_edge_attr:
        log.warning("edge_attr is not used. One weight per edge can be given as edge_weight.")
    y, given_names = np.asanyarray(fields["y"]), fields.get("class_names")
    is_column = y.ndim == 2 and y.dtype.kind == "f"
    if task == CLASSIFICATION:
        y, class_names = _classes(_per_node(y, "y", count, where), given_names, where)
    names = SHIFT_MASKS if shifted or {"id_val_mask", "id_test_mask"} & fields.keys() else NO_SHIFT_MASKS
    masks = {split: _mask(fields[name], name, count, where) for split, name in names.items() if name in fields}
    columns = _columns(fields, count)
    domain_id = columns.get("domain_id")
    graph = NodeData(
        x,
        _edge_index(fields["edge_index"], where),
        y,
        edge_weight=_weights(fields.get("edge_weight"), where),
        edge_attr=_edge_attr(fields.get("edge_attr"), where) if with_edge_attr else None,
        masks=masks,
        env_id=_environments(fields["env_id"], masks, count, where) if "env_id" in fields else None,
        domain_id=domain_id if domain_id is not None and domain_id.dtype.kind == "i" else None,
        columns=columns,
        node_ids=_per_node(fields["node_ids"], "node_ids", count, where) if "node_ids" in fields else None,
        arrival=_per_node(fields[ARRIVAL], ARRIVAL, count, where) if ARRIVAL in fields else None,
        group=_per_node(fields[GROUP], GROUP, count, where) if GROUP in fields else None,
    )
    check_graph(graph, x.shape[1], where)
    info = {"split": "given"} if masks else {}
    if task != CLASSIFICATION:
        return _with_label_names(Dataset.of(graph, info=info, task=task), given_names, where)
    one_logit = is_column and len(class_names) == 2
    return Dataset((graph,), class_names, "roc_auc" if one_logit else "accuracy", one_logit, info)


def _with_label_names(dataset: Dataset, given_names: Any, where: str) -> Dataset:
    if given_names is None or not dataset.class_names:
        return dataset
    names = tuple(np.asarray(given_names).astype(str).ravel().tolist())
    if len(names) != dataset.num_classes:
        raise UsageError(f"{where}: y has {dataset.num_classes} columns, and class_names has {len(names)} entries.")
    return replace(dataset, class_names=names)


def _numbers(value: Any, name: str, where: str) -> Any:
    array = value if sp.issparse(value) or is_mapped(value) else np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise UsageError(f"{where}: {name} must hold real numbers, and holds {array.dtype}.")
    return array


def _features(value: Any, where: str) -> np.ndarray | sp.csr_matrix:
    x = _numbers(value, "x", where)
    if x.ndim not in (1, 2) or not x.shape[0]:
        raise UsageError(f"{where}: x has shape {list(x.shape)}; expected [nodes, features].")
    if is_mapped(x) and x.ndim == 2:
        return _ready(x, np.float32)
    if not sp.issparse(x):
        return np.ascontiguousarray(x[:, None] if x.ndim == 1 else x, np.float32)
    x = sp.csr_matrix(x, dtype=np.float32, copy=True)
    x.sum_duplicates()
    return x


def _ready(mapped: np.ndarray, dtype: type) -> np.ndarray:
    is_ready = mapped.dtype == dtype and mapped.flags.c_contiguous and mapped.flags.aligned
    return mapped if is_ready else stored(Blocks.of(mapped, dtype=dtype))


def class_numbers(y: np.ndarray, where: str) -> np.ndarray:
    return whole_numbers(y, "y (classes, not a regression target)", where, f" {FOR_AMOUNTS}")


def whole_numbers(value: Any, name: str, where: str, remedy: str = "") -> np.ndarray:
    array = _numbers(value, name, where)
    if array.dtype.kind == "f" and not ((array == np.round(array)) & (np.abs(array) < 2**53)).all():
        raise UsageError(f"{where}: {name} must hold whole numbers.{remedy}")
    return np.ascontiguousarray(array, np.int64)


def _edge_index(value: Any, where: str) -> np.ndarray:
    if sp.issparse(value):
        raise UsageError(f"{where}: edge_index is a sparse matrix. Give its indices, [2, edges].")
    stays_mapped = is_mapped(value) and value.dtype.kind in "iu"
    edges = _ready(value, np.int64) if stays_mapped else whole_numbers(value, "edge_index", where)
    if edges.ndim == 2 and len(edges) != 2 and edges.shape[1] == 2:
        raise UsageError(f"{where}: edge_index has shape {list(edges.shape)}. Transpose it to [2, edges].")
    return edges if edges.size else edges.reshape(2, 0)


def _weights(value: Any, where: str) -> np.ndarray | None:
    if value is None:
        return None
    weights = _numbers(value, "edge_weight", where).astype(np.float32)
    return weights[:, 0] if weights.shape[1:] == (1,) else weights


def _edge_attr(value: Any, where: str) -> np.ndarray | None:
    if value is None:
        return None
    attr = _numbers(value.toarray() if sp.issparse(value) else value, "edge_attr", where)
    with np.errstate(over="ignore"):  # the checks refuse inf
        return np.array(attr[:, None] if attr.ndim == 1 else attr, np.float32, order="C")


def _per_node(value: Any, name: str, count: int, where: str) -> np.ndarray:
    array = np.asarray(value)
    if array.shape in ((count,), (count, 1)):
        return array.reshape(count)
    remedy = ""
    if array.ndim == 2 and len(array) == count:
        for_y = " If it is one-hot, give its argmax. For several labels, give --task multilabel or regression."
        remedy = for_y if name == "y" else f" Choose a column, as in {name}[:, 0]."
    raise UsageError(
        f"{where}: {name} has shape {list(array.shape)}; expected one value for each of {count} nodes.{remedy}"
    )


def _classes(labels: np.ndarray, given_names: Any, where: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """Class indices and names. Without names to index, the classes are the distinct labels."""
    if labels.dtype.kind in "OSU":
        labels = np.array(["" if label is None or label != label else label for label in labels]).astype(str)
        known = labels != ""
    else:
        if labels.dtype.kind == "f":
            labels = np.where(np.isnan(labels), UNLABELLED, labels)
        labels = class_numbers(labels, where)
        known = labels != UNLABELLED
        if labels.min() < UNLABELLED:
            cause = f"y holds {labels.min()}. Classes are 0 or more, and -1 or NaN means no label."
            raise UsageError(f"{where}: {cause} {FOR_AMOUNTS}")
        if given_names is not None:
            names = tuple(np.asarray(given_names).astype(str).ravel().tolist())
            if labels.max() >= len(names):
                raise UsageError(f"{where}: y holds {labels.max()}, and class_names has {len(names)} entries.")
            return labels, names
        if np.unique(labels).tolist() == [UNLABELLED, 1]:
            raise UsageError(f"{where}: y holds -1 and 1, and -1 means no label. Write two classes as 0 and 1.")
    y = np.full(len(labels), UNLABELLED, np.int64)
    distinct, y[known] = np.unique(labels[known], return_inverse=True)
    return y, tuple(map(str, distinct.tolist()))


def _mask(value: Any, name: str, count: int, where: str) -> np.ndarray:
    mask = _numbers(value, name, where)
    if not np.isin(mask, (0, 1)).all():
        raise UsageError(f"{where}: {name} must be true or false for each node, not a list of nodes.")
    return _per_node(mask, name, count, where).astype(bool)


def _environments(value: Any, masks: Mapping[str, np.ndarray], count: int, where: str) -> np.ndarray:
    """GOOD gives CBAS's validation and test nodes environments too, which must not count."""
    env_id = _per_node(value, "env_id", count, where)
    return whole_numbers(np.where(masks.get("train", True), _numbers(env_id, "env_id", where), -1), "env_id", where)


def is_column_name(name: str) -> bool:
    return name not in _NOT_COLUMNS and not name.startswith(("edge_", "_")) and not name.endswith("_mask")


def _columns(fields: Mapping[str, Any], count: int) -> dict[str, np.ndarray]:
    columns = {}
    for name, value in fields.items():
        if not isinstance(name, str) or not is_column_name(name):
            continue
        if isinstance(value, list | tuple) and len(value) == count and all(map(np.isscalar, value)):
            value = np.array(value)
        if isinstance(value, np.ndarray) and value.shape in ((count,), (count, 1)):
            column = np.asarray(value).reshape(count)
            if column.dtype.kind != "O":
                columns[name] = column
            elif all(isinstance(item, str) for item in column):
                columns[name] = column.astype(str)
    return columns
