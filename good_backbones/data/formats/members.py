"""The arrays of an .npz file or of a folder of .npy files, read whole, in blocks or as maps. Nothing is pickled."""

import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from ...api.mapped import VALUES_PER_BLOCK, Blocks, blocks, is_mapped, map_file, stays_on_disk, stored
from ...files import atomic_path

DAMAGED = (ValueError, EOFError, zipfile.BadZipFile, zlib.error)
_ALIGNMENT = 64
_LOCAL_HEADER = struct.Struct("<26xHH")
_ZIP64_BYTES = 20
_PADDING = 0xD935
"""The id of the extra field with which Android's tools align the members of a zip file."""


class Member:
    def __init__(self, path: Path, opener: Callable[[], IO[bytes]], entry: zipfile.ZipInfo | None = None) -> None:
        self.path, self._open, self._entry = path, opener, entry
        with opener() as file:
            is_first_version = np.lib.format.read_magic(file) == (1, 0)
            read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
            self.shape, self.fortran, self.dtype = read(file)
            self._header_bytes = file.tell()
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize

    def read(self) -> np.ndarray:
        with self._open() as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def is_ready(self, dtype: type) -> bool:
        """Whether its map is an aligned array of this type in C order."""
        offset = self._offset()
        return self.dtype == dtype and not self.fortran and offset is not None and not offset % self.dtype.itemsize

    def mapped(self) -> np.ndarray:
        """As it is in the file. A compressed member is unpacked to a temporary one."""
        if (offset := self._offset()) is None:
            array = stored(Blocks(self.shape[:: -1 if self.fortran else 1], self.dtype, self._stream))
            return array.T if self.fortran else array
        array = map_file(self.path, self.dtype, offset, self.shape, self.fortran)
        if self._entry:
            with self._open() as file:
                checksum = zlib.crc32(file.read(self._header_bytes))
            for block in blocks(array.T if self.fortran else array):
                checksum = zlib.crc32(block.data, checksum)
            if checksum != self._entry.CRC:
                raise zipfile.BadZipFile(f"Bad CRC-32 for file {self._entry.filename!r}")
        return array

    def chunks(self) -> Iterator[np.ndarray]:
        """Its values in C order."""
        return blocks(self.mapped()) if self.fortran else self._stream()

    def _stream(self) -> Iterator[np.ndarray]:
        step = VALUES_PER_BLOCK * self.dtype.itemsize
        with self._open() as file:
            file.read(self._header_bytes)
            for start in range(0, self.nbytes, step):
                size = min(step, self.nbytes - start)
                yield np.frombuffer(file.read(size), self.dtype, size // self.dtype.itemsize)

    def _offset(self) -> int | None:
        """Where the values begin in the file, unless they are compressed."""
        entry = self._entry
        if self._header_bytes + self.nbytes > (entry.file_size if entry else self.path.stat().st_size):
            raise EOFError(f"{entry.filename if entry else self.path.name} lacks some of its values")
        if entry is None:
            return self._header_bytes
        if entry.compress_type != zipfile.ZIP_STORED:
            return None
        with self.path.open("rb") as file:
            file.seek(entry.header_offset)
            return sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))) + file.tell() + self._header_bytes


def array_files(folder: Path) -> list[Path]:
    """Without hidden ones, such as those that macOS leaves beside a copy."""
    return sorted(folder.glob("[!.]*.npy"))


@contextmanager
def open_members(path: Path) -> Iterator[dict[str, Member]]:
    if path.is_dir():
        yield {file.stem: _file_member(file) for file in array_files(path)}
        return
    with zipfile.ZipFile(path) as archive:
        entries = (entry for entry in archive.infolist() if entry.filename.endswith(".npy"))
        yield {one.filename.removesuffix(".npy"): Member(path, partial(archive.open, one), one) for one in entries}


def _file_member(file: Path) -> Member:
    try:
        return Member(file, lambda: file.open("rb"))
    except ValueError as error:
        raise ValueError(f"{file.name}: {error}") from error


def read_members(path: Path) -> dict[str, np.ndarray]:
    """Large features and edges come as maps."""
    with open_members(path) as members:
        return {name: one.mapped() if is_for_mapping(one) else one.read() for name, one in members.items()}


def write_members(path: Path, arrays: Mapping[str, np.ndarray | Blocks], compressed: bool = False) -> None:
    """Unlike np.savez, it takes any name, and aligns the large arrays so that they can be mapped in place."""
    method = zipfile.ZIP_DEFLATED if compressed else zipfile.ZIP_STORED
    with (
        atomic_path(path) as temporary,
        temporary.open("wb") as file,
        zipfile.ZipFile(file, "w", method, compresslevel=1) as archive,
    ):
        for name, array in arrays.items():
            is_aligned = is_for_mapping(array) or (is_mapped(array) and not compressed)
            entry = _aligned(f"{name}.npy", file.tell()) if is_aligned else f"{name}.npy"
            with archive.open(entry, "w", force_zip64=True) as member:
                if isinstance(array, np.ndarray) and not is_for_mapping(array):
                    np.lib.format.write_array(member, array.astype(str) if array.dtype.hasobject else array)
                    continue
                array = array if isinstance(array, Blocks) else Blocks.of(array)
                header = {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape}
                np.lib.format.write_array_header_1_0(member, header)
                member.writelines(chunk.view(np.uint8).data for chunk in array.flat())


def is_for_mapping(array: np.ndarray | Blocks | Member) -> bool:
    return len(array.shape) == 2 and array.dtype.kind in "biuf" and stays_on_disk(array.nbytes)


def _aligned(name: str, position: int) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    size = -(position + _LOCAL_HEADER.size + len(name.encode()) + 4 + _ZIP64_BYTES) % _ALIGNMENT
    entry.extra = struct.pack(f"<HH{size}x", _PADDING, size)
    return entry
