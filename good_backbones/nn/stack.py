"""One layer loop for every backbone that alternates transformation and propagation."""

from collections.abc import Callable
from itertools import pairwise

from torch import Tensor, nn

from ..api.contracts import Backbone, NormFactory, Tap, no_tap
from ..api.graph import Graph
from .layers import Activation, Finish, Linear, State

LayerFactory = Callable[[int, int], nn.Module]


class LayerStack(Backbone):
    """Layers called as `layer(x, graph)`, each followed by norm, activation and dropout.

    Without a head, the last layer gives the logits. With one, all layers are hidden, and as in GOOD the last of several
    has no activation.
    """

    def __init__(
        self,
        layer: LayerFactory,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int,
        *,
        dropout: float,
        norm: NormFactory,
        linear_head: bool,
        input_dropout: float = 0.0,
        activation: Activation = "relu",
        output_layer: LayerFactory | None = None,
    ) -> None:
        super().__init__()
        num_hidden = num_layers if linear_head else num_layers - 1
        widths = [in_channels, *[hidden_channels] * num_hidden]
        self.input_dropout = input_dropout
        self.layers = nn.ModuleList(layer(before, after) for before, after in pairwise(widths))
        self.finishes = nn.ModuleList(
            Finish(hidden_channels, norm, None if 0 < index == num_layers - 1 else activation, dropout)
            for index in range(num_hidden)
        )
        self.head = Linear(hidden_channels, out_channels, bias=True) if linear_head else None
        if not linear_head:
            self.layers.append((output_layer or layer)(widths[-1], out_channels))
            self.finishes.append(Finish(out_channels, activation=None))

    def forward(self, graph: Graph, tap: Tap = no_tap) -> tuple[Tensor, Tensor]:
        state: State = graph.features.dropout(self.input_dropout, self.training)
        for layer, finish in zip(self.layers, self.finishes, strict=True):
            before, state = state, finish(layer(state, graph), tap)
        assert isinstance(state, Tensor)
        if self.head is not None:
            return self.head(state), state
        return state, before if isinstance(before, Tensor) else state
