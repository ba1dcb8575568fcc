"""The decoupled graph attention network. Equation numbers are those of the paper's section 4.1.

Guo, Wen, Jin, Guo, Tang and Chang: Investigating Out-of-Distribution Generalization of GNNs: An Architecture
Perspective. KDD 2024.

The paper has no edge features. Here their mean over a node's incoming edges joins its input in (8), and each edge's
own join its score in (9).
"""

import math
from importlib import import_module
from typing import Any

from torch import Tensor

from good_backbones import Backbone, Graph, Tap, ops
from good_backbones.api.contracts import NormFactory, no_tap
from good_backbones.api.options import Count, DropRate, Few, Share
from good_backbones.nn import Attention, BatchNorm, Finish, Linear

from .decoupled import HopSum, page_rank, page_rank_weights


def adaptive_operator(attention: Tensor, graph: Graph, gamma: float) -> ops.SparseMatrix:
    """The matrix of equation 10: (1 - γ) P + γ Â, where P is the attention averaged over its heads."""
    return graph.normalized_adjacency.blended(attention, share=1 - gamma)


class DGAT(Backbone):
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
        heads: Few = 2,
        attention_dropout: DropRate = 0.0,
        edge_dim: int = 0,
    ) -> None:
        super().__init__()
        self.hops, self.beta, self.gamma, self.input_dropout = num_layers, beta, gamma, input_dropout
        self.first = Linear(in_channels, hidden_channels)  # W_init
        self.finish = Finish(hidden_channels, norm, "relu", dropout)  # b_init or a norm, σ, dropout
        self.second = Linear(hidden_channels, hidden_channels if linear_head else out_channels, bias=True)  # W_0, b_0
        self.head = Linear(hidden_channels, out_channels, bias=True) if linear_head else None  # section 3.4's ablation
        head_channels = math.ceil(hidden_channels / heads)
        sizes = (hidden_channels, head_channels, heads)
        self.attention = Attention(*sizes, attention_dropout, edge_dim) if gamma < 1 else None
        self.edge_dim, self.edges = edge_dim, Linear(edge_dim, hidden_channels) if edge_dim else None  # W_e

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        z_init = self.transform(graph, tap)
        z = self.propagate(z_init, graph, tap)
        return (z, z_init) if self.head is None else (self.head(z), z)  # the loss applies the softmax of (10)

    def transform(self, graph: Graph, tap: Tap) -> Tensor:
        graph.require_edge_dim(self.edge_dim)
        return self.initial(graph.features.dropout(self.input_dropout, self.training), graph.mean_edge_attr, tap)

    def initial(self, x: ops.Features, mean_edge_attr: Tensor, tap: Tap = no_tap) -> Tensor:
        """(8) Z_init = σ(W_init X + W_e Ē + b_init)."""
        return self.finish(self.first(x) if self.edges is None else self.first(x) + self.edges(mean_edge_attr), tap)

    def read_out(self, z_init: Tensor) -> tuple[Tensor, Tensor]:
        """H, and each node's two terms of the attention score."""
        if self.attention is None:  # γ = 1
            return self.second(z_init), z_init[:, :0]
        h, scores = ops.dense_products(z_init, self.second.weight, self.attention.folded())
        return h + self.second.get_parameter("bias"), scores  # (8) H = W_0 Z_init + b_0

    def operator(self, scores: Tensor, graph: Graph) -> ops.SparseMatrix:
        """(9) P_ij = softmax over j of LeakyReLU(aᵀ[W Z_i ‖ W Z_j ‖ W' e_ij]), and of (10), (1 - γ) P + γ Â."""
        if self.attention is None:
            return graph.normalized_adjacency
        return self.attention.blended(scores, graph, share=1 - self.gamma)

    def propagate(self, initial: Tensor, graph: Graph, tap: Tap) -> Tensor:
        h, scores = self.read_out(initial)
        return page_rank(self.operator(scores, graph), h, self.beta, self.hops, tap)  # (10) Z ← (1 - β) Â Z + β H

    def logits_in_pieces(self, graph: Graph) -> Tensor:
        """The network works row by row, so that only H and the scores are ever held for all nodes."""
        graph.require_edge_dim(self.edge_dim)
        inputs = (graph.features, graph.mean_edge_attr)
        h, scores = self.finish.by_rows(lambda *rows: self.read_out(self.initial(*rows)), *inputs)
        z = page_rank(self.operator(scores, graph), h, self.beta, self.hops, no_tap)
        return z if self.head is None else self.head(z)

    def hop_sum(self, graph: Graph) -> HopSum:
        """Equation 10, unrolled."""
        z_init = self.transform(graph, no_tap)
        weights = z_init.new_tensor(page_rank_weights(self.beta, self.hops))
        h, scores = self.read_out(z_init)
        return HopSum(h, self.operator(scores, graph), weights, z_init)


def __getattr__(name: str) -> Any:
    if name not in ("CoupledLayer", "coupled_dgat"):  # released under this module's name
        raise AttributeError(name)
    return getattr(import_module(f"{__package__}.coupled_dgat"), name)
