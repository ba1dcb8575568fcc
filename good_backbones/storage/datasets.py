"""A data set in one file, exactly as it was trained on. Nothing in it is pickled."""

import json
import zipfile
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..api.dataset import Dataset, NodeData
from ..errors import UsageError
from ..files import atomic_path
from .results import FORMAT, check_format


def write_dataset(path: Path, dataset: Dataset) -> None:
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = value.astype(str) if value.dtype.hasobject else value
            return {"array": name}
        if sp.issparse(value):
            return {"csr": [encode(part) for part in (value.data, value.indices, value.indptr)], "shape": value.shape}
        return {"dict": {k: encode(v) for k, v in value.items()}} if isinstance(value, dict) else value

    graphs = [{one.name: encode(getattr(graph, one.name)) for one in fields(graph)} for graph in dataset.graphs]
    layout = {"format": FORMAT, **{one.name: getattr(dataset, one.name) for one in fields(dataset)}, "graphs": graphs}
    with atomic_path(path) as temporary:
        np.savez(temporary, layout=json.dumps(layout), **arrays)


def read_dataset(path: Path) -> Dataset:
    def decode(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "csr" in value:
            return sp.csr_matrix(tuple(map(decode, value["csr"])), shape=value["shape"])
        return arrays[value["array"]] if "array" in value else {k: decode(v) for k, v in value["dict"].items()}

    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        layout = json.loads(str(arrays["layout"]))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"Cannot read {path}: {error}. Delete it and repeat the command that made it.") from error
    check_format(layout, path)
    del layout["format"]
    graphs = tuple(NodeData(**{key: decode(value) for key, value in graph.items()}) for graph in layout["graphs"])
    return Dataset(**{**layout, "graphs": graphs, **{key: tuple(layout[key]) for key in ("class_names", "notes")}})
