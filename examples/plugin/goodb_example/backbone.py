import torch.nn.functional as F
from torch import nn

from good_backbones import Backbone, hookimpl
from good_backbones.nn import BatchNorm


class ResidualMean(Backbone):
    """Each layer adds a share of the transformed mean of a node's neighbours."""

    def __init__(
        self, in_channels, out_channels, hidden_channels=64, num_layers=2, dropout=0.5, norm=BatchNorm, share=0.5
    ):
        super().__init__()
        self.dropout, self.share = dropout, share
        self.encoder = nn.Linear(in_channels, hidden_channels)
        self.layers = nn.ModuleList(nn.Linear(hidden_channels, hidden_channels) for _ in range(num_layers))
        self.norms = nn.ModuleList(norm(hidden_channels) for _ in range(num_layers))
        self.head = nn.Linear(hidden_channels, out_channels)

    def forward(self, graph, tap):
        h = self.encoder(graph.x)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            h = tap(h + self.share * norm(layer(graph.mean_adjacency @ h)).relu())
            h = F.dropout(h, self.dropout, self.training)
        return self.head(h), h


@hookimpl
def register_backbones(register):
    register("ResidualMean", ResidualMean)
