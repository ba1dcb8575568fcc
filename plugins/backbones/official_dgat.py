"""DGAT in the form of its authors' code, which differs from their paper. `dgat.py` has the paper's."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.utils import softmax

from good_backbones import Backbone, Graph, Tap, UsageError, ops
from good_backbones.api.contracts import NormFactory, no_tap
from good_backbones.api.options import Count, DropRate, Few, Share
from good_backbones.nn import BatchNorm, Finish, Linear

from .dgat import adaptive_operator


class DynamicAttention(nn.Module):
    """GATv2's, with one matrix for both ends: the softmax over j of aᵀ LeakyReLU(W x_i + W x_j)."""

    def __init__(self, in_channels: int, head_channels: int, heads: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, heads * head_channels, bias=True, glorot=True)
        bound = math.sqrt(6 / (heads + head_channels))
        self.vectors = nn.Parameter(torch.empty(heads, head_channels).uniform_(-bound, bound))

    def forward(self, x: Tensor, edges: ops.Structure) -> tuple[Tensor, Tensor]:
        """The attention, `[entries, heads]`, and the messages W x."""
        messages = self.linear(x)

        def attend(edges: ops.Structure, own: Tensor) -> Tensor:
            pairs = F.leaky_relu(own.index_select(0, edges.row).add_(messages.index_select(0, edges.col)), 0.2, True)
            scores = pairs @ torch.block_diag(*self.vectors.unsqueeze(2))
            return softmax(scores, edges.row.long(), num_nodes=len(own))

        return ops.by_entries(attend, edges, messages), messages


class OfficialDGAT(Backbone):
    """DGAT as its authors' code has it: attention from a two-layer GATv2, and Â's share decaying as γ^k."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden_channels: Count = 64,
        num_layers: Count = 2,
        dropout: DropRate = 0.5,
        norm: NormFactory = BatchNorm,
        input_dropout: DropRate = 0.0,
        beta: Share = 0.2,
        gamma: DropRate = 0.5,
        heads: Few = 2,
        attention_dropout: DropRate = 0.0,
    ) -> None:
        super().__init__()
        if heads > hidden_channels:
            raise UsageError(f"dim_hidden {hidden_channels} is too narrow for {heads} heads. Raise it.")
        self.hops, self.beta, self.gamma = num_layers, beta, gamma
        self.input_dropout, self.attention_dropout = input_dropout, attention_dropout
        self.first = Linear(in_channels, hidden_channels)
        self.finish = Finish(hidden_channels, norm, "relu", dropout)
        self.second = Linear(hidden_channels, out_channels, bias=True)
        inner = hidden_channels // heads * heads
        self.inner_attention = DynamicAttention(hidden_channels, inner // heads, heads)
        self.inner_finish = Finish(inner, norm, "elu", dropout)
        self.attention = DynamicAttention(inner, out_channels, heads)

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        z_init = self.finish(self.first(graph.features.dropout(self.input_dropout, self.training)), tap)
        if (weighted := graph).edge_weight is not None:
            graph = weighted.cached("unweighted", lambda: weighted.with_edges(weighted.edge_index))
        edges = graph.neighbourhoods
        inner, messages = self.inner_attention(z_init, edges)
        inner = ops.dropout(inner, self.attention_dropout, self.training)
        p, _ = self.attention(self.inner_finish(ops.SparseMatrix(edges, inner) @ messages, tap), edges)
        z = h = self.second(z_init)
        for hop in range(1, self.hops + 1):
            z = tap((adaptive_operator(p, graph, self.gamma**hop) @ z).lerp_(h, self.beta))
        return z, z_init
