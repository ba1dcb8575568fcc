"""Sparse products and fused operations. Each has compiled CPU kernels and a portable torch path for any device."""

from .activation import activate, batch_norm, dropout, product_of_activated
from .attention import edge_softmax
from .backend import portable
from .dense import dense_product, dense_products
from .features import Features
from .sparse import SparseMatrix
from .structure import Structure

__all__ = [
    "Features",
    "SparseMatrix",
    "Structure",
    "activate",
    "batch_norm",
    "dense_product",
    "dense_products",
    "dropout",
    "edge_softmax",
    "portable",
    "product_of_activated",
]
