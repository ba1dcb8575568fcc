"""Backbones whose every layer both transforms and propagates, and the MLP that only transforms."""

from functools import partial
from typing import Annotated

from good_backbones import UsageError
from good_backbones.api.contracts import NormFactory
from good_backbones.api.options import ADDED, Count, DropRate, Few
from good_backbones.nn import Activation, BatchNorm, Dense, GATLayer, GCNLayer, LayerFactory, LayerStack, SAGELayer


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
graph_sage = partial(_stack, SAGELayer)
mlp = partial(_stack, Dense)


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
) -> LayerStack:
    """Graph attention network (Veličković et al. 2018)."""
    if linear_head and output_heads != 1:
        raise UsageError("With linear_head, GAT has no output layer for model.output_heads to apply to.")
    return LayerStack(
        partial(GATLayer, heads=heads, dropout=attention_dropout),
        *(in_channels, hidden_channels, num_layers, out_channels),
        dropout=dropout,
        norm=norm,
        linear_head=linear_head,
        input_dropout=input_dropout,
        activation=activation,
        output_layer=partial(GATLayer, heads=output_heads, dropout=attention_dropout, average=True),
    )
