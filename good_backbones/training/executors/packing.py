"""A data set in the one file that workers get: its mapped arrays, then a pickle of the rest, then where that starts."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np

from ...api.dataset import Dataset
from ...files import atomic_path

_ALIGNMENT, _TRAILER = 64, 8


def pack(dataset: Dataset, path: Path) -> None:
    with atomic_path(path) as temporary, temporary.open("wb") as file:

        class Packer(pickle.Pickler):
            def persistent_id(self, value: Any) -> Any:
                if not (isinstance(value, np.memmap) and value.flags.c_contiguous and value.size):
                    return None
                file.write(bytes(-file.tell() % _ALIGNMENT))
                start = file.tell()
                file.write(value.data)
                return start, file.tell(), value.dtype.str, value.shape

        Packer(rest := io.BytesIO(), protocol=4).dump(dataset)
        file.writelines([rest.getbuffer(), file.tell().to_bytes(_TRAILER, "little")])


def unpack(source: Path | bytes) -> Dataset:
    """From a path, what was mapped is mapped again."""
    content = np.memmap(source, np.uint8, "r") if isinstance(source, Path) else np.frombuffer(source, np.uint8)

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: Any) -> np.ndarray:
            start, end, dtype, shape = place
            return content[start:end].view(dtype).reshape(shape)

    return Unpacker(io.BytesIO(content[int.from_bytes(content[-_TRAILER:], "little") : -_TRAILER].data)).load()
