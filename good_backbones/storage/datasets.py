"""A data set in one file, exactly as it was trained on. Nothing in it is pickled."""

from pathlib import Path

from ..api.dataset import Dataset
from ..data.formats.members import DAMAGED, read_members, write_members
from ..data.formats.packing import layout_of, pack, unpack
from ..errors import UsageError
from .results import FORMAT, check_format


def write_dataset(path: Path, dataset: Dataset) -> None:
    write_members(path, pack(dataset, format=FORMAT))


def read_dataset(path: Path) -> Dataset:
    try:
        arrays = read_members(path)
        layout = layout_of(arrays)
    except (OSError, KeyError, *DAMAGED) as error:
        raise UsageError(f"Cannot read {path}: {error}. Delete it and repeat the command that made it.") from error
    check_format(layout, path)
    return unpack(layout, arrays)
