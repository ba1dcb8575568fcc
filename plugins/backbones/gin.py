"""Xu, Hu, Leskovec and Jegelka: How Powerful are Graph Neural Networks? ICLR 2019. In the form that GOOD gives it."""

from typing import Any

import torch
from torch import Tensor, nn

from good_backbones import Backbone, Graph, Tap, ops
from good_backbones.api.contracts import NormFactory, no_tap
from good_backbones.api.options import GRAPH_LEVEL, Count, DropRate, Pooling
from good_backbones.nn import BatchNorm, Finish, Linear, State


class GIN(Backbone):
    """Sums the neighbours, with their edges' features, and passes that through an MLP (Xu et al. 2019)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden_channels: Count = 128,
        num_layers: Count = 3,
        dropout: DropRate = 0.1,
        norm: NormFactory = BatchNorm,
        readout: Pooling = "mean",
        edge_dim: int = 0,
    ) -> None:
        super().__init__()
        self.readout = readout
        self.embedding = Linear(in_channels, hidden_channels, glorot=True) if edge_dim else None
        widths = [hidden_channels if edge_dim else in_channels, *[hidden_channels] * (num_layers - 1)]
        self.layers = nn.ModuleList(GINLayer(width, hidden_channels, edge_dim, norm) for width in widths)
        self.finishes = nn.ModuleList(
            Finish(hidden_channels, norm, None if 0 < index == num_layers - 1 else "relu", dropout)
            for index in range(num_layers)
        )
        self.head = Linear(hidden_channels, out_channels, bias=True)

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        state = graph.features if self.embedding is None else self.embedding(graph.features)
        features = graph.pooled(self._through_layers(state, graph, tap), self.readout)
        return self.head(features), features

    def _through_layers(self, state: State, graph: Graph, tap: Tap) -> Tensor:
        for layer, finish in zip(self.layers, self.finishes, strict=True):
            state = finish(layer(state, graph), tap)
        assert isinstance(state, Tensor)
        return state


class VirtualGIN(GIN):
    """GIN with a virtual node in each graph, which all its nodes read and write (Gilmer et al. 2017)."""

    task_levels = (GRAPH_LEVEL,)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden_channels: Count = 128,
        num_layers: Count = 3,
        dropout: DropRate = 0.1,
        norm: NormFactory = BatchNorm,
        readout: Pooling = "mean",
        edge_dim: int = 0,
    ) -> None:
        super().__init__(in_channels, out_channels, hidden_channels, num_layers, dropout, norm, readout, edge_dim)
        self.start = nn.Parameter(torch.zeros(1, hidden_channels)) if num_layers > 1 else None
        if num_layers > 2:
            self.update = nn.Sequential(
                *(Linear(hidden_channels, 2 * hidden_channels), Finish(2 * hidden_channels, norm)),
                *(Linear(2 * hidden_channels, hidden_channels), Finish(hidden_channels, norm, dropout=dropout)),
            )

    def _through_layers(self, state: State, graph: Graph, tap: Tap) -> Tensor:
        states = self.finishes[0](self.layers[0](state, graph), tap)
        virtual: Any = self.start
        for index in range(1, len(self.layers)):
            shared = virtual if index == 1 else graph.members.transposed @ virtual
            states = self.finishes[index](self.layers[index](states + shared, graph), tap)
            if index < len(self.layers) - 1:
                virtual = self.update(virtual + graph.pooled(states, "sum"))
        return states


class GINLayer(nn.Module):
    """MLP(x_v + Σ_u m_uv). The message is x_u, or with edge features ReLU(x_u + W e_uv) (Hu et al. 2020)."""

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int, norm: NormFactory) -> None:
        super().__init__()
        self.edge_dim, self.edges = edge_dim, Linear(edge_dim, in_channels, glorot=True) if edge_dim else None
        self.first, self.between = Linear(in_channels, 2 * out_channels), Finish(2 * out_channels, norm)
        self.second = Linear(2 * out_channels, out_channels)

    def forward(self, x: State, graph: Graph) -> Tensor:
        graph.require_edge_dim(self.edge_dim)
        if self.edges is not None and graph.edge_attr is not None and isinstance(x, Tensor):
            summed = ops.edge_message_sum(x, graph.edge_index, graph.edge_attr, self.edges.weight, graph.edge_weight)
            return self.between.by_rows(lambda rows: self.second(self.between(self.first(rows))), summed)
        # The input may be sparse and wide, so it is transformed before it is summed.
        states, first = (x, self.first) if isinstance(x, Tensor) else (self.first(x), nn.Identity())
        return self.between.by_rows(
            lambda edges, own: self.second(self.between(first(own + edges @ states))), graph.adjacency, states
        )
