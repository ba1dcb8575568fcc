"""Where the entries of a sparse matrix are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..errors import UsageError
from .backend import array, kernels_for, vector_kernels_for

MAX_ENTRIES = 2**31 - 1
BLOCK_ROWS = 8192
"""At the usual widths, this many dense rows fit the CPU's last cache."""
_PARTS = 64


@dataclass(frozen=True, eq=False)
class Structure:
    """A CSR pattern with 32-bit indices. An entry may repeat, and then counts each time."""

    rowptr: Tensor
    col: Tensor
    num_cols: int

    @classmethod
    def from_entries(cls, row: Tensor, col: Tensor, shape: tuple[int, int]) -> tuple["Structure", Tensor]:
        """The structure, and for each of its entries the position in `row` and `col` that it came from."""
        check_size(len(row), *shape)
        row = row.int()
        if kernels := kernels_for(row):
            check_entries(array(row), array(col), shape)
            rowptr, order = row.new_zeros(shape[0] + 1), torch.empty_like(row)
            kernels.stable_order(array(row), rowptr.numpy(), order.numpy())
        else:
            sorted_rows, order = torch.sort(row, stable=True)
            starts = torch.arange(shape[0] + 1, device=row.device, dtype=row.dtype)
            rowptr, order = torch.searchsorted(sorted_rows, starts, out_int32=True), order.int()
        return cls(rowptr, col.int().index_select(0, order), shape[1]), order

    @property
    def num_rows(self) -> int:
        return len(self.rowptr) - 1

    @property
    def num_entries(self) -> int:
        return len(self.col)

    @cached_property
    def host_rowptr(self) -> np.ndarray:
        return array(self.rowptr.cpu())

    def entries_of(self, rows: slice) -> slice:
        start, end, _ = rows.indices(self.num_rows)
        return slice(int(self.host_rowptr[start]), int(self.host_rowptr[end]))

    def __getitem__(self, rows: slice) -> "Structure":
        """Consecutive rows, with all columns."""
        (start, end, _), entries = rows.indices(self.num_rows), self.entries_of(rows)
        return Structure(self.rowptr[start : end + 1] - entries.start, self.col[entries], self.num_cols)

    @cached_property
    def row(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.rowptr.diff(), output_size=self.num_entries).int()

    @cached_property
    def transposed(self) -> tuple["Structure", Tensor]:
        """The transpose, and for each of its entries the entry here."""
        return Structure.from_entries(self.col, self.row, (self.num_cols, self.num_rows))

    @cached_property
    def kernel_arguments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Bounds that cut the rows into parts of equal work, then the row pointers and the columns."""
        rowptr = array(self.rowptr)
        work = rowptr + np.arange(len(rowptr))
        return np.searchsorted(work, np.linspace(0, work[-1], _PARTS + 1)), rowptr, array(self.col)

    @cached_property
    def row_blocks(self) -> list[tuple["Structure", slice]]:
        """Consecutive blocks of `BLOCK_ROWS` rows, each with the stretch of entries that it holds."""
        blocks = (slice(start, start + BLOCK_ROWS) for start in range(0, self.num_rows, BLOCK_ROWS))
        return [(self[rows], self.entries_of(rows)) for rows in blocks]

    def select_rows(self, rows: Tensor) -> tuple["Structure", Tensor]:
        """The given rows in that order, and for each of their entries the entry here."""
        starts = self.rowptr[rows]
        lengths = self.rowptr[rows + 1] - starts
        rowptr = torch.cat([lengths.new_zeros(1), lengths.cumsum(0, dtype=torch.int32)])
        entries = torch.repeat_interleave(starts - rowptr[:-1], lengths)
        entries += torch.arange(len(entries), device=entries.device, dtype=entries.dtype)
        return Structure(rowptr, self.col.index_select(0, entries), self.num_cols), entries

    def count_among(self, rows: Tensor, is_member: Tensor, counts: Tensor) -> None:
        """Add 1 to `counts` at each entry of the distinct `rows` whose column the mask `is_member` holds."""
        if len(counts) != self.num_entries or len(is_member) != self.num_cols:
            raise ValueError(f"expected {self.num_entries} counts and a mask of {self.num_cols} columns")
        if kernels := vector_kernels_for(counts, len(rows)):
            bounds = self.rowptr.index_select(0, rows), self.rowptr[1:].index_select(0, rows)
            kernels.count_among(*map(array, (*bounds, self.col, is_member)), counts.numpy())
        else:
            selected, entries = self.select_rows(rows)
            counts[entries] += is_member.index_select(0, selected.col)

    def row_sums(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.num_rows, *values.shape[1:]).index_add_(0, self.row, values)

    def to(self, device: torch.device) -> "Structure":
        return Structure(self.rowptr.to(device), self.col.to(device), self.num_cols)


def check_entries(row: np.ndarray, col: np.ndarray, shape: tuple[int, int]) -> None:
    """Before they go to the kernels, which do not check."""
    check_size(len(row), *shape)
    if len(row) and not (0 <= row.min() <= row.max() < shape[0] and 0 <= col.min() <= col.max() < shape[1]):
        raise IndexError(f"an entry lies outside the {shape[0]} × {shape[1]} matrix")


def check_size(*counts: int) -> None:
    if max(counts) > MAX_ENTRIES:
        raise UsageError(f"A sparse matrix can hold at most {MAX_ENTRIES:,} entries, rows and columns.")
