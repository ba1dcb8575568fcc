"""A data set's nodes, in the sets that are predicted together."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import torch
from torch import Tensor

from ..api.dataset import Dataset, NodeData, is_labelled
from ..api.graph import Graph
from ..api.graph_set import GraphSet
from ..api.inference import Target
from ..data.edges import edges_among, induced
from ..data.linking import KNOWN_NODES
from ..data.rows import dense
from ..ops import Features
from ..ops.streamed import read_only

UNSPLIT = ""
_ARRIVAL = {"train": 0, "id_val": 0, "id_test": 0, "ood_val": 1}


@dataclass(frozen=True, eq=False)
class Subset:
    """The nodes of one split in one graph."""

    split: str
    index: int
    """Of the graph in its data set."""
    name: str
    graph: Graph
    nodes: Tensor
    rows: np.ndarray
    """The nodes' numbers in the data set. They differ from `nodes` where an inductive split hides others."""
    y: Tensor
    is_target: bool
    """Adaptations apply to it."""

    @property
    def key(self) -> str:
        return f"{self.index}/{self.split}"

    @property
    def target(self) -> Target:
        return Target(self.graph, self.nodes)

    @property
    def is_scored(self) -> bool:
        return self.split != UNSPLIT and len(self._labelled) > 0

    def part(self, some: Tensor | slice, split: str) -> "Subset":
        rows = self.rows[some if isinstance(some, slice) else some.numpy()]
        return replace(self, split=split, nodes=self.nodes[some], rows=rows, y=self.y[some])

    def data_in(self, dataset: Dataset) -> NodeData:
        """Its graph in the data set's numbering, without the edges that an inductive split hides from it."""
        data = dataset.graphs[self.index]
        if data.arrival is None or self.graph.num_nodes == data.num_nodes:
            return data
        seen, kept = edges_among(data.edge_index, data.arrival <= _ARRIVAL[self.split], np.arange(data.num_nodes))
        attr = None if data.edge_attr is None else data.edge_attr[kept]
        return replace(data, edge_index=seen, edge_weight=None, edge_attr=attr)

    def labelled(self, values: Tensor) -> Tensor:
        """Of one row for each node, the rows of those with a label."""
        return values if len(self._labelled) == len(values) else values[self._labelled.to(values.device)]

    @cached_property
    def _labelled(self) -> Tensor:
        return is_labelled(self.y).nonzero()[:, 0]


def subsets_of(dataset: Dataset, device: torch.device, as_new: bool = False) -> list[Subset]:
    """Every node, once. With `as_new`, each graph is one target, whatever split it has."""
    has_shift = any(data.is_target or {"ood_val", "ood_test"} & data.masks.keys() for data in dataset.graphs)
    targets = {"ood_val", "ood_test"} if has_shift or as_new else {"id_val", "id_test"}
    subsets = []
    for index, data in enumerate(dataset.graphs):
        whole = as_new or data.is_target
        known = dataset.info.get(KNOWN_NODES, 0) if data.is_target else 0  # the target's neighbours in the source
        masks = {"ood_test": np.arange(data.num_nodes) >= known} if whole else dict(data.masks)
        masks[UNSPLIT] = ~np.any([np.zeros(data.num_nodes, bool), *masks.values()], axis=0)
        view = cache(partial(_view, data, device))
        for split, mask in masks.items():
            if mask.any():
                graph, visible = view(None if whole or data.arrival is None else _ARRIVAL.get(split))
                nodes, y = (to_tensor(one, device) for one in (np.flatnonzero(mask[visible]), data.y[mask]))
                if data.packed is not None:  # so that a pass runs over these graphs alone
                    graph, nodes = graph.subgraph(nodes), torch.arange(len(nodes), device=device)
                is_target = split in targets or (split == UNSPLIT and bool(targets & masks.keys()) and not known)
                name = data.name or f"graph {index}"
                subsets.append(Subset(split, index, name, graph, nodes, np.flatnonzero(mask), y, is_target))
    return subsets


def to_graph(data: NodeData, device: torch.device) -> Graph:
    if data.packed is not None:
        return GraphSet(torch.tensor(dense(data.x), device=device), data.packed, np.arange(data.num_nodes))
    edges = data.edge_index
    edge_index = read_only(np.require(edges, np.int64, "C" if isinstance(edges, np.memmap) else ["C", "W"]))
    weight = None if data.edge_weight is None else torch.tensor(data.edge_weight, dtype=torch.float32)
    attr = None if data.edge_attr is None else torch.tensor(data.edge_attr, dtype=torch.float32)
    return Graph(Features.from_array(data.x), edge_index, weight, attr).to(device)


def to_tensor(values: np.ndarray, device: torch.device) -> Tensor:
    """Indices, or columns of labels."""
    return torch.tensor(values, dtype=torch.long if values.ndim == 1 else torch.float32, device=device)


def _view(data: NodeData, device: torch.device, stage: int | None) -> tuple[Graph, np.ndarray | slice]:
    """The graph of the nodes that have arrived by `stage`, and which those are."""
    if stage is None or data.arrival is None:
        return to_graph(data, device), slice(None)
    return to_graph(induced(data, data.arrival <= stage), device), data.arrival <= stage
