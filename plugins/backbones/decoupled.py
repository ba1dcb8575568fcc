"""Backbones that keep transformation and propagation apart."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from good_backbones import Backbone, Graph, Tap
from good_backbones.api.contracts import NormFactory, no_tap
from good_backbones.api.options import Count, DropRate, Share
from good_backbones.nn import BatchNorm, Finish, Linear
from good_backbones.ops import SparseMatrix, by_rows, lerp_


class HopSum(NamedTuple):
    """A backbone's state before its head, as Σ weights[k] · operatorᵏ · start. Matcha changes the weights."""

    start: Tensor
    operator: SparseMatrix
    weights: Tensor
    features: Tensor


def page_rank_weights(restart: float, hops: int) -> list[float]:
    return [*(restart * (1 - restart) ** hop for hop in range(hops)), (1 - restart) ** hops]


class Decoupled(Backbone):
    """Two linear layers, and then `num_layers` hops: in label space, or with `linear_head` on hidden states."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden_channels: int,
        num_layers: int,
        dropout: float,
        norm: NormFactory,
        input_dropout: float,
        linear_head: bool,
    ) -> None:
        super().__init__()
        self.hops = num_layers
        self.input_dropout = input_dropout
        self.first = Linear(in_channels, hidden_channels)
        self.finish = Finish(hidden_channels, norm, "relu", dropout)
        self.second = Linear(hidden_channels, hidden_channels if linear_head else out_channels, bias=True)
        self.head = Linear(hidden_channels, out_channels, bias=True) if linear_head else None

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        initial = self.finish(self.first(graph.features.dropout(self.input_dropout, self.training)), tap)
        state = self.propagate(initial, graph, tap)
        return (state, initial) if self.head is None else (self.head(state), state)

    def propagate(self, initial: Tensor, graph: Graph, tap: Tap) -> Tensor:
        """The second linear layer and the hops."""
        raise NotImplementedError

    def _start_in_pieces(self, graph: Graph) -> Tensor:
        """The network works row by row, so that only its output is ever held for all nodes."""
        return self.finish.by_rows(lambda x: self.second(self.finish(self.first(x))), graph.features)

    def _logits(self, state: Tensor) -> Tensor:
        return state if self.head is None else self.head(state)

    def _hop_sum(self, graph: Graph, weights: Tensor) -> HopSum:
        initial = self.finish(self.first(graph.features.dropout(self.input_dropout, self.training)))
        return HopSum(self.second(initial), graph.normalized_adjacency, weights, initial)


def page_rank(operator: SparseMatrix, start: Tensor, restart: float, hops: int, tap: Tap) -> Tensor:
    """Z ← (1 - β) · operator · Z + β · start."""
    state = start
    for _ in range(hops):
        state = tap(lerp_(operator @ state, start, restart))
    return state


class APPNP(Decoupled):
    """An MLP, then personalised PageRank with restart β (Gasteiger et al. 2019)."""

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
    ) -> None:
        sizes = (in_channels, out_channels, hidden_channels, num_layers)
        super().__init__(*sizes, dropout, norm, input_dropout, linear_head)
        self.beta = beta

    def propagate(self, initial: Tensor, graph: Graph, tap: Tap) -> Tensor:
        return page_rank(graph.normalized_adjacency, self.second(initial), self.beta, self.hops, tap)

    def logits_in_pieces(self, graph: Graph) -> Tensor:
        start = self._start_in_pieces(graph)
        return self._logits(page_rank(graph.normalized_adjacency, start, self.beta, self.hops, no_tap))

    def hop_sum(self, graph: Graph) -> HopSum:
        return self._hop_sum(graph, self.second.weight.new_tensor(page_rank_weights(self.beta, self.hops)))


class GPRGNN(Decoupled):
    """An MLP, then a learned weighting of the hops that starts as PageRank with restart α (Chien et al. 2021)."""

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
        alpha: Share = 0.1,
    ) -> None:
        sizes = (in_channels, out_channels, hidden_channels, num_layers)
        super().__init__(*sizes, dropout, norm, input_dropout, linear_head)
        self.hop_weights = nn.Parameter(torch.tensor(page_rank_weights(alpha, num_layers)))

    def propagate(self, initial: Tensor, graph: Graph, tap: Tap) -> Tensor:
        return self._weighted_hops(self.second(initial), graph, tap)

    def logits_in_pieces(self, graph: Graph) -> Tensor:
        return self._logits(self._weighted_hops(self._start_in_pieces(graph), graph, no_tap))

    def _weighted_hops(self, state: Tensor, graph: Graph, tap: Tap) -> Tensor:
        total = by_rows(self.hop_weights[0].mul, state)
        for weight in self.hop_weights[1:]:
            state = tap(graph.normalized_adjacency @ state)
            total.addcmul_(weight, state)
        return total

    def hop_sum(self, graph: Graph) -> HopSum:
        return self._hop_sum(graph, self.hop_weights)

    def parameter_groups(self) -> list[dict[str, Any]]:
        others = [parameter for parameter in self.parameters() if parameter is not self.hop_weights]
        return [{"params": others}, {"params": [self.hop_weights], "weight_decay": 0.0}]


class SGC(Backbone):
    """`num_layers` hops, then an MLP (Wu et al. 2019, in the form of the DGAT paper's section 3.1)."""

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
    ) -> None:
        super().__init__()
        self.hops = num_layers
        self.input_dropout = input_dropout
        self.first = Linear(in_channels, hidden_channels)
        self.finish = Finish(hidden_channels, norm, "relu", dropout)
        self.second = Linear(hidden_channels, hidden_channels) if linear_head else None
        self.second_finish = Finish(hidden_channels, norm, None, dropout) if linear_head else None
        self.output = Linear(hidden_channels, out_channels, bias=True)

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        # (ÂᴷX)W = Âᴷ(XW), and this way round a bag of words stays sparse.
        state = self.first(graph.features.dropout(self.input_dropout, self.training))
        for _ in range(self.hops):
            state = tap(graph.normalized_adjacency @ state)
        state = self.finish(state, tap)
        if self.second is not None and self.second_finish is not None:
            state = self.second_finish(self.second(state), tap)
        return self.output(state), state
