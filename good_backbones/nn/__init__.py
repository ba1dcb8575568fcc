"""Pieces that plugins share."""

from .layers import Attention, Dense, Finish, GATLayer, GCNLayer, Linear, SAGELayer
from .norms import BatchNorm, NodeNorm, NoNorm
from .reversal import reverse_gradient
from .stack import LayerStack
from .two_branch import TwoBranch

__all__ = [
    "Attention",
    "BatchNorm",
    "Dense",
    "Finish",
    "GATLayer",
    "GCNLayer",
    "LayerStack",
    "Linear",
    "NoNorm",
    "NodeNorm",
    "SAGELayer",
    "TwoBranch",
    "reverse_gradient",
]
