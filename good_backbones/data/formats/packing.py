"""A data set as named arrays and a JSON layout, from which it comes back as it was."""

import io
import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...api.dataset import Dataset, NodeData
from ...api.mapped import is_mapped
from ...api.packed import PackedGraphs
from ..cache import Arrays
from .members import open_members, write_members


def pack(dataset: Dataset, **extras: Any) -> Arrays:
    arrays: Arrays = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name, **({"objects": True} if value.dtype.hasobject else {})}
        if isinstance(value, PackedGraphs):
            parts = {one.name: encode(getattr(value, one.name)) for one in fields(value) if one.name != "smiles"}
            if value.smiles is not None:  # an array of texts would pad each to the longest
                text = np.frombuffer(json.dumps(value.smiles.tolist()).encode(), np.uint8)
                parts["smiles"] = {"text": encode(text)["array"]}
            return {"packed": parts}
        if sp.issparse(value):
            return {"csr": [encode(part) for part in (value.data, value.indices, value.indptr)], "shape": value.shape}
        return {"dict": {k: encode(v) for k, v in value.items()}} if isinstance(value, Mapping) else value

    names = [one.name for one in fields(NodeData) if one.name != "packed" or dataset.packed is not None]
    graphs = [{name: encode(getattr(graph, name)) for name in names} for graph in dataset.graphs]
    layout = {**extras, **{one.name: getattr(dataset, one.name) for one in fields(dataset)}, "graphs": graphs}
    return {"layout": np.array(json.dumps(layout)), **arrays}


def layout_of(arrays: Arrays) -> dict[str, Any]:
    """With the extras of `pack`."""
    return json.loads(str(arrays["layout"]))


def unpack(layout: Mapping[str, Any], arrays: Arrays) -> Dataset:
    def decode(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "csr" in value:
            return sp.csr_matrix(tuple(map(decode, value["csr"])), shape=value["shape"])
        if "packed" in value:
            return PackedGraphs(**{key: decode(part) for key, part in value["packed"].items()})
        if "text" in value:
            return np.array(json.loads(arrays[value["text"]].tobytes()), object)
        if "array" in value:
            return arrays[value["array"]].astype(object) if value.get("objects") else arrays[value["array"]]
        return {k: decode(v) for k, v in value["dict"].items()}

    graphs = tuple(NodeData(**{key: decode(value) for key, value in graph.items()}) for graph in layout["graphs"])
    known = {one.name: layout[one.name] for one in fields(Dataset) if one.name in layout}
    tuples = {name: tuple(value) for name, value in known.items() if isinstance(value, list)}
    return Dataset(**{**known, **tuples, "graphs": graphs})


def write_for_workers(dataset: Dataset, path: Path) -> None:
    """With the names of the arrays that are maps, since mapped features are multiplied in another order."""
    arrays = pack(dataset)
    write_members(path, {**arrays, "mapped": np.array([name for name in arrays if is_mapped(arrays[name])], str)})


def read_in_worker(source: Path | bytes) -> Dataset:
    """From a path, what was mapped is mapped again."""
    if isinstance(source, bytes):
        arrays = dict(np.load(io.BytesIO(source), allow_pickle=False))
    else:
        with open_members(source) as members:
            mapped = members["mapped"].read().tolist()
            arrays = {name: one.mapped() if name in mapped else one.read() for name, one in members.items()}
    return unpack(layout_of(arrays), arrays)
