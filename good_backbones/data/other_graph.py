"""Read a second graph the way the training graph was read."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..api.dataset import CLASSIFICATION, UNLABELLED, Dataset, is_labelled, no_labels
from ..config import IN_MEMORY, resolve
from ..config.levels import layout_of
from ..errors import UsageError, first_few
from .checks import check_graph, check_labels
from .encodings import without_reading
from .loading import load_dataset
from .own.cells import matching
from .own.known import KnownGraph
from .own.names import bare_key
from .own.options import ALL_COLUMNS, TableOptions
from .own.sources import holds_tables
from .splits.splitting import notes_without_split

_LABELS_SHOWN = 5
_PLACES = ("dataset_root", "offline")
_EDGE_OPTIONS = ("directed", "repeated_edges")
_FILE_OPTIONS = (
    *("id_column", "label_column", "fill_missing", "unlabelled", "similar_values"),
    *("decimal", "date_order", "text_encoding", "repeated_edges", "edge_columns", "weight_column"),
    "smiles_column",
)
"""What may differ between the training tables and others. The rest decides the features, which training has fixed."""


def read_other_graph(
    source: Any,
    trained: Mapping[str, Any],
    encoding: Mapping[str, Any],
    class_names: Sequence[str],
    width: int,
    plugin: Sequence[str] = (),
    given: Mapping[str, Any] | None = None,
    known_graph: KnownGraph | None = None,
    task: str = CLASSIFICATION,
    edge_dim: int = 0,
) -> Dataset:
    """`source`, which is a name, a path or an object, with the features and the class indices of the training data.

    `trained` is the `dataset` section of the training configuration, and `given` the user's options for `source`.
    The classes of the result are `class_names`, followed by the labels that training lacks. For another `task`
    than classification, its labels are `class_names`, and those that `source` lacks are missing.
    """
    name, given = os.fspath(source) if isinstance(source, str | os.PathLike) else IN_MEMORY, dict(given or {})
    trained_name = trained["dataset_name"]
    is_own = trained_name == IN_MEMORY or Path(trained_name).is_absolute()
    same_name = not is_own and name.lower() == trained_name.lower()
    section = dict(trained) if same_name else {key: trained[key] for key in _PLACES}
    base = {"plugin": list(plugin), "dataset": {**section, "dataset_name": name}}
    config = resolve(base, {"dataset": given})
    if config.dataset.component.declares("encoding"):
        source = source if name == IN_MEMORY else Path(config.dataset_name)
        is_tables = "graphs" in encoding or holds_tables(source)
        if fixed := sorted(
            given.keys() - {*_FILE_OPTIONS, *_PLACES, *(() if is_tables else _EDGE_OPTIONS), "count_from"}
        ):
            raise UsageError(f"dataset.{fixed[0]} applies to training only. Leave it out.")
        carried = {key: trained.get(key) for key in (_FILE_OPTIONS if is_tables else _EDGE_OPTIONS) if is_own}
        if "graphs" in encoding and layout_of(source) not in ("molecules", "tables"):
            carried = {key: carried.get(key) for key in ("fill_missing", "unlabelled")}
        if encoding and not is_tables:
            carried = {"directed": encoding["directed"]}
        if edge_dim and not is_tables:
            carried["edge_features"] = ALL_COLUMNS
        if name.lower().endswith(".mat"):
            carried["count_from"] = trained.get("count_from")
        reader = resolve(base, {"dataset": {**carried, "task": task}}, {"dataset": given}).dataset
        data = reader.build(source=source, encoding=encoding, offline=config.data.offline, known_graph=known_graph)
        named = TableOptions(reader.options["label_column"]).label_columns if given.get("label_column") else []
        if len(data.class_names) < len(named):
            absent = next((one for one in named if bare_key(one) not in map(bare_key, data.class_names)), named[0])
            raise UsageError(f"{name} has no labels in a column '{absent}'.")
    else:
        if same_name and config.data.target is not None and not config.dataset.component.declares("target"):
            config = replace(config, data=config.data.model_copy(update={"target": None, "inductive": False}))
        data = load_dataset(config)

    name = config.dataset_name
    _check_layout(data, encoding.get("graphs"), name)
    if data.num_features != width:
        raise UsageError(f"{name} has {data.num_features} features, and the run was trained on {width}.")
    if widths := edge_dim and {graph.edge_dim for graph in data.graphs} - {edge_dim}:
        raise UsageError(f"{name} has {min(widths) or 'no'} edge features, and the run was trained on {edge_dim}.")
    if not edge_dim and any(graph.edge_dim for graph in data.graphs):
        note = f"The edge features of {name} are not used: the run was trained without any."
        graphs = tuple(replace(graph, edge_attr=None) for graph in data.graphs)
        data = replace(data, graphs=graphs, notes=(*data.notes, note))
    if data.task != task and any(is_labelled(graph.y).any() for graph in data.graphs):
        raise UsageError(f"The task of {name} is {data.task}, and that of the run is {task}.")
    for graph in data.graphs:
        check_graph(graph, width, name)
    check_labels(data, name, plugin)
    if data.task != task:
        graphs = tuple(replace(graph, y=no_labels(graph.num_nodes)) for graph in data.graphs)
        data = replace(data, graphs=Dataset.of(*graphs, task=task).graphs, class_names=(), task=task, one_logit=False)
    notes = notes_without_split(data)
    is_alike = without_reading(data.encoding) == without_reading(encoding) and (same_name or is_own)
    if not is_alike and data.noun != "molecule" and encoding.get("graphs", {}).get("kind") != "tables":
        notes.append(
            f"The features of {name} are used as they are. They must be ordered and scaled as those of the run, which "
            "`goodb data export` writes out."
        )
    if task != CLASSIFICATION:
        return _with_labels(replace(data, notes=tuple(notes)), tuple(class_names), name)
    exact = given.get("similar_values", trained.get("similar_values")) == "keep"
    return replace(_with_classes(data, tuple(class_names), exact), notes=tuple(notes))


def _check_layout(data: Dataset, trained: Mapping[str, Any] | None, name: str) -> None:
    if (data.packed is None) != (trained is None):
        ours = "whole graphs" if trained else "the nodes of a graph"
        raise UsageError(f"{name} has a label for each {data.noun}, and the run was trained on {ours}.")
    for key, own in data.packed.layout.items() if data.packed is not None and trained else ():
        if own != (expected := (trained or {})[key]):
            raise UsageError(
                f"The graphs of {name} are coded otherwise: their {key} are {own}, and the run's {expected}. Give x "
                "and edge_attr the columns and the type that they had in training: whole numbers are category codes."
            )


def unmatched_labels(data: Dataset, known: int) -> str | None:
    """Words on the labels that are none of the first `known` classes, which are the trained ones."""
    if data.task != CLASSIFICATION:
        return None
    y = np.concatenate([graph.y[is_labelled(graph.y)] for graph in data.graphs])
    if not (unseen := y[y >= known]).size:
        return None
    labels, classes = (
        first_few([repr(data.class_names[at]) for at in some], _LABELS_SHOWN)
        for some in (np.unique(unseen), range(known))
    )
    remedy = "If the classes are the same, name them as in training, in a table's labels or in the arrays' class_names."
    if len(unseen) == len(y):
        return f"No label ({labels}) matches a trained class ({classes}), so nothing is scored. {remedy}"
    return (
        f"{len(unseen):,} of the {len(y):,} labelled {data.noun}s have a label ({labels}) that matches no trained "
        f"class ({classes}). They count as errors. {remedy}"
    )


def _with_classes(data: Dataset, known: tuple[str, ...], exact: bool) -> Dataset:
    index = matching(data.class_names, known)
    if exact:
        index[~np.isin(data.class_names, known)] = -1
    unknown = np.flatnonzero(index < 0)
    index[unknown] = len(known) + np.arange(len(unknown))
    graphs = tuple(replace(graph, y=np.append(index, UNLABELLED)[graph.y]) for graph in data.graphs)
    return replace(data, graphs=graphs, class_names=(*known, *(data.class_names[one] for one in unknown)))


def _with_labels(data: Dataset, known: tuple[str, ...], name: str) -> Dataset:
    """By their names, or in their order if there are as many and no name contradicts that."""
    names, notes, order = data.class_names, data.notes, np.arange(data.num_classes)
    places = matching(list(map(bare_key, names)), list(map(bare_key, known)))
    are_numbered = bool(names) and names == tuple(map(str, order))
    if (places < 0).any() or (are_numbered and not data.encoding):
        theirs, ours = (first_few(list(map(repr, some)), _LABELS_SHOWN) for some in (names, known))
        if len(names) != len(known) or ((places >= 0) & (places != order)).any():
            raise UsageError(
                f"{name} has the labels {theirs}, and the run was trained on {ours}. Name them as in training, in a "
                "table's header or in the arrays' class_names."
            )
        if not are_numbered:
            notes = (*notes, f"The labels {theirs} of {name} are taken for the run's {ours}, in this order.")
        places = order
    graphs = []
    for graph in data.graphs:
        y = no_labels(graph.num_nodes, len(known))
        y[:, places] = graph.y
        graphs.append(replace(graph, y=y))
    return replace(data, graphs=tuple(graphs), class_names=known, notes=notes)
