"""Yang et al.: Analyzing Learned Molecular Representations for Property Prediction. JCIM 2019. As in chemprop 2."""

import torch
from torch import Tensor

from good_backbones import Backbone, Graph, Tap, ops
from good_backbones.api.contracts import no_tap
from good_backbones.api.options import GRAPH_LEVEL, Count, DropRate, Pooling
from good_backbones.nn import Finish, Linear
from good_backbones.ops import SparseMatrix

_USUAL_SUM = 100


class DMPNN(Backbone):
    """Chemprop's network. Its states live on directed bonds, and no message turns straight back (Yang et al. 2019)."""

    task_levels = (GRAPH_LEVEL,)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden_channels: Count = 300,
        num_layers: Count = 3,
        dropout: DropRate = 0.0,
        readout: Pooling = "sum",
        edge_dim: int = 0,
    ) -> None:
        super().__init__()
        self.num_layers, self.dropout, self.readout, self.edge_dim = num_layers, dropout, readout, edge_dim
        self.start = Linear(in_channels + edge_dim, hidden_channels)
        self.update = Linear(hidden_channels, hidden_channels) if num_layers > 1 else None
        self.atoms = Linear(in_channels + hidden_channels, hidden_channels)
        self.atoms_finish = Finish(hidden_channels, dropout=dropout)
        self.hidden = Linear(hidden_channels, hidden_channels)
        self.hidden_finish = Finish(hidden_channels, dropout=dropout)
        self.head = Linear(hidden_channels, out_channels, bias=True)

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        graph.require_edge_dim(self.edge_dim)
        inputs = graph.x.index_select(0, graph.edge_index[0])
        start = self.start(torch.cat([inputs, graph.edge_attr], dim=1) if self.edge_dim else inputs)  # type: ignore[list-item]
        arriving, onward = SparseMatrix(graph.incoming, graph.adjacency.values), _onward(graph)
        bonds = start.relu()
        for _ in range(self.num_layers - 1):
            bonds = self.update(onward @ bonds).add_(start)  # type: ignore[misc]
            bonds = ops.activate(bonds, relu=True, rate=self.dropout * self.training)
        atoms = self.atoms_finish(self.atoms(torch.cat([graph.x, arriving @ bonds], dim=1)), tap)
        pooled = graph.pooled(atoms, self.readout) / (_USUAL_SUM if self.readout == "sum" else 1)
        features = self.hidden_finish(self.hidden(pooled))
        return self.head(features), features


def _onward(graph: Graph) -> SparseMatrix:
    """Row u→v holds the edges into u, with their weights. That of v→u is zero."""
    structure, entries = graph.incoming.select_rows(graph.edge_index[0])
    goes_on = structure.col != graph.reverse_edges.index_select(0, structure.row)
    return SparseMatrix(structure, graph.adjacency.values.index_select(0, entries) * goes_on)
