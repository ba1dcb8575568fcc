"""The ablation of DGAT that transforms and propagates in turn."""

import math
from functools import partial

from torch import Tensor, nn

from good_backbones import Graph
from good_backbones.api.contracts import NormFactory
from good_backbones.api.options import Count, DropRate, Few, Share
from good_backbones.nn import Attention, BatchNorm, LayerStack, Linear, State


class CoupledLayer(nn.Module):
    """A linear layer and one of DGAT's hops, with attention from that layer's output."""

    def __init__(
        self, in_channels: int, out_channels: int, beta: float, gamma: float, heads: int, attention_dropout: float
    ) -> None:
        super().__init__()
        self.beta, self.gamma = beta, gamma
        self.linear = Linear(in_channels, out_channels, glorot=True)
        head_channels = math.ceil(out_channels / heads)
        self.attention = Attention(out_channels, head_channels, heads, attention_dropout) if gamma < 1 else None

    def forward(self, x: State, graph: Graph) -> Tensor:
        state = self.linear(x)
        operator = graph.normalized_adjacency
        if self.attention is not None:
            operator = self.attention.blended(state @ self.attention.folded(), graph, 1 - self.gamma)
        return (operator @ state).lerp_(state, self.beta)


def coupled_dgat(
    in_channels: int,
    out_channels: int,
    hidden_channels: Count = 64,
    num_layers: Count = 2,
    dropout: DropRate = 0.5,
    norm: NormFactory = BatchNorm,
    input_dropout: DropRate = 0.0,
    linear_head: bool = False,
    beta: Share = 0.2,
    gamma: Share = 0.5,
    heads: Few = 2,
    attention_dropout: DropRate = 0.0,
) -> LayerStack:
    """DGAT without decoupling: transformation and attention propagation alternate in each layer."""
    layer = partial(CoupledLayer, beta=beta, gamma=gamma, heads=heads, attention_dropout=attention_dropout)
    sizes = (in_channels, hidden_channels, num_layers, out_channels)
    return LayerStack(layer, *sizes, dropout=dropout, norm=norm, linear_head=linear_head, input_dropout=input_dropout)
