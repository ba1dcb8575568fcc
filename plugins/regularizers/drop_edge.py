import torch
from torch import Tensor

from good_backbones import Graph, Regularizer
from good_backbones.api.options import DropRate


class DropEdge(Regularizer):
    """Drops each edge with probability `rate` in every training pass (Rong et al. 2020)."""

    def __init__(self, rate: DropRate = 0.2, both_directions: bool = True) -> None:
        super().__init__()
        self.rate = rate
        self.both_directions = both_directions

    def edit(self, graph: Graph) -> Graph:
        if not self.rate:
            return graph
        kept = torch.rand(graph.num_edges, device=graph.device) >= self.rate
        if self.both_directions:  # one draw per pair of nodes, so that an undirected graph stays one
            kept = kept[graph.cached("node pairs", lambda: _pair_of_each_edge(graph))]
        return graph.keep_edges(kept)


def _pair_of_each_edge(graph: Graph) -> Tensor:
    low, high = graph.edge_index.aminmax(dim=0)
    return (low * graph.num_nodes + high).unique(return_inverse=True)[1]
