"""The decoupled graph attention network (Guo et al. 2024), and its coupled ablation."""

import math
from functools import partial

import torch
from torch import Tensor, nn

from good_backbones import Graph, Tap, ops
from good_backbones.api.contracts import NormFactory
from good_backbones.api.options import Count, DropRate, Share
from good_backbones.nn import Attention, BatchNorm, LayerStack, Linear
from good_backbones.nn.layers import State

from .decoupled import APPNP, page_rank


def adaptive_operator(attention: Tensor, graph: Graph, gamma: float) -> ops.SparseMatrix:
    """(1 - γ) P + γ Â, where P is the attention averaged over its heads."""
    fixed = graph.normalized_adjacency
    values = gamma * fixed.values
    for head in attention.unbind(dim=1):  # a sum or a product along so short an axis is several times slower
        values.add_(head, alpha=(1 - gamma) / attention.shape[1])
    return fixed.with_values(values)


class DGAT(APPNP):
    """An MLP, then PageRank hops over a blend of learned attention and the fixed Â (Guo et al. 2024)."""

    def __init__(
        self,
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
        heads: Count = 2,
        attention_dropout: DropRate = 0.0,
    ) -> None:
        sizes = (in_channels, out_channels, hidden_channels, num_layers)
        super().__init__(*sizes, dropout, norm, input_dropout, linear_head, beta)
        self.gamma = gamma
        head_channels = math.ceil(hidden_channels / heads)
        self.attention = Attention(hidden_channels, head_channels, heads, attention_dropout) if gamma < 1 else None

    def propagate(self, initial: Tensor, graph: Graph, tap: Tap) -> Tensor:
        if self.attention is None:
            return super().propagate(initial, graph, tap)
        # One product gives H and the attention scores, so the wide Z_init is read once.
        weights = [self.second.weight, self.attention.folded()]
        both = ops.product_of_activated(initial, torch.cat(weights, dim=1))
        start, scores = both.split([weight.shape[1] for weight in weights], dim=1)
        operator = adaptive_operator(self.attention(scores, graph), graph, self.gamma)
        return page_rank(operator, start + self.second.bias, self.beta, self.hops, tap)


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
            operator = adaptive_operator(self.attention(state @ self.attention.folded(), graph), graph, self.gamma)
        return torch.lerp(operator @ state, state, self.beta)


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
    heads: Count = 2,
    attention_dropout: DropRate = 0.0,
) -> LayerStack:
    """DGAT without decoupling: transformation and attention propagation alternate in each layer."""
    layer = partial(CoupledLayer, beta=beta, gamma=gamma, heads=heads, attention_dropout=attention_dropout)
    sizes = (in_channels, hidden_channels, num_layers, out_channels)
    return LayerStack(layer, *sizes, dropout=dropout, norm=norm, linear_head=linear_head, input_dropout=input_dropout)
