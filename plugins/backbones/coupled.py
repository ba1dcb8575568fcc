"""Backbones whose every layer both transforms and propagates, and the MLP that only transforms."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from good_backbones import UsageError
from good_backbones.api.contracts import NormFactory
from good_backbones.api.options import ADDED, Count, DropRate, Few
from good_backbones.nn import (
    Activation,
    BatchNorm,
    Dense,
    Finish,
    GATLayer,
    GCNLayer,
    LayerFactory,
    LayerStack,
    SAGELayer,
)

from .gat_dropout import DroppingGATLayer


def _stack(
    layer: LayerFactory,
    in_channels: int,
    out_channels: int,
    hidden_channels: Count = 64,
    num_layers: Count = 2,
    dropout: DropRate = 0.5,
    norm: NormFactory = BatchNorm,
    input_dropout: DropRate = 0.0,
    linear_head: bool = False,
    activation: Annotated[Activation, ADDED] = "relu",
) -> LayerStack:
    sizes = (in_channels, hidden_channels, num_layers, out_channels)
    return LayerStack(
        layer,
        *sizes,
        norm=norm,
        linear_head=linear_head,
        activation=activation,
        dropout=dropout,
        input_dropout=input_dropout,
    )


gcn = partial(_stack, GCNLayer, linear_head=True)
mlp = partial(_stack, Dense)


def graph_sage(
    in_channels: int,
    out_channels: int,
    hidden_channels: Count = 64,
    num_layers: Count = 2,
    dropout: DropRate = 0.5,
    norm: NormFactory = BatchNorm,
    input_dropout: DropRate = 0.0,
    linear_head: bool = False,
    activation: Annotated[Activation, ADDED] = "relu",
    edge_dim: int = 0,
) -> LayerStack:
    settings = (hidden_channels, num_layers, dropout, norm, input_dropout, linear_head, activation)
    return _stack(partial(SAGELayer, edge_dim=edge_dim), in_channels, out_channels, *settings)


def gat(
    in_channels: int,
    out_channels: int,
    hidden_channels: Count = 64,
    num_layers: Count = 2,
    dropout: DropRate = 0.5,
    norm: NormFactory = BatchNorm,
    input_dropout: DropRate = 0.0,
    linear_head: bool = False,
    heads: Few = 4,
    output_heads: Few = 1,
    attention_dropout: DropRate = 0.0,
    activation: Activation = "relu",
    message_dropout: Annotated[DropRate, ADDED] = 0.0,
    mask_per_head: Annotated[bool, ADDED] = False,
    edge_dim: int = 0,
) -> LayerStack:
    """Graph attention network (Veličković et al. 2018)."""
    if linear_head and output_heads != 1:
        raise UsageError("With linear_head, GAT has no output layer for model.output_heads to apply to.")
    layer: Callable[..., GATLayer] = GATLayer
    if message_dropout or mask_per_head:
        rates = (input_dropout, dropout) if mask_per_head else (0.0, 0.0)
        layer = partial(DroppingGATLayer, feature_rate=rates[0], state_rate=rates[1], message_rate=message_dropout)
    layer = partial(layer, dropout=attention_dropout, edge_dim=edge_dim)
    stack = LayerStack(
        partial(layer, heads=heads),
        *(in_channels, hidden_channels, num_layers, out_channels),
        dropout=dropout,
        norm=norm,
        linear_head=linear_head,
        input_dropout=input_dropout,
        activation=activation,
        output_layer=partial(layer, heads=output_heads, average=True),
    )
    if mask_per_head:  # the layers drop their own inputs
        stack.input_dropout = 0.0
        for finish in stack.finishes[:-1]:
            assert isinstance(finish, Finish)
            finish.dropout = 0.0
    return stack
