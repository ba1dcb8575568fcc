"""Make a network for whole graphs of one for nodes."""

from typing import Any

from torch import Tensor

from ..api.contracts import Backbone, Tap, no_tap
from ..api.graph import Graph
from ..api.options import Pooling
from .layers import Finish, Linear
from .norms import BatchNorm


class Pooled(Backbone):
    """The node backbone's output, which is `width` wide, then batch norm and ReLU, the read-out and a linear head.

    Without that ReLU, a network that ends in linear hops, as DGAT does, would lose nearly all structure in the mean.
    """

    def __init__(self, nodes: Backbone, width: int, out_channels: int, readout: Pooling) -> None:
        super().__init__()
        self.nodes, self.readout = nodes, readout
        self.finish, self.head = Finish(width, BatchNorm), Linear(width, out_channels, bias=True)

    def forward(self, graph: Graph, tap: Tap = no_tap) -> Any:
        states: Tensor
        states, _, *terms = self.nodes(graph, tap)
        features = graph.pooled(self.finish(states, tap), self.readout)
        return self.head(features), features, *terms

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [*self.nodes.parameter_groups(), {"params": [*self.finish.parameters(), *self.head.parameters()]}]
