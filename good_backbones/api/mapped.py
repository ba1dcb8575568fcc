"""Arrays that stay on disk: read-only memory maps, which a cap on allocated memory does not count."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .. import memory
from ..errors import UsageError

ALWAYS_MAPPED = 2**28
"""In bytes. From this size a map saves time too."""
VALUES_PER_BLOCK = 2**20

T = TypeVar("T")


class Blocks(NamedTuple):
    """An array that need never be whole in memory."""

    shape: tuple[int, ...]
    dtype: np.dtype
    pieces: Callable[[], Iterable[np.ndarray]]
    """Its values in C order, in arrays of any shape and type."""

    @classmethod
    def of(cls, *arrays: np.ndarray, dtype: Any = None) -> "Blocks":
        """The rows of `arrays`, one below the other."""
        shape = (sum(map(len, arrays)), *arrays[0].shape[1:])
        return cls(shape, np.dtype(dtype or np.result_type(*arrays)), lambda: (b for a in arrays for b in blocks(a)))

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def flat(self) -> Iterator[np.ndarray]:
        return (np.ascontiguousarray(piece, self.dtype).ravel() for piece in self.pieces())


def stays_on_disk(num_bytes: int) -> bool:
    return num_bytes > ALWAYS_MAPPED or memory.is_large(num_bytes)


def is_mapped(array: Any) -> bool:
    """A copy of a map has its class too, and no mode."""
    return isinstance(array, np.memmap) and array.mode is not None


def row_blocks(rows: int, width: int = 1, start: int = 0) -> Iterator[slice]:
    """Consecutive rows, so few at a time that their temporaries take no memory to speak of."""
    step = max(VALUES_PER_BLOCK // max(width, 1), 1)
    return (slice(at, min(at + step, rows)) for at in range(start, rows, step))


def blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    """Views of bounded size, in C order."""
    array, width = np.asarray(array), math.prod(array.shape[1:])
    if width > VALUES_PER_BLOCK:
        return (block for row in array for block in blocks(row))
    return (array[span] for span in row_blocks(len(array), width))


def edge_blocks(edge_index: np.ndarray) -> Iterator[np.ndarray]:
    return (np.asarray(edge_index[:, span]) for span in row_blocks(edge_index.shape[1], 2))


def stored(array: Blocks, on_disk: bool | None = None) -> np.ndarray:
    """In memory, or in a scratch file. By default its size decides."""
    if array.nbytes and (stays_on_disk(array.nbytes) if on_disk is None else on_disk):
        try:
            with memory.scratch_file() as file:
                file.writelines(piece.data for piece in array.flat())
                file.flush()
                return _own(np.memmap(file, array.dtype, "r", shape=array.shape))
        except OSError as error:
            if array.nbytes > memory.limit() / 2:
                raise UsageError(
                    f"An array of {array.nbytes / 1e9:.3g} GB is too large for memory, and cannot be written to "
                    f"{memory.cache_folder()}: {error.strerror}. Free some space there, or set GOODB_CACHE to another "
                    "folder."
                ) from error
    whole, start = np.empty(array.shape, array.dtype), 0
    for piece in array.flat():
        whole.reshape(-1)[start : (start := start + len(piece))] = piece
    return whole


def map_file(path: Path, dtype: np.dtype, offset: int, shape: tuple[int, ...], fortran: bool) -> np.ndarray:
    return _own(np.memmap(path, dtype, "r", offset, shape, "F" if fortran else "C"))


def once(array: np.ndarray, key: Hashable, compute: Callable[[], T]) -> T:
    """Spares a second pass over a map that was opened here. The caller's own arrays may change, and are read again."""
    facts = getattr(array, "_facts", {})
    if key not in facts:
        facts[key] = compute()
    return facts[key]


def _own(array: Any) -> np.ndarray:
    array._facts = {}
    return array
