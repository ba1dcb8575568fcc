"""A node table and an edge table as a data set."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...api.dataset import CLASSIFICATION, Dataset, NodeData, is_labelled
from ...errors import UsageError, first_few, suggestion
from ..columns import FILLED, SUMMARY
from ..edges import RepeatedEdges
from ..encodings import READING, REORDERED
from ..splits.groups import MAX_GROUPS
from . import features
from .bookkeeping import without_bookkeeping
from .edge_features import has, options_for
from .edges import EdgeRows, look_up_edges
from .faults import all_faults, going_on
from .feature_columns import named_columns, read_feature, read_feature_columns
from .given_splits import find_split
from .known import KnownGraph, NodesBeside
from .labels import find_labels, named_labels, read_environments, read_y, with_own_split
from .names import IDS, LABELS
from .nodes import Nodes, Values
from .options import Shift, TableOptions, listed
from .periods import places_in_time
from .sources import open_tables
from .splitting import Order, check_shift, split_by_options, without_missing_domain
from .table import Column, name_key, quoted
from .tags import with_tag_lists
from .vectors import with_vectors

log = logging.getLogger(__name__)

FORMAT = 4
"""Of `Dataset.encoding`. Each is written in the lowest format that holds it, so that earlier releases can read it."""
_FORMAT_OF_KIND = {"text": 2, "duration": 3, "tags": 3, "edges": 3}
_ReadEdges = tuple[np.ndarray, np.ndarray | None, EdgeRows | None]
"""The distinct edges, their weights, and the table's rows if they have features."""
_TOTALS = ("total", "totals", "grand_total", "sum")


@contextmanager
def _sharing_memory() -> Iterator[None]:
    """With its own allocator, Arrow would keep what it frees from NumPy."""
    before = pa.default_memory_pool()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        yield
    finally:
        pa.set_memory_pool(before)


class Opened(NamedTuple):
    nodes: Nodes
    read_edges: Callable[..., _ReadEdges]
    is_directed: bool
    """As the source says."""


Opener = Callable[..., Opened]
"""Takes the options, the columns that are no vectors, the faults so far, and how a run's tables were read."""


def read_tables(
    folder: Any, options: TableOptions, shift: Shift, directed: bool | None, repeated: RepeatedEdges | None
) -> Dataset:
    """`folder` is any source that `holds_tables`."""
    return read_rows(partial(_open, folder), options, shift, directed, repeated)


@_sharing_memory()
def read_rows(
    opener: Opener, options: TableOptions, shift: Shift, directed: bool | None, repeated: RepeatedEdges | None
) -> Dataset:
    with all_faults() as faults:
        whole = [shift.domain, *listed(options.category_columns), *listed(options.text_columns)]
        nodes, read_edges, is_directed = opener(options, whole, faults)
        directed = is_directed if directed is None else directed
        labels = find_labels(nodes, _free_columns(nodes, []))
        free, domain = _free_columns(nodes, labels), _domain_column(nodes, shift, labels)
        free = {key: column for key, column in free.items() if column is not domain}
        split, env, shift = _given_split(nodes, free, shift)
        with going_on():
            y, names = read_y(nodes, labels, in_training=True)
        columns = read_feature_columns(nodes, nodes.candidates(free), domain)
        order: Order
        with going_on():
            along, order = (None, "alphabet") if domain is None else _read_domain(nodes, domain, labels, shift)
        with going_on():
            edge_index, weight, edge_rows = read_edges(directed, repeated, {})
        if faults and split is not None:  # for its own faults
            with_own_split(NodeData(np.zeros((len(nodes), 0)), np.zeros((2, 0)), np.zeros(len(nodes))), nodes, split)

    # The features are scaled by the training nodes, so the split comes first.
    graph = NodeData(np.zeros((len(nodes), 0), np.float32), edge_index, y, weight, node_ids=nodes.ids)
    graph = nodes.with_structure(graph if split is None else with_own_split(graph, nodes, split))
    info = {"split": "given", "edges": "directed" if directed else "symmetric", **_filled(columns)}
    dataset = _split(Dataset((graph,), names, info=info, task=options.task), nodes, shift, along, order, columns)
    (graph,) = dataset.graphs
    if env is not None:
        graph = replace(graph, env_id=read_environments(nodes, env, graph.masks["train"]))

    described = features.describe_all(nodes, columns, graph.masks["train"])
    version = max((_FORMAT_OF_KIND.get(feature["kind"], 1) for feature in described), default=2)
    encoding = {"format": version, "features": described, "directed": directed, "weighted": weight is not None}
    if not options.label_column and labels != named_labels(nodes.table, ["label"], options.task):
        encoding["labels"] = labels[0].name
    encoding |= {} if options.earlier_rules else {READING: _reading(nodes, labels, edge_rows)}
    if edge_rows and edge_rows.columns is not None:  # after the split, which so is the same without them
        of_edges = edge_rows.columns.describe(graph.masks["train"])
        encoding |= {"format": _FORMAT_OF_KIND["edges"], "edge_features": of_edges}
        graph = edge_rows.with_features(graph, of_edges, directed, repeated, nodes.table.notes)
    graph, encoding = nodes.encoded(replace(graph, x=_features(nodes, described, columns)), encoding, True)
    if graph.packed is not None:
        encoding |= {"format": FORMAT, "labels": list(dict.fromkeys(one.part_of or one.name for one in labels))}
    return replace(dataset, graphs=(graph,), encoding=encoding, notes=(*nodes.table.notes, *dataset.notes))


def read_tables_like(
    folder: Any,
    options: TableOptions,
    encoding: Mapping[str, Any],
    repeated: RepeatedEdges | None,
    known: KnownGraph | None = None,
) -> Dataset:
    """Other tables with the features of an earlier data set. They get no split and need no labels."""
    return read_rows_like(partial(_open, folder), options, encoding, repeated, known)


@_sharing_memory()
def read_rows_like(
    opener: Opener,
    options: TableOptions,
    encoding: Mapping[str, Any],
    repeated: RepeatedEdges | None,
    known: KnownGraph | None = None,
) -> Dataset:
    if encoding["format"] > FORMAT:
        raise UsageError(f"The run describes its features in format {encoding['format']}. Upgrade good-backbones.")
    described = [feature for feature in encoding["features"] if SUMMARY not in feature]
    kinds = {feature["column"]: feature["kind"] for feature in described}
    trained, options = encoding.get(READING, {}), replace(options, earlier_rules=READING not in encoding)
    with all_faults() as faults:
        nodes, read_edges, _ = opener(options, list(kinds), faults, trained)
        nodes.table = with_tag_lists(nodes.table, [name for name, kind in kinds.items() if kind == "tags"])
        used = [nodes.id_column, *(nodes.table.find(name) for name in kinds)]
        others = {key: column for key, column in nodes.table.columns.items() if column not in used}
        wanted = options.label_columns or replace(options, label_column=encoding.get("labels", "label")).label_columns
        labels = named_labels(replace(nodes.table, columns=others), wanted, options.task)
        columns = {}
        with going_on():
            y, names = read_y(nodes, labels)
        for name, kind in kinds.items():
            with going_on():
                columns[name] = read_feature(
                    nodes, name, nodes.table.column(name, "The run was trained with it."), kind
                )
        for vector in {one.part_of for one in others.values()} & {one.part_of for one in used if one} - {""}:
            nodes.table.notes.append(f"The lists in '{vector}' are longer than the run's. Check that they are alike.")
        ends = nodes if "graphs" in encoding else NodesBeside(nodes, known)
        edge_index, weight, edge_rows = read_edges(encoding["directed"], repeated, encoding, ends)
    splits = find_split(nodes, list(others.values()), None)[1]
    if "graphs" not in encoding and (unused := [one.name for one in others.values() if one not in (*labels, *splits)]):
        log.info("%s: not used, since they are not features of the run: %s.", nodes.table.path, first_few(unused, 8))
    graph = NodeData(_features(nodes, described, columns), edge_index, y, weight, node_ids=nodes.ids)
    if edge_rows:
        graph = edge_rows.with_features(
            graph, encoding["edge_features"], encoding["directed"], repeated, nodes.table.notes
        )
    info: dict[str, Any] = {**({"split": "unused"} if splits else {}), **_filled(columns)}
    info |= {REORDERED: True} if (np.diff(nodes.positions) < 0).any() else {}
    data = Dataset((graph,), names, info=info, task=options.task)
    data = ends.joined(data) if isinstance(ends, NodesBeside) else data
    graph, _ = nodes.encoded(data.graphs[0], encoding, False)
    reading = _reading(nodes, labels, edge_rows)
    reading["label_type"] = reading["label_type"] or trained.get("label_type")
    return replace(data, graphs=(graph,), encoding={**encoding, READING: reading}, notes=tuple(nodes.table.notes))


def _filled(columns: Mapping[str, Values]) -> dict[str, list[str]]:
    names = [name for name, one in columns.items() if one.kind in ("number", "date", "duration") and one.missing.any()]
    return {FILLED: names} if names else {}


def _reading(nodes: Nodes, labels: list[Column], edges: EdgeRows | None) -> dict[str, Any]:
    is_typed = nodes.table.unit == "row"  # a DataFrame or Parquet, and not the attributes of a graph's file
    label, label_type = labels[0] if labels and nodes.options.task == CLASSIFICATION else None, None
    if is_typed and label is not None and (label.dtype or label.levels) and not label.is_empty():
        label_type = {"dtype": label.dtype, "levels": list(label.levels or ()), "ordered": label.ordered}
    return {
        "ids": hashlib.sha256("\0".join(nodes.ids).encode()).hexdigest()[:16],
        "spelling": nodes.saved_spelling(),
        **({"edge_spelling": edges.columns.saved_spelling()} if edges and edges.columns is not None else {}),
        "id_type": nodes.id_column.dtype if is_typed else "",
        "label_type": label_type,
    }


def _open(
    source: Any, options: TableOptions, whole: list[str | None], faults: list[UsageError], trained: Any = None
) -> Opened:
    for option in (name for name in ("smiles_column", "feature_columns") if getattr(options, name) is not None):
        raise UsageError(f"dataset.{option} applies to a table of molecules or other whole graphs. Leave it out.")
    tables = open_tables(source, options)
    lost_rows, edge_table = bool(faults), tables.edges
    whole = [*whole, options.id_column, *options.label_columns, *listed(options.ignore_columns)]
    named = {name_key(name) for name in whole if name}
    table = without_bookkeeping(tables.nodes, options, named, in_training=trained is None)
    table = with_vectors(table, {*named, *IDS, *LABELS})
    own = options if options.edge_features is None else options_for(options, partial(has, table))
    nodes = Nodes(table, own, (trained or {}).get("spelling"), may_be_empty=trained is not None)

    def read_edges(
        directed: bool, repeated: RepeatedEdges | None, encoding: Mapping[str, Any], ends: Nodes = nodes
    ) -> _ReadEdges:
        """`encoding` is that of the run, and empty in training."""
        weighted = encoding.get("weighted")
        if lost_rows:  # their nodes would all be reported as unknown
            return np.zeros((2, 0), np.int64), None, None
        table = edge_table(nodes)
        last = nodes.positions == len(nodes.table) - 1
        for name in (name for name in nodes.ids[last] if name_key(name).rstrip(":") in _TOTALS):
            if not any(name in column.cells() for column in table.columns.values()):
                cause = f"{quoted(name)} has no edges and looks like a row of totals. Remove it."
                faults.insert(0, nodes.error(last, None, cause))  # its empty cells have made the others
        if weighted is None and not len(table):
            raise UsageError(f"{table.path} has a header and no edges.")
        path, rows = table.path, look_up_edges(table, ends, directed, weighted is not False, options, encoding)
        del table
        pa.default_memory_pool().release_unused()
        edge_index, weight = rows.merged(len(ends), directed, repeated)
        if weighted and weight is None and edge_index.size:
            raise UsageError(f"{path} has no column 'weight', and the run was trained with edge weights.")
        weight = np.zeros(0, np.float32) if weighted and weight is None else weight
        return edge_index, weight, None if rows.columns is None else rows

    return Opened(nodes, read_edges, tables.directed)


def _features(nodes: Nodes, described: list[Any], columns: Mapping[str, Values]) -> Any:
    return features.encode(nodes, described, columns) if described else np.zeros((len(nodes), 0), np.float32)


def _free_columns(nodes: Nodes, labels: list[Column]) -> dict[str, Column]:
    """By name, so that the order of the columns does not matter."""
    ignored = named_columns(nodes, "ignore_columns")
    if nodes.id_column in labels:
        raise UsageError(f"{nodes.table.path}: the column '{nodes.id_column.name}' cannot hold both ids and labels.")
    for column in (column for column in ignored if column in (nodes.id_column, *labels)):
        raise UsageError(f"dataset.ignore_columns names '{column.name}', which holds the ids or the labels.")
    taken = {nodes.id_column, *labels, *ignored}
    return {key: column for key, column in sorted(nodes.table.columns.items()) if column not in taken}


def _given_split(nodes: Nodes, free: dict[str, Column], shift: Shift) -> tuple[Column | None, Column | None, Shift]:
    """The columns of the split and of the environments, if they apply. All such columns leave `free`."""
    features = {*named_columns(nodes, "category_columns"), *named_columns(nodes, "text_columns")}
    candidates = [column for key, column in free.items() if column not in features or key == "split"]
    split, about, is_chosen = find_split(nodes, candidates, shift.split_seed if shift.shift_type is None else None)
    about += [env] if (env := free.get("env")) else []
    for key in [key for key, column in free.items() if column in about]:
        del free[key]
    shift = replace(shift, split_seed=0) if is_chosen else shift
    check_shift(shift, has_own_split=split is not None)
    if shift.shift_type is not None and (unused := [column.name for column in about if not column.is_empty()]):
        log.warning("The split is made anew, so these columns are not used: %s.", first_few(unused, 8))
    return split, None if env is None or env.is_empty() or shift.shift_type else env, shift


def _domain_column(nodes: Nodes, shift: Shift, labels: list[Column]) -> Column | None:
    if shift.domain is None:
        return None
    column = nodes.table.find(shift.domain)
    if column is None and shift.domain not in nodes.domains:
        names = [*nodes.domains, *(one.name for one in nodes.table.columns.values())]
        hint = suggestion(shift.domain, names)[:300]
        raise UsageError(f"{nodes.table.path} has no column '{shift.domain}' to use as the domain. {hint}")
    if column in labels:
        raise UsageError("The labels cannot be the domain: training would never see those of the test nodes.")
    return column


def _read_domain(nodes: Nodes, domain: Column, labels: list[Column], shift: Shift) -> tuple[Values, Order]:
    is_current = not nodes.options.earlier_rules
    is_declared = is_current and domain.ordered
    found = nodes.read(
        domain, "category" if is_declared or domain in named_columns(nodes, "category_columns") else None
    )
    if found.missing.any() and not shift.skip_missing_domain:
        labelled = is_labelled(read_y(nodes, labels)[0])
        if (without := found.missing & labelled).any():
            cause = (
                f"a labelled node has no domain ({without.sum():,} in all). Fill it in, or leave such nodes out with"
            )
            raise nodes.error(without, domain, f"{cause} --set dataset.skip_missing_domain=true.")
    if is_declared:
        return found, "declared"
    if found.kind == "duration" and len(np.unique(found.values)) <= MAX_GROUPS:  # they keep their names
        named = nodes.read(domain, "category")
        if not named.missing.all() and (named.missing == found.missing).all():
            return named.sorted_by(
                [found.values[(named.values == at).argmax()] for at in range(len(named.categories))]
            ), "time"
    if is_current and (places := places_in_time(found.categories)):
        return found.sorted_by(places), "time" if 1800 < places[0][0] < 2200 else "calendar"
    return found, "alphabet"


def _split(
    dataset: Dataset, nodes: Nodes, shift: Shift, along: Values | None, order: Order, columns: Mapping[str, Values]
) -> Dataset:
    (graph,), where = dataset.graphs, str(nodes.table.path)
    if along is None and shift.domain == "word":
        along = Values("number", features.row_sums(columns, len(nodes)))
    if along is None:
        return split_by_options(dataset, shift, where)
    values = np.round(along.values * 86_400_000).astype("datetime64[ms]") if along.kind == "date" else along.values
    dataset = replace(dataset, graphs=(replace(graph, columns={str(shift.domain): values}),))
    return split_by_options(
        without_missing_domain(dataset, along.missing, shift), shift, where, along.categories, order
    )
