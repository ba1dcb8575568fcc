"""How much a model relies on a column, measured without labels."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ...api.graph import Graph
from ...api.inference import Predictor
from ...ops import Features
from ..subsets import Subset

_MOST_VALUES = 2**25


class Resampling:
    """Gives a column of the target values from training, which shows its worth also where it is empty or stuck."""

    def __init__(self, restore: Callable[[Graph], Predictor], subset: Subset, variation: float) -> None:
        """`variation` is how far the predictions on validation are from their mean."""
        self._restore, self._subset, self._variation = restore, subset, variation

    def __call__(self, features: np.ndarray, known: np.ndarray, of_edges: bool = False) -> float:
        """The mean change of the predictions, over `variation`. It is 1 or more if they follow this column alone."""
        graph, nodes, predictor, before = self._unchanged
        values = (graph.edge_attr if of_edges and graph.edge_attr is not None else graph.x).cpu().numpy().copy()
        rows = np.arange(len(values)) if of_edges else nodes.cpu().numpy()
        values[np.ix_(rows, features)] = known[np.random.default_rng(0).integers(len(known), size=len(rows))]
        if of_edges:
            other = graph.with_edges(graph.edge_index, graph.edge_weight, False, torch.tensor(values).to(graph.device))
        else:
            other = graph.with_features(Features.from_array(values).to(graph.device))
        after = _values(predictor, other, nodes)
        return float((after - before).abs().sum(dim=1).mean()) / self._variation

    @cached_property
    def _unchanged(self) -> tuple[Graph, Tensor, Predictor, Tensor]:
        graph, nodes = self._subset.graph.excerpt, self._subset.nodes
        if graph is not self._subset.graph:
            nodes = torch.arange(graph.num_nodes, device=graph.device)
        if graph.num_nodes > (most := _MOST_VALUES // graph.features.shape[1]):
            graph = graph.subgraph(nodes[:most])
            nodes = torch.arange(graph.num_nodes, device=graph.device)
        predictor = self._restore(graph)
        return graph, nodes, predictor, _values(predictor, graph, nodes)


def _values(predictor: Predictor, graph: Graph, nodes: Tensor) -> Tensor:
    return predictor.task.decode(predictor.evaluate_logits(graph)[nodes].double())
