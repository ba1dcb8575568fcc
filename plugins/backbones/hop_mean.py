"""GRAND's propagation (Feng et al. 2020) over attention. A wide neighbourhood makes up for dropped feature rows."""

from torch import Tensor

from good_backbones import Backbone, Graph, Tap, ops
from good_backbones.api.contracts import NormFactory, no_tap
from good_backbones.api.options import Count, DropRate, Few
from good_backbones.nn import Attention, Finish, Linear, NoNorm


class HopMean(Backbone):
    """The mean of Pᵏ X W over k = 0 to `num_layers`, then a linear classifier. P is DGAT's operator."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden_channels: Count = 32,
        num_layers: Count = 8,
        dropout: DropRate = 0.5,
        norm: NormFactory = NoNorm,
        input_dropout: DropRate = 0.0,
        gamma: DropRate = 0.5,
        heads: Few = 1,
    ) -> None:
        super().__init__()
        self.hops, self.gamma, self.input_dropout = num_layers, gamma, input_dropout
        self.first = Linear(in_channels, hidden_channels, glorot=True)
        self.attention = Attention(hidden_channels, hidden_channels, heads)
        self.finish = Finish(hidden_channels, norm, "relu", dropout)
        self.head = Linear(hidden_channels, out_channels, bias=True, glorot=True)

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        total = start = self.first(graph.features.dropout(self.input_dropout, self.training))
        operator = self.attention.blended(start @ self.attention.folded(), graph, 1 - self.gamma)
        for _ in range(self.hops):  # Horner's rule
            total = tap((operator @ total).add_(start))
        state = self.finish(ops.by_rows(lambda rows: rows / (self.hops + 1), total), tap)
        return self.head(state), state
