"""What a data set and its split look like, and what in them could mislead."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from pandas.util import hash_array

from ..api.dataset import SPLITS, UNLABELLED, Dataset, NodeData
from ..errors import UsageError, first_few
from .cautions import cautions
from .own.features import source_columns
from .shifts import domain_values

FORMAT = 1
_VALUES_PER_CHUNK = 2**22
_NAMES_IN_A_WARNING = 8
_DOMAINS_SHOWN = 4

Members = Sequence[tuple[int, np.ndarray]]
"""A set of nodes, as masks over the graphs with these indices."""


def describe(dataset: Dataset, domain: str | None = None) -> dict[str, Any]:
    """What `goodb data describe --json` prints. A split that the data set lacks has the size None."""
    graphs = dataset.graphs
    counts = [_edge_counts(graph) for graph in graphs]
    values = _domain_of(graphs, domain)

    def summary(members: Members) -> dict[str, Any]:
        y = np.concatenate([graphs[index].y[mask] for index, mask in members])
        edges = np.sum([counts[index][:, mask].sum(axis=1) for index, mask in members], axis=0)
        degree, comparable, alike = edges.tolist()
        return {
            "nodes": len(y),
            "class_counts": np.bincount(y[y != UNLABELLED], minlength=dataset.num_classes).tolist(),
            "mean_degree": degree / len(y),
            "homophily": alike / comparable if comparable else None,
            **({} if values is None else {"domain_values": _span(values[members[0][1] & (graphs[0].y != UNLABELLED)])}),
        }

    members = {split: [(i, g.masks[split]) for i, g in enumerate(graphs) if split in g.masks] for split in SPLITS}
    by_split = {split: summary(nodes) for split, nodes in members.items() if nodes}
    whole = summary([(index, np.ones(graph.num_nodes, bool)) for index, graph in enumerate(graphs)])
    environments = _environments(graphs, members["train"])
    return {
        "format": FORMAT,
        **whole,
        "edges": sum(graph.edge_index.shape[1] for graph in graphs),
        "features": dataset.num_features,
        "feature_columns": dict(Counter(source_columns(dataset))),
        "classes": dataset.num_classes,
        "class_names": list(dataset.class_names),
        "unlabelled": whole["nodes"] - sum(whole["class_counts"]),
        "metric": dataset.metric,
        "info": dict(dataset.info),
        "splits": {split: by_split[split]["nodes"] if split in by_split else None for split in SPLITS},
        "by_split": by_split,
        "environments": {name: summary(nodes) for name, nodes in environments.items()},
        "graphs": [_sizes(graph, index) for index, graph in enumerate(graphs)],
        "warnings": [
            *_absent_classes(dataset.class_names, whole["class_counts"], by_split["train"]["class_counts"]),
            *_duplicated_rows(graphs, members),
            *cautions(dataset),
        ],
    }


def _edge_counts(graph: NodeData) -> np.ndarray:
    """For each node, its outgoing edges: all, those that join it to another labelled node, and those within a class."""
    source, target = graph.edge_index
    own, other = graph.y[source], graph.y[target]
    comparable = (own != UNLABELLED) & (other != UNLABELLED) & (source != target)
    kinds = (source, source[comparable], source[comparable & (own == other)])
    return np.stack([np.bincount(kind, minlength=graph.num_nodes) for kind in kinds])


def _domain_of(graphs: Sequence[NodeData], domain: str | None) -> np.ndarray | None:
    if domain is None or len(graphs) > 1:
        return None
    try:
        return domain_values(graphs[0], domain)
    except UsageError:  # GOOD's files hold the split, and not what it was made from
        return None


def _span(values: np.ndarray) -> str:
    """The range of numbers or dates, or the first few texts."""
    distinct = np.unique(values)
    if values.dtype.kind not in "iufM":
        return first_few(list(map(str, distinct)), _DOMAINS_SHOWN)
    ends = np.unique(distinct[[0, -1]])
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
    }


def _absent_classes(names: Sequence[str], overall: list[int], training: list[int]) -> list[str]:
    absent = {name: count for name, count, seen in zip(names, overall, training, strict=True) if count and not seen}
    if not absent:
        return []
    listed = ", ".join(f"'{name}'" for name in list(absent)[:_NAMES_IN_A_WARNING])
    more = f" and {len(absent) - _NAMES_IN_A_WARNING} more" if len(absent) > _NAMES_IN_A_WARNING else ""
    subject = f"Classes {listed}{more} are" if len(absent) > 1 else f"Class {listed} is"
    return [f"{subject} absent from training. That concerns {sum(absent.values()):,} of the labelled nodes."]


def _duplicated_rows(graphs: Sequence[NodeData], members: Mapping[str, Members]) -> list[str]:
    def rows(split: str) -> tuple[np.ndarray, np.ndarray]:
        """A hash of each node's features, and one of its features and label."""
        hashes = np.concatenate([_row_hashes(graphs[i].x, np.flatnonzero(mask)) for i, mask in members[split]])
        return hashes, hashes + np.concatenate([graphs[i].y[mask] for i, mask in members[split]]).astype(np.uint64)

    training, warnings = rows("train"), []
    for split in filter(members.get, ("id_test", "ood_test")):
        test = rows(split)
        copies, with_label = (int(np.isin(*pair).sum()) for pair in zip(test, training, strict=True))
        if with_label:
            warnings.append(
                f"{copies:,} of the {len(test[0]):,} {split} nodes duplicate the features of a training node, and "
                f"{with_label:,} its label too. If they are copies, the score is too high."
            )
    return warnings


def _row_hashes(x: np.ndarray | sp.csr_matrix, nodes: np.ndarray) -> np.ndarray:
    """64 bits a row: the sum of the hashes of its nonzero entries, so dense and sparse rows agree."""
    per_row = x.shape[1] if isinstance(x, np.ndarray) else x.nnz / x.shape[0]
    hashes = []
    for chunk in np.array_split(nodes, 1 + int(len(nodes) * per_row / _VALUES_PER_CHUNK)):
        rows = sp.csr_matrix(x[chunk], dtype=np.float32)
        rows.eliminate_zeros()
        entries = hash_array(rows.indices.astype(np.uint64) << np.uint64(32) | rows.data.view(np.uint32))
        hashes.append(np.diff(np.concatenate([np.zeros(1, np.uint64), entries.cumsum()])[rows.indptr]))
    return np.concatenate(hashes)
