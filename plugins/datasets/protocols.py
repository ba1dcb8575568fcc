"""What EERM's protocols share: training, validation and test are separate graphs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from good_backbones import Dataset, NodeData
from good_backbones.api.dataset import UNLABELLED
from good_backbones.data import distinct_edges


def scored(graph: NodeData, split: str, among: np.ndarray | bool = True) -> NodeData:
    """`graph` with its labelled nodes, or those of them in the mask `among`, as its one split."""
    return replace(graph, masks={split: (graph.y != UNLABELLED) & among})


def protocol(graphs: Sequence[NodeData], symmetric: bool, **fields: Any) -> Dataset:
    if symmetric:
        graphs = [replace(graph, edge_index=distinct_edges(graph.edge_index, symmetric=True)) for graph in graphs]
    return Dataset.of(*graphs, info={"split": "EERM's", "edges": "symmetric" if symmetric else "directed"}, **fields)
