"""Wu, Nie, Yang, Bao and Yan: Graph Out-of-Distribution Generalization via Causal Intervention. WWW 2024."""

from functools import partial
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from good_backbones import Backbone, Graph, Tap, ops
from good_backbones.api.contracts import NormFactory, Terms, no_tap
from good_backbones.api.options import Count, DropRate, Few, NonNegative, Positive
from good_backbones.nn import Finish, Linear, NoNorm


class CaNet(Backbone):
    """Each layer mixes experts by a gate that infers a node's environment (Wu et al. 2024)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden_channels: Count = 64,
        num_layers: Count = 2,
        dropout: DropRate = 0.2,
        norm: NormFactory = NoNorm,
        input_dropout: DropRate = 0.2,
        experts: Few = 3,
        gate: Literal["node", "graph"] = "node",
        temperature: Positive = 1.0,
        gate_weight: NonNegative = 1.0,
    ) -> None:
        super().__init__()
        self.input_dropout, self.temperature, self.gate_weight = input_dropout, temperature, gate_weight
        self.graph_gate, width = gate == "graph", hidden_channels
        self.first = Linear(in_channels, width)
        self.start = Finish(width, norm, "relu", dropout)
        gate_inputs = 2 * width if self.graph_gate else width
        self.gates = nn.ModuleList(Linear(gate_inputs, experts, bias=not self.graph_gate) for _ in range(num_layers))
        self.experts = nn.ModuleList(Linear(2 * width, experts * width) for _ in range(num_layers))
        self.finishes = nn.ModuleList(Finish(width, norm, "relu", dropout, bias=False) for _ in range(num_layers))
        self.head = Linear(width, out_channels, bias=True)

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor, Terms]:
        operator = graph.cached("normalised without loops", lambda: _without_loops(graph))
        h = self.start(self.first(graph.features.dropout(self.input_dropout, self.training)), tap)
        terms = []
        for gate, experts, finish in zip(self.gates, self.experts, self.finishes, strict=True):
            h, term = ops.by_rows(partial(self._mix, gate, experts), operator @ h, h)
            h = finish(h, tap)
            terms.append(term.mean())
        return self.head(h), h, {"gate": self.gate_weight * torch.stack(terms).mean()}

    def _mix(self, gate: nn.Module, experts: nn.Module, around: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        """The new state, and each node's part of the gate's loss."""
        both = torch.cat([around, h], dim=1)
        logits = gate(both if self.graph_gate else h)
        e = F.gumbel_softmax(logits, self.temperature) if self.training else logits.softmax(dim=1)
        term = (e * logits.log_softmax(dim=1)).sum(dim=1)
        return h + (e.unsqueeze(2) * experts(both).unflatten(1, (e.shape[1], -1))).sum(dim=1), term


def _without_loops(graph: Graph) -> ops.SparseMatrix:
    """D^-½ A D^-½, with in-degrees. A node without an incoming edge sends nothing."""
    structure, weights = graph.adjacency.structure, graph.adjacency.values
    degree = structure.row_sums(weights)
    scale = degree.masked_fill(degree == 0, torch.inf).rsqrt()
    return ops.SparseMatrix(structure, scale[structure.row] * weights * scale[structure.col])
