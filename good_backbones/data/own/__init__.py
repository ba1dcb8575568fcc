"""The user's own graph: tables, arrays or a PyG `Data`."""

from .reader import read_own_graph

__all__ = ["read_own_graph"]
