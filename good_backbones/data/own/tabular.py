"""A folder of tables as a data set."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...api.dataset import UNLABELLED, Dataset, NodeData
from ...errors import UsageError, suggestion
from ..edges import RepeatedEdges
from ..inductive import SPLIT_COLUMN
from ..shifts import BUILT_IN_DOMAINS
from . import features
from .edges import read_edges
from .folder import find_table, read_edge_table, read_node_table
from .frames import is_frames, tables_of
from .known import KnownGraph, NodesBeside
from .labels import check_classes, read_environments, read_labels, with_own_split
from .nodes import Nodes, Values
from .options import Shift, TableOptions, listed
from .splitting import check_shift, split_by_options
from .table import Column, Table, name_key, quoted

log = logging.getLogger(__name__)

FORMAT = 1
"""Of `Dataset.encoding`."""
MAX_CATEGORIES = 1000
_TOTALS = ("total", "totals", "grand_total", "sum")


def read_tables(
    folder: Path, options: TableOptions, shift: Shift, directed: bool, repeated: RepeatedEdges | None
) -> Dataset:
    nodes, edge_table = _open(folder, options)
    label = nodes.table.column(options.label_column or "label", "Name the column of labels with --label_column.")
    if label is nodes.id_column:
        raise UsageError(f"{nodes.table.path}: the column '{label.name}' cannot hold both the ids and the labels.")
    free = _free_columns(nodes, label)
    domain = _domain_column(nodes, shift, label)
    split, env = free.pop(SPLIT_COLUMN, None), free.pop("env", None)
    split, env = (None if column is None or column.is_empty() else column for column in (split, env))
    check_shift(shift, has_own_split=split is not None)

    labels = read_labels(nodes, label)
    check_classes(nodes, label, labels)
    columns = _feature_columns(nodes, {key: column for key, column in free.items() if column is not domain}, domain)
    edge_index, weight = read_edges(edge_table(), nodes, directed, repeated, weighted=True)
    if not edge_index.size:
        raise UsageError(f"{edge_table().path} has a header and no edges.")

    # The features are scaled by the training nodes, so the split comes first.
    graph = NodeData(np.zeros((len(nodes), 0), np.float32), edge_index, labels.values, weight, node_ids=nodes.ids)
    if split is not None and shift.shift_type is None:
        graph = with_own_split(graph, nodes, split)
    info = {"split": "given", "edges": "directed" if directed else "symmetric"}
    dataset = _split(Dataset((graph,), labels.categories, info=info), nodes, shift, domain, columns)
    (graph,) = dataset.graphs
    if env is not None and shift.shift_type is None:
        graph = replace(graph, env_id=read_environments(nodes, env, graph.masks["train"]))
    for column in (split, env):
        if column is not None and column is not domain and shift.shift_type is not None:
            log.warning("The split is made anew, so the column '%s' is not used.", column.name)

    scaled = options.scale_features is not False
    described = [features.describe(key, column, graph.masks["train"], scaled) for key, column in columns.items()]
    encoding = {"format": FORMAT, "features": described, "directed": directed, "weighted": weight is not None}
    graph = replace(graph, x=features.encode(nodes, described, columns))
    return replace(dataset, graphs=(graph,), encoding=encoding)


def read_tables_like(
    folder: Path,
    options: TableOptions,
    encoding: Mapping[str, Any],
    repeated: RepeatedEdges | None,
    known: KnownGraph | None = None,
) -> Dataset:
    """Other tables with the features of an earlier data set. They get no split and need no labels."""
    if encoding["format"] > FORMAT:
        raise UsageError(f"The run describes its features in format {encoding['format']}. Upgrade good-backbones.")
    nodes, edge_table = _open(folder, options)
    label = nodes.table.columns.get(name_key(options.label_column or "label"))
    labels = Values("category", np.full(len(nodes), UNLABELLED)) if label is None else read_labels(nodes, label)
    columns = {}
    for feature in encoding["features"]:
        name = feature["column"]
        columns[name] = nodes.read(nodes.table.column(name, "The run was trained with it."), feature["kind"])
        features.refuse_missing(nodes, name, columns[name], can_ignore=False)
    ends = NodesBeside(nodes, known)
    edge_index, weight = read_edges(edge_table(), ends, encoding["directed"], repeated, encoding["weighted"])
    if encoding["weighted"] and weight is None:
        raise UsageError(f"{edge_table().path} has no column 'weight', and the run was trained with edge weights.")
    x = features.encode(nodes, encoding["features"], columns)
    graph = NodeData(x, edge_index, labels.values, weight, node_ids=nodes.ids)
    info = {"split": "unused"} if SPLIT_COLUMN in nodes.table.columns else {}
    return ends.joined(Dataset((graph,), labels.categories, info=info, encoding=encoding))


def _free_columns(nodes: Nodes, label: Column) -> dict[str, Column]:
    """By name, so that the order of the columns does not matter."""
    ignored = [nodes.table.column(name, "See dataset.ignore_columns.") for name in listed(nodes.options.ignore_columns)]
    for column in (nodes.id_column, label):
        if column in ignored:
            raise UsageError(f"dataset.ignore_columns names '{column.name}', which holds the ids or the labels.")
    taken = {nodes.id_column, label, *ignored}
    return {key: column for key, column in sorted(nodes.table.columns.items()) if column not in taken}


def _domain_column(nodes: Nodes, shift: Shift, label: Column) -> Column | None:
    if shift.domain is None:
        return None
    column = nodes.table.columns.get(name_key(shift.domain))
    if column is None and shift.domain not in BUILT_IN_DOMAINS:
        names = [*BUILT_IN_DOMAINS, *(one.name for one in nodes.table.columns.values())]
        hint = suggestion(shift.domain, names)[:300]
        raise UsageError(f"{nodes.table.path} has no column '{shift.domain}' to use as the domain. {hint}")
    if column is label:
        raise UsageError("The labels cannot be the domain: training would never see the classes of the test nodes.")
    return column


def _feature_columns(nodes: Nodes, candidates: dict[str, Column], domain: Column | None) -> dict[str, Values]:
    options, path = nodes.options, nodes.table.path
    categorical = _categorical(nodes)
    if stray := [column.name for column in categorical if column is not domain and column not in candidates.values()]:
        raise UsageError(f"dataset.category_columns names '{stray[0]}', which is neither a feature nor the domain.")
    columns = {}
    for key, column in candidates.items():
        remedy = (
            f"Each would become a feature. Give --set dataset.ignore_columns={key}, or raise dataset.max_categories."
        )
        kind = "category" if column in categorical else None
        values = nodes.read(column, kind, options.max_categories or MAX_CATEGORIES, remedy)
        if values.missing.all():
            log.warning("%s: the column '%s' has no values and is left out.", path, column.name)
            continue
        features.refuse_missing(nodes, key, values, can_ignore=True)
        if kind is None and len(values.categories) > max(len(nodes) // 2, 10):
            message = "%s: the column '%s' differs for most nodes, like a name. dataset.ignore_columns leaves it out."
            log.warning(message, path, column.name)
        columns[key] = values
    if not columns:
        raise UsageError(f"{path} has no column left for features. Add some; a column of ones is enough.")
    if texts := [f"{key} ({len(values.categories)})" for key, values in columns.items() if values.categories]:
        log.info("Columns read as categories: %s.", ", ".join(texts))
    return columns


def _categorical(nodes: Nodes) -> list[Column]:
    return [
        nodes.table.column(name, "See dataset.category_columns.") for name in listed(nodes.options.category_columns)
    ]


def _open(folder: Path, options: TableOptions) -> tuple[Nodes, Callable[[], Table]]:
    """The edges are read later, so that a fault among the nodes is reported without waiting for them."""
    if is_frames(folder):
        node_table, edges = tables_of(folder, options.id_column)
        return Nodes(node_table, options), lambda: edges
    node_path, edge_path = find_table(folder, "nodes"), find_table(folder, "edges")
    nodes = Nodes(read_node_table(node_path, options), options)
    edge_table = partial(read_edge_table, edge_path, nodes, options)
    last = nodes.positions == len(nodes.table) - 1
    for name in nodes.ids[last]:
        if name_key(name).rstrip(":") in _TOTALS:
            if not any(name in column.cells() for column in edge_table().columns.values()):
                raise nodes.error(last, None, f"{quoted(name)} has no edges and looks like a row of totals. Remove it.")
    return nodes, edge_table


def _split(
    dataset: Dataset, nodes: Nodes, shift: Shift, domain: Column | None, columns: Mapping[str, Values]
) -> Dataset:
    (graph,), where = dataset.graphs, str(nodes.table.path)

    def along(values: np.ndarray) -> Dataset:
        return replace(dataset, graphs=(replace(graph, columns={str(shift.domain): values}),))

    if domain is None:
        dataset = along(features.row_sums(columns, len(nodes))) if shift.domain == "word" else dataset
        return split_by_options(dataset, shift, where)
    found = nodes.read(domain, "category" if domain in _categorical(nodes) else None)
    if (without := found.missing & (graph.y != UNLABELLED)).any():
        cause = f"a labelled node has no domain ({without.sum():,} in all). Fill it in, or leave its label empty."
        raise nodes.error(without, domain, cause)
    values = found.values
    if found.kind == "date":
        values = np.round(values * 86_400_000).astype("datetime64[ms]")
    return split_by_options(along(values), shift, where, found.categories)
