"""Input features, which stay sparse where they are a bag of words."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.utils.weak import WeakIdKeyDictionary

from . import dense, sparse
from .activation import dropout
from .sparse import SparseMatrix
from .structure import Structure

SPARSE_BELOW = 0.15
"""The share of non-zero values below which the sparse product is the faster one."""


class Features:
    """A constant `[nodes, width]` matrix. `features @ weight` is the first layer's product."""

    def __init__(self, values: Tensor | SparseMatrix) -> None:
        self.values = values
        self.keeps_products = False
        """Lets a training step take over the product that the evaluation before it made with the same weights."""
        self._kept = WeakIdKeyDictionary()

    @classmethod
    def from_array(cls, x: np.ndarray | sp.csr_matrix) -> "Features":
        """Sparse or dense by the share of non-zeros, whichever way `x` is stored."""
        non_zeros = np.count_nonzero(x if isinstance(x, np.ndarray) else x.data)
        if non_zeros >= SPARSE_BELOW * x.shape[0] * x.shape[1]:
            return cls(_tensor(x if isinstance(x, np.ndarray) else x.toarray(), np.float32))
        x = sp.csr_matrix(x)
        x.check_format()  # the kernels trust the indices
        structure = Structure(_tensor(x.indptr, np.int32), _tensor(x.indices, np.int32), x.shape[1])
        return cls(SparseMatrix(structure, _tensor(x.data, np.float32)))

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.values, SparseMatrix)

    @property
    def stored(self) -> Tensor:
        """The tensor that holds the numbers, for its type and device."""
        return self.values.values if isinstance(self.values, SparseMatrix) else self.values

    @cached_property
    def dense(self) -> Tensor:
        return self.values.to_dense() if isinstance(self.values, SparseMatrix) else self.values

    def __matmul__(self, weight: Tensor) -> Tensor:
        if len(weight) != self.shape[1]:
            raise ValueError(f"cannot multiply features {self.shape} by weights {tuple(weight.shape)}")
        if self.stored.requires_grad:
            return self.values @ weight
        if torch.is_grad_enabled():
            return _Product.apply(weight, self, self._take_kept(weight))
        product = self._multiply(weight)
        if self.keeps_products and weight.is_cpu:  # comparing weights would make a GPU wait
            self._kept[weight] = (weight.detach().clone(), product, product._version)
        return product

    def dropout(self, rate: float, training: bool = True) -> "Features":
        if not (training and rate):
            return self
        kept = dropout(self.stored, rate)
        return Features(self.values.with_values(kept) if isinstance(self.values, SparseMatrix) else kept)

    def propagated(self, operator: SparseMatrix) -> "Features":
        result = Features(operator @ self.dense)
        result.keeps_products = self.keeps_products
        return result

    def select_rows(self, rows: Tensor) -> "Features":
        values = self.values
        return Features(values.select_rows(rows) if isinstance(values, SparseMatrix) else values.index_select(0, rows))

    def append_blends(self, first: Tensor, second: Tensor, share: float) -> "Features":
        """These rows, and after them one row `share * x[a] + (1 - share) * x[b]` for each a, b of the two lists."""
        x = self.values
        if not isinstance(x, SparseMatrix):
            return Features(torch.cat([x, share * x[first] + (1 - share) * x[second]]))
        count = self.shape[0]
        parts = [(x, 0, 1.0), (x.select_rows(first), count, share), (x.select_rows(second), count, 1 - share)]
        row = torch.cat([part.structure.row + offset for part, offset, _ in parts])
        col = torch.cat([part.structure.col for part, _, _ in parts])
        values = torch.cat([part.values * factor for part, _, factor in parts])
        return Features(SparseMatrix.from_entries(row, col, values, (count + len(first), self.shape[1])))

    def to(self, device: torch.device) -> "Features":
        x = self.values
        if isinstance(x, SparseMatrix):
            return Features(SparseMatrix(x.structure.to(device), x.values.to(device)))
        return Features(x.to(device))

    def _multiply(self, weight: Tensor) -> Tensor:
        x = self.values
        return sparse.multiply(x, weight) if isinstance(x, SparseMatrix) else dense.multiply(x, weight)

    def _take_kept(self, weight: Tensor) -> list[Tensor]:
        """The kept product, if it still holds. The weights are compared by value: not every update counts a version."""
        old_weight, product, version = self._kept.pop(weight, (None, None, None))
        return [product] if product is not None and product._version == version and old_weight.equal(weight) else []


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, features: Features, kept: list[Tensor]) -> Tensor:
        ctx.x = features.values
        return kept[0].detach() if kept else features._multiply(weight)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        x = ctx.x
        if isinstance(x, SparseMatrix):
            return sparse.multiply_transposed(x, grad), None, None
        return dense.multiply_transposed(x, grad), None, None


def _tensor(values: np.ndarray, dtype: type) -> Tensor:
    return torch.from_numpy(np.require(values, dtype, ["C", "W"]))
