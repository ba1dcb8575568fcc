"""Read pickles and the files of `torch.save` as plain values, without running anything that they name.

Each allowed name stands for a small reader here, never for the class or function itself. So the result is the same
whichever torch, PyG or NumPy wrote the file, and whichever is installed.
"""

import io
import pickle
import sys
import zipfile
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from ...errors import UsageError
from . import stand_ins

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C


def load_pickle(path: Path) -> Any:
    """A plain pickle of containers, NumPy arrays and SciPy's CSR matrices, from Python 2 or 3."""
    with _explained(path), path.open("rb") as file:
        return _Unpickler(file).load()


def load_torch_file(path: Path) -> Any:
    """What `torch.save` wrote, with tensors as NumPy arrays or SciPy matrices, and a PyG `Data` as a dict."""
    with _explained(path), path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        return _load_zip(file) if is_zip else _load_legacy(file)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # a damaged pickle can raise anything
        raise UsageError(f"{path} is damaged, cut short or in another format ({error}). Replace it.") from error


def _load_zip(file: IO[bytes]) -> Any:
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        folder = names[0].partition("/")[0]
        if f"{folder}/byteorder" in names and archive.read(f"{folder}/byteorder").decode() != sys.byteorder:
            raise UsageError("it was written on a machine of another byte order. Save it as .npz there.")
        unpickler = _Unpickler(io.BytesIO(archive.read(f"{folder}/data.pkl")))
        unpickler.read_storage = lambda key: archive.read(f"{folder}/data/{key}")
        return unpickler.load()


def _load_legacy(file: IO[bytes]) -> Any:
    """The format before torch 1.6: three pickles of facts, the object, the storages' keys, and then their bytes."""
    if _Unpickler(file).load() != _LEGACY_MAGIC:
        raise ValueError("torch.save did not write it")
    for _ in range(2):
        _Unpickler(file).load()
    start = file.tell()
    # The bytes come last, so a first pass only learns their sizes.
    survey = _Surveyor(file)
    survey.load()
    stored = {}
    for key in _Unpickler(file).load():
        file.seek(8, io.SEEK_CUR)
        stored[key] = file.read(survey.sizes[key])
    file.seek(start)
    unpickler = _Unpickler(file)
    unpickler.read_storage = lambda key: stored[key]
    return unpickler.load()


def _load_nested(content: bytes) -> Any:
    """A tensor inside a plain pickle holds a whole file of its own, which gets the same allow-list."""
    return _load_legacy(io.BytesIO(content))


_ALLOWED: dict[str, Any] = {
    **stand_ins.BY_NAME,
    **{f"builtins.{kind.__name__}": kind for kind in (list, dict, set, frozenset, tuple, int, float)},
    "collections.OrderedDict": OrderedDict,
    "collections.defaultdict": defaultdict,
    "torch.storage._load_from_bytes": _load_nested,
}
_OLD_MODULES = {
    "__builtin__": "builtins",
    "numpy.core.multiarray": "numpy._core.multiarray",
    "numpy.core.numeric": "numpy._core.numeric",
    "scipy.sparse.csr": "scipy.sparse._csr",
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="latin1")
        self.read_storage: Any = None
        self._storages: dict[str, np.ndarray] = {}

    def find_class(self, module: str, name: str) -> Any:
        full_name = f"{_OLD_MODULES.get(module, module)}.{name}"
        if full_name in _ALLOWED:
            return _ALLOWED[full_name]
        if name == "HeteroData":
            raise UsageError("it holds a HeteroData. Save data.to_homogeneous() instead.")
        raise UsageError(
            f"it names {full_name}, which is not on the allow-list, and loading it could run code. "
            "Save a plain PyG Data of tensors, or an .npz."
        )

    def persistent_load(self, saved: Any) -> np.ndarray:
        _, kind, key, _device, count, *view = saved
        if any(view):
            raise ValueError("a storage is a view of another")
        if key not in self._storages:
            size = count * stand_ins.item_size(kind)
            content = self.read_storage(key)
            if len(content) != size:
                raise ValueError(f"a tensor has {len(content)} of its {size} bytes")
            self._storages[key] = stand_ins.storage(content, kind)
        return self._storages[key]


class _Surveyor(_Unpickler):
    """Finds the size in bytes of each storage, and builds no tensor."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.sizes: dict[str, int] = {}

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return (lambda *_: None) if name.startswith("_rebuild") else found

    def persistent_load(self, saved: Any) -> Any:
        self.sizes[saved[2]] = saved[4] * stand_ins.item_size(saved[1])
