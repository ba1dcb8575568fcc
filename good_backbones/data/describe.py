"""What a data set and its split look like, and what in them could mislead."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..api.dataset import CLASSIFICATION, SPLITS, Dataset, NodeData, is_labelled, no_labels
from ..api.mapped import edge_blocks
from ..errors import UsageError, first_few
from .columns import Columns, feature_sources
from .notes.cautions import cautions
from .splits.shifts import domain_values

FORMAT = 1
_DOMAINS_SHOWN = 4

Members = Sequence[tuple[int, np.ndarray]]
"""A set of nodes, as masks over the graphs with these indices."""


def describe(dataset: Dataset, domain: str | None = None) -> dict[str, Any]:
    """What `goodb data describe --json` prints. A split that the data set lacks has the size None."""
    graphs = dataset.graphs
    counts = [_edge_counts(graph) for graph in graphs]
    values, classes = _domain_of(graphs, domain), dataset.class_names if dataset.task == CLASSIFICATION else ()
    in_order = np.flatnonzero(is_labelled(graphs[0].y))
    if graphs[0].domain_id is not None:
        in_order = in_order[graphs[0].domain_id[in_order].argsort()]

    def summary(members: Members) -> dict[str, Any]:
        y = np.concatenate([graphs[index].y[mask] for index, mask in members])
        edges = np.sum([counts[index][:, mask].sum(axis=1) for index, mask in members], axis=0)
        degree, comparable, alike = edges.tolist()
        first, mask = members[0]
        spanned = None if values is None or first else values[in_order[mask[in_order]]]
        return {
            "nodes": len(y),
            "class_counts": np.bincount(y[is_labelled(y)], minlength=len(classes)).tolist() if classes else [],
            **({} if classes else {"labels": dict(zip(dataset.class_names, map(_label_facts, y.T), strict=True))}),
            "mean_degree": degree / len(y),
            **whole_graph_sizes(dataset, members),
            "homophily": alike / comparable if comparable else None,
            **({} if spanned is None else {"domain_values": _span(spanned)}),
        }

    members = {
        split: [(i, g.masks[split]) for i, g in enumerate(graphs) if np.any(g.masks.get(split))] for split in SPLITS
    }
    by_split = {split: summary(nodes) for split, nodes in members.items() if nodes}
    whole = summary([(index, np.ones(graph.num_nodes, bool)) for index, graph in enumerate(graphs)])
    environments = _environments(graphs, members["train"])
    notes, columns = cautions(dataset), Columns.of(dataset)
    return {
        "format": FORMAT,
        **whole,
        "edges": sum(graph.edge_index.shape[1] for graph in graphs),
        "features": dataset.num_features,
        "feature_columns": dict(Counter(name for name in columns.names if name not in columns.computed)),
        **_edge_features(dataset),
        "task": dataset.task,
        "classes": len(classes),
        "class_names": list(classes),
        "unlabelled": sum(int((~is_labelled(graph.y)).sum()) for graph in graphs),
        "metric": dataset.metric,
        "info": dict(dataset.info),
        "splits": {split: row_count(by_split[split]) if split in by_split else None for split in SPLITS},
        "by_split": by_split,
        "environments": {name: summary(nodes) for name, nodes in environments.items()},
        "graphs": [_sizes(graph, index) for index, graph in enumerate(graphs)],
        "inductive": _inductive_sizes(graphs),
        "notes": notes,
        "warnings": notes,
        **whole_graph_sizes(dataset),
        **({key: dataset.packed.layout[key] for key in ("features", "edge_features")} if dataset.packed else {}),
    }


def whole_graph_sizes(dataset: Dataset, members: Members | None = None) -> dict[str, Any]:
    """Where the rows are whole graphs: how many there are, with their nodes and edges in all."""
    packs = [graph.packed for graph in dataset.graphs if graph.packed is not None]
    if not packs:
        return {}
    parts = [(one, slice(None)) for one in packs] if members is None else [(packs[at], some) for at, some in members]
    sizes, edges = (
        np.concatenate([getattr(one, name)[some] for one, some in parts]) for name in ("sizes", "edge_counts")
    )
    counts = {"graphs": len(sizes), "nodes": int(sizes.sum()), "edges": int(edges.sum())}
    return counts if members is None else {**counts, "mean_degree": counts["edges"] / counts["nodes"]}


def row_count(summary: dict[str, Any]) -> int:
    return summary.get("graphs", summary["nodes"])


def _label_facts(column: np.ndarray) -> dict[str, Any]:
    """Of a label that is 0 or 1, the mean is the share of positives."""
    known = column[~np.isnan(column)].astype(np.float64)
    statistics = {name: float(getattr(known, name)()) if len(known) else None for name in ("mean", "std", "min", "max")}
    is_binary = bool(np.isin(known, (0, 1)).all())
    return {"count": len(known), "missing": len(column) - len(known), "binary": is_binary, **statistics}


def _edge_features(dataset: Dataset) -> dict[str, Any]:
    columns = dict(Counter(feature_sources(dataset.encoding.get("edge_features", ()))))
    return {"edge_features": dataset.edge_dim, "edge_feature_columns": columns} if dataset.edge_dim else {}


def _edge_counts(graph: NodeData) -> np.ndarray:
    """For each node, its outgoing edges: all, those that join it to another labelled node, and those within a class."""
    counts = np.zeros((3, graph.num_nodes), np.int64)
    y = graph.y if graph.y.ndim == 1 else no_labels(graph.num_nodes)
    for source, target in edge_blocks(graph.edge_index):
        own, other = y[source], y[target]
        comparable = is_labelled(own) & is_labelled(other) & (source != target)
        for row, kind in zip(counts, (source, source[comparable], source[comparable & (own == other)]), strict=True):
            row += np.bincount(kind, minlength=graph.num_nodes)
    return counts


def _domain_of(graphs: Sequence[NodeData], domain: str | None) -> np.ndarray | None:
    if (
        domain is None
        or (domain == "scaffold" and domain not in graphs[0].columns)
        or not all(graph.is_target for graph in graphs[1:])
    ):
        return None
    try:
        return domain_values(graphs[0], domain)
    except UsageError:  # GOOD's files hold the split, and not what it was made from
        return None


def _span(values: np.ndarray) -> str:
    """The range of numbers or dates, or the first few texts."""
    if values.dtype.kind not in "iufM":
        return first_few(list(map(str, dict.fromkeys(values.tolist()))), _DOMAINS_SHOWN)
    ends = np.unique(np.sort(values)[[0, -1]])
    dates = values.dtype.kind == "M"
    return " to ".join(np.datetime_as_string(ends, "auto") if dates else (f"{end:.10g}" for end in ends))


def _environments(graphs: Sequence[NodeData], training: Members) -> dict[str, Members]:
    (index, mask), env_id = training[0], graphs[training[0][0]].env_id
    if len(training) > 1 or env_id is None:
        return {graphs[i].name or str(env): [(i, nodes)] for env, (i, nodes) in enumerate(training)}
    return {str(env): [(index, mask & (env_id == env))] for env in np.unique(env_id[mask])}


def _sizes(graph: NodeData, index: int) -> dict[str, Any]:
    return {
        "name": graph.name or f"graph {index}",
        "nodes": graph.num_nodes,
        "edges": graph.edge_index.shape[1],
        "splits": {split: int(graph.masks[split].sum()) for split in SPLITS if split in graph.masks},
        "is_target": graph.is_target,
    }


def _inductive_sizes(graphs: Sequence[NodeData]) -> dict[str, dict[str, int]] | None:
    """The graph that training, OOD validation and OOD test each see. None for a transductive split."""
    arrivals = [(graph.arrival, graph.edge_index) for graph in graphs if graph.arrival is not None]
    if not arrivals:
        return None
    nodes = np.concatenate([arrival for arrival, _ in arrivals])
    stages = (arrival[block].max(axis=0) for arrival, edge_index in arrivals for block in edge_blocks(edge_index))
    edges = sum((np.bincount(one.astype(np.int64), minlength=3) for one in stages), np.zeros(3, np.int64))
    return {
        split: {"nodes": int((nodes <= stage).sum()), "edges": int(edges[: stage + 1].sum())}
        for stage, split in enumerate(("train", "ood_val", "ood_test"))
    }
