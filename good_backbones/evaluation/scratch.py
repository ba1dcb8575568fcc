"""Arrays in temporary files, which the system may page out and which vanish with their last reference."""

from collections.abc import Iterable

import numpy as np
import torch

from ..api.contracts import Output
from ..files import explaining_write_errors
from ..memory import cache_folder, scratch_file
from .inference import Outputs


def on_disk(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """The blocks' rows, joined. They are written before they are mapped, so that a full disk is an ordinary error."""
    with explaining_write_errors(cache_folder()), scratch_file() as file:
        for block in blocks:
            file.write(np.ascontiguousarray(block).data)
        file.flush()
        return np.asarray(np.memmap(file, block.dtype, "r+")).reshape(-1, block.shape[1])


def logits_on_disk(found: Outputs) -> Outputs:
    return {
        subset: Output(torch.from_numpy(on_disk([output.logits.cpu().numpy()])), output.features)
        for subset, output in found.items()
    }
