"""Wu, Zhao, Yang, Zhang, Nie, Jiang, Bian and Yan: SGFormer: Simplifying and Empowering Transformers for Large-Graph
Representations. NeurIPS 2023. The layout is that of PyG's model."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from good_backbones import Backbone, Graph, Tap
from good_backbones.api.contracts import NormFactory, no_tap
from good_backbones.api.options import Count, DropRate, Share
from good_backbones.nn import BatchNorm, Finish, GCNLayer, Linear, NodeNorm


class LinearAttention(NodeNorm):
    """(V + Q KᵀV / n) / (1 + Q Kᵀ1 / n), for unit rows of Q and K. As a `NodeNorm`, it skips Mixup's extra nodes."""

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        queries, keys = F.normalize(queries, dim=1), F.normalize(keys[: self.statistics_rows], dim=1)
        summary = keys.T @ values[: self.statistics_rows] / len(keys)
        return (values + queries @ summary) / (1 + queries @ keys.mean(dim=0, keepdim=True).T)


class SGFormer(Backbone):
    """One layer of linear attention over all nodes, beside a GCN (Wu et al. 2023)."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden_channels: Count = 64,
        num_layers: Count = 2,
        dropout: DropRate = 0.5,
        norm: NormFactory = BatchNorm,
        input_dropout: DropRate = 0.0,
        graph_weight: Share = 0.8,
    ) -> None:
        super().__init__()
        width, self.input_dropout, self.graph_weight = hidden_channels, input_dropout, graph_weight
        self.first = Linear(in_channels, 2 * width)  # both branches' first layers, in one pass over the features
        self.global_start = Finish(width, nn.LayerNorm, "relu", dropout)
        self.global_finish = Finish(width, nn.LayerNorm, "relu", dropout, bias=False)
        self.projections = Linear(width, 3 * width)
        self.attention = LinearAttention()
        self.local_start = Finish(width, norm, "relu", dropout)
        self.layers = nn.ModuleList(GCNLayer(width, width) for _ in range(num_layers))
        self.finishes = nn.ModuleList(Finish(width, norm, "relu", dropout) for _ in range(num_layers))
        self.head = Linear(width, out_channels, bias=True)

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        x = self.first(graph.features.dropout(self.input_dropout, self.training))
        to_global, to_local = (half.contiguous() for half in x.chunk(2, dim=1))
        start = self.global_start(to_global, tap)
        attended = self.attention(*self.projections(start).chunk(3, dim=1))
        far = self.global_finish((start + attended) / 2, tap)
        near = initial = self.local_start(to_local, tap)
        for layer, finish in zip(self.layers, self.finishes, strict=True):
            near = finish(layer(near, graph), tap) + initial
        state = torch.lerp(far, near, self.graph_weight)
        return self.head(state), state
