"""The two further kinds of dropout in the published GAT (Veličković et al. 2018)."""

import torch
from torch import Tensor

from good_backbones import Graph, ops
from good_backbones.nn import GATLayer, State


class DroppingGATLayer(GATLayer):
    """Each head drops its own entries of the input, and the messages are dropped after they are scored."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int,
        dropout: float,
        average: bool = False,
        *,
        feature_rate: float,
        state_rate: float,
        message_rate: float,
        edge_dim: int = 0,
    ) -> None:
        super().__init__(in_channels, out_channels, heads, dropout, average, edge_dim)
        self.heads, self.feature_rate, self.state_rate, self.message_rate = (
            heads,
            feature_rate,
            state_rate,
            message_rate,
        )

    def forward(self, x: State, graph: Graph) -> Tensor:
        if not self.training:
            return super().forward(x, graph)
        messages = self._transformed(x)
        attention = self.attention(self.attention.scores(messages), graph)
        return self.aggregate(self.attention.edges_of(graph), attention, ops.dropout(messages, self.message_rate))

    def _transformed(self, x: State) -> Tensor:
        weight = self.attention.linear.weight
        values, rate = (x.values, self.feature_rate) if isinstance(x, ops.Features) else (x, self.state_rate)
        if not rate:
            return self.attention.linear(x)
        if isinstance(values, ops.SparseMatrix):  # one matrix for each head
            return values.with_values(ops.dropout(values.values.unsqueeze(1).repeat(1, self.heads), rate)) @ weight
        return torch.cat([ops.dropout(values, rate) @ part for part in weight.chunk(self.heads, dim=1)], dim=1)
