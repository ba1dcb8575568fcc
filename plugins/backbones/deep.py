"""Backbones that hold their accuracy at depth, by initial residuals and identity mapping."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from good_backbones import Backbone, Graph, Tap, ops
from good_backbones.api.contracts import NormFactory, no_tap
from good_backbones.api.options import Count, DropRate, Few, NonNegative, Share
from good_backbones.nn import Attention, Finish, Linear, NoNorm


class GCNII(Backbone):
    """Each layer restarts from the first state with share α, and its weights stay near I (Chen et al. 2020)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden_channels: Count = 64,
        num_layers: Count = 8,
        dropout: DropRate = 0.5,
        norm: NormFactory = NoNorm,
        input_dropout: DropRate = 0.0,
        alpha: Share = 0.1,
        theta: Share = 0.5,
        layer_weight_decay: NonNegative = 0.01,
    ) -> None:
        super().__init__()
        self.input_dropout, self.alpha, self.theta = input_dropout, alpha, theta
        self.layer_weight_decay = layer_weight_decay
        self.first = Linear(in_channels, hidden_channels)
        self.start = Finish(hidden_channels, norm)
        self.layers = nn.ModuleList(Linear(hidden_channels, hidden_channels) for _ in range(num_layers))
        self.finishes = nn.ModuleList(Finish(hidden_channels, norm, "relu", dropout, bias=False) for _ in self.layers)
        self.head = Linear(hidden_channels, out_channels, bias=True)
        self.dropout = dropout

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        initial = self.start(self.first(graph.features.dropout(self.input_dropout, self.training)), tap)
        state = ops.dropout(initial, self.dropout, self.training)
        operator = self.operator(state, graph)
        operator = operator.with_values((1 - self.alpha) * operator.values)
        identity = torch.eye(initial.shape[1], dtype=initial.dtype, device=initial.device)
        for depth, (layer, finish) in enumerate(zip(self.layers, self.finishes, strict=True), start=1):
            weight = torch.lerp(identity, layer.get_parameter("weight"), math.log(self.theta / depth + 1))
            state = finish(ops.dense_product((operator @ state).add_(initial, alpha=self.alpha), weight), tap)
        return self.head(state), state

    def operator(self, initial: Tensor, graph: Graph) -> ops.SparseMatrix:
        return graph.normalized_adjacency

    def parameter_groups(self) -> list[dict[str, Any]]:
        inner = list(self.layers.parameters())
        outer = [parameter for name, parameter in self.named_parameters() if not name.startswith("layers.")]
        return [{"params": outer}, {"params": inner, "weight_decay": self.layer_weight_decay}]


class DeepAttention(GCNII):
    """GCNII's layers over DGAT's operator: attention from the first state, blended with Â by γ."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden_channels: Count = 64,
        num_layers: Count = 8,
        dropout: DropRate = 0.5,
        norm: NormFactory = NoNorm,
        input_dropout: DropRate = 0.0,
        alpha: Share = 0.1,
        theta: Share = 0.5,
        layer_weight_decay: NonNegative = 0.01,
        gamma: DropRate = 0.5,
        heads: Few = 2,
        attention_dropout: DropRate = 0.0,
    ) -> None:
        sizes = (in_channels, out_channels, hidden_channels, num_layers)
        super().__init__(*sizes, dropout, norm, input_dropout, alpha, theta, layer_weight_decay)
        self.gamma = gamma
        self.attention = Attention(hidden_channels, math.ceil(hidden_channels / heads), heads, attention_dropout)

    def operator(self, initial: Tensor, graph: Graph) -> ops.SparseMatrix:
        return self.attention.blended(initial @ self.attention.folded(), graph, 1 - self.gamma)
