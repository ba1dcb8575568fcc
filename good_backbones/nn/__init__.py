"""Pieces that plugins share."""

from importlib import import_module
from typing import Any

from .energy import DEFAULT_RIDGE, inverse_covariance, scale_free_energy
from .energy import energy as mahalanobis_energy
from .layers import Activation, Attention, Dense, Finish, GATLayer, GCNLayer, Linear, SAGELayer, State
from .norms import BatchNorm, NodeNorm, NoNorm
from .reversal import reverse_gradient
from .stack import LayerFactory, LayerStack

__all__ = [
    "DEFAULT_RIDGE",
    "Activation",
    "Attention",
    "BatchNorm",
    "Dense",
    "Finish",
    "GATLayer",
    "GCNLayer",
    "LayerFactory",
    "LayerStack",
    "Linear",
    "NoNorm",
    "NodeNorm",
    "SAGELayer",
    "State",
    "inverse_covariance",
    "mahalanobis_energy",
    "reverse_gradient",
    "scale_free_energy",
]


def __getattr__(name: str) -> Any:
    if name != "TwoBranch":  # released here, and now part of Mixup
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.two_branch").TwoBranch
