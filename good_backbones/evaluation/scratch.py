"""Large outputs in temporary files, which the system may page out and which vanish with their last reference."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from ..files import explaining_write_errors
from ..memory import cache_folder, is_large, scratch_file


def joined(chunks: Iterable[Tensor], num_bytes: int) -> Tensor:
    """The chunks' rows, on disk if `num_bytes` would crowd the memory."""
    if not is_large(num_bytes):
        return torch.cat(list(chunks))
    # Written before they are mapped, so that a full disk is an ordinary error.
    with explaining_write_errors(cache_folder()), scratch_file() as file:
        for chunk in chunks:
            file.write((array := np.ascontiguousarray(chunk.cpu())).data)
        file.flush()
        return torch.from_numpy(np.asarray(np.memmap(file, array.dtype, "r+")).reshape(-1, array.shape[1]))
