"""Wu, Zhao, Yang, Zhang, Nie, Jiang, Bian and Yan: SGFormer: Simplifying and Empowering Transformers for Large-Graph
Representations. NeurIPS 2023. The layout is that of PyG's model."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from good_backbones import Backbone, Graph, Tap, ops
from good_backbones.api.contracts import NormFactory, no_tap
from good_backbones.api.options import Count, DropRate, Share
from good_backbones.nn import BatchNorm, Finish, GCNLayer, Linear, NodeNorm


class LinearAttention(NodeNorm):
    """(V + Q KᵀV / n) / (1 + Q Kᵀ1 / n), for unit rows of Q and K. As a `NodeNorm`, it skips Mixup's extra nodes."""

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        keys = ops.by_rows(F.normalize, keys[: self.statistics_rows])
        summary, mean_key = keys.T @ values[: self.statistics_rows] / len(keys), keys.mean(dim=0, keepdim=True)

        def attend(queries: Tensor, values: Tensor) -> Tensor:
            queries = F.normalize(queries, dim=1)
            return (values + queries @ summary) / (1 + queries @ mean_key.T)

        return ops.by_rows(attend, queries, values)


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
        to_global, to_local = x.chunk(2, dim=1)
        start = self.global_start(to_global, tap)
        attended = self.attention(*self.projections(start).chunk(3, dim=1))
        far = self.global_finish(ops.by_rows(partial(torch.lerp, weight=0.5), start, attended), tap)
        near = initial = self.local_start(to_local, tap)
        for layer, finish in zip(self.layers, self.finishes, strict=True):
            near = ops.by_rows(torch.add, finish(layer(near, graph), tap), initial)
        state = ops.by_rows(partial(torch.lerp, weight=self.graph_weight), far, near)
        return self.head(state), state
