"""Protocols in which training, validation and test are separate graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from good_backbones import Dataset, NodeData, UsageError
from good_backbones.api.dataset import UNLABELLED
from good_backbones.data import distinct_edges, domain_values, mask_of

_ENVIRONMENTS = 10


def scored(graph: NodeData, split: str, among: np.ndarray | bool = True) -> NodeData:
    """`graph` with its labelled nodes, or those of them in the mask `among`, as its one split."""
    return replace(graph, masks={split: (graph.y != UNLABELLED) & among})


def protocol(graphs: Sequence[NodeData], symmetric: bool, **fields: Any) -> Dataset:
    if symmetric:
        graphs = [replace(graph, edge_index=distinct_edges(graph.edge_index, symmetric=True)) for graph in graphs]
    return Dataset.of(*graphs, info={"split": "EERM's", "edges": "symmetric" if symmetric else "directed"}, **fields)


def third_graph(source: str, target: str, names: tuple[str, ...]) -> str:
    if source == target:
        raise UsageError(f"dataset.source and dataset.target are both {source}. Give two of {names}.")
    (third,) = set(names) - {source, target}
    return third


def transfer(graphs: Sequence[NodeData], splits: Mapping[str, np.ndarray]) -> Dataset:
    """Of a source with the nodes of its `splits`, a graph for OOD validation and a target.

    The environments are deciles of degree, merged where one degree fills several.
    """
    source, third, target = graphs
    degree = domain_values(source, "degree")[splits["train"]]
    deciles = np.quantile(degree, np.arange(1, _ENVIRONMENTS) / _ENVIRONMENTS)
    env_id = np.full(source.num_nodes, -1)
    env_id[splits["train"]] = np.unique(np.searchsorted(deciles, degree), return_inverse=True)[1]
    return Dataset.of(
        replace(source, masks={name: mask_of(one, source.num_nodes) for name, one in splits.items()}, env_id=env_id),
        scored(third, "ood_val"),
        replace(scored(target, "ood_test"), is_target=True),
        info={"split": "generated", "edges": "symmetric"},
    )
