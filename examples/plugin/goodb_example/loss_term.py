from torch import nn

from good_backbones import Backbone, hookimpl


class SparseGates(Backbone):
    """Gates decide how much each node takes from its neighbours, and a loss term keeps them low."""

    def __init__(self, in_channels, out_channels, hidden_channels=64, gate_weight=0.01):
        super().__init__()
        self.gate_weight = gate_weight
        self.encoder = nn.Linear(in_channels, hidden_channels)
        self.gate = nn.Linear(hidden_channels, 1)
        self.head = nn.Linear(hidden_channels, out_channels)

    def forward(self, graph, tap):
        h = tap(self.encoder(graph.x).relu())
        gates = self.gate(h).sigmoid()
        h = tap(h + gates * (graph.mean_adjacency @ h))
        return self.head(h), h, {"gates": self.gate_weight * gates.mean()}


@hookimpl
def register_backbones(register):
    register("SparseGates", SparseGates)
