"""Read a graph from an .npz file or a folder of .npy files. Nothing in it is ever unpickled."""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...api.dataset import CLASSIFICATION, Dataset, NodeData
from ...errors import UsageError
from ..edges import induced
from .fields import ARRIVAL, GROUP, SHIFT_MASKS, dataset_from_fields
from .large_members import mapped_parts
from .members import DAMAGED, Member, open_members
from .stand_ins import checked_csr

log = logging.getLogger(__name__)

FORMAT = 2
"""Format 1 has no task and no edge features, and is written where that will do."""
NOTES = "goodb"
"""The entry in which `export` keeps, as JSON, what GOOD's fields cannot say."""
CSR_PARTS = ("data", "indices", "indptr", "shape")
MAX_VALUE_BYTES = 1024
MAX_WIDE_COLUMN_BYTES = 100 * 10**6
"""A column over both limits, such as each node's full text, is left in the file."""

_NEEDED = {"x", "edge_index", "edge_weight", "y", "labels", "env_id", ARRIVAL, GROUP, *SHIFT_MASKS.values()}
_LARGE_PARTS = {"attr_matrix": "x", "x": "x", "edge_index": "edge_index"}
_NOT_NPZ = "is damaged, cut short or not an .npz file"


def read_npz(path: Path) -> Dataset:
    """`x`, `edge_index` and `y` with GOOD's optional fields, or the CSR layout of CitationFull, as stored."""
    return dataset_from_npz(npz_fields(path), path)


def npz_fields(path: Path, find_parts: Callable[[list[str]], Mapping[str, str]] = lambda _: {}) -> dict[str, Any]:
    """With the CSR arrays put together. `find_parts` gives the usual names of entries that have others."""
    fields = _read_arrays(path, find_parts)
    if "x" not in fields and "attr_data" in fields:
        fields["x"] = _take_csr(fields, "attr", path)
    if "edge_index" not in fields and "adj_data" in fields:
        adjacency = _take_csr(fields, "adj", path)
        adjacency.eliminate_zeros()
        entries = adjacency.tocoo()
        fields["edge_index"] = np.stack([entries.row, entries.col])
        fields["edge_weight"] = None if (entries.data == 1).all() else entries.data
    return fields


def dataset_from_npz(fields: dict[str, Any], path: Path) -> Dataset:
    notes = _notes(fields.pop(NOTES), path) if NOTES in fields else {}
    for name, other in (("x", "attr_matrix"), ("y", "labels")):
        if name not in fields:
            fields[name] = fields.pop(other, None)
    shifted, task = notes.get("shifted", False), notes.get("task", CLASSIFICATION)
    dataset = dataset_from_fields(fields, str(path), shifted, task, with_edge_attr=bool(notes))
    if not notes:
        return dataset
    graphs = dataset.graphs if len(notes["graphs"]) == 1 else _separate(dataset.graphs[0], notes["graphs"])
    graphs = tuple(replace(graph, is_target=index in notes.get("targets", ())) for index, graph in enumerate(graphs))
    dataset = replace(dataset, notes=tuple(notes.get("notes", ())))
    return replace(dataset, graphs=graphs, **{key: notes[key] for key in ("metric", "one_logit", "info", "encoding")})


def _read_arrays(path: Path, find_parts: Callable[[list[str]], Mapping[str, str]]) -> dict[str, Any]:
    """Only what the graph can use is loaded. Any other member is there by name, as an empty array."""
    try:
        with open_members(path) as members:
            names = list(members)
            found = find_parts(names)
            parts, count = _parts_of_graph(set(names)) | found.keys(), _num_nodes(members, found)
            # The official CitationFull files hold pickled extras, such as the papers' texts.
            needed = {*_NEEDED, *found, *parts & {"attr_matrix"}}
            if pickled := [name for name in names if members[name].dtype.hasobject and name in needed]:
                raise _pickled(path, pickled, names)
            roles = found or {name: role for name, role in _LARGE_PARTS.items() if name in parts}
            maps, mapped = mapped_parts(members, roles, str(path))
            arrays = {}
            for name, member in members.items():
                shape, dtype = member.shape, member.dtype
                if name in mapped:
                    arrays.update({name: maps[name]} if name in maps else {})
                elif not dtype.hasobject and (name in parts or _is_column(name, shape, dtype, count)):
                    arrays[name] = member.read()
                elif name not in parts:
                    arrays[name] = np.empty((0, 0) if len(shape) > 1 or dtype.hasobject else 0)
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename or path}: {error.strerror or error}.") from error
    except (MemoryError, *DAMAGED) as error:
        fault = "has a file that is damaged, cut short or not .npy" if path.is_dir() else _NOT_NPZ
        raise UsageError(f"{path} {fault} ({error}). Replace it.") from error
    return arrays | maps


def _pickled(path: Path, pickled: list[str], names: list[str]) -> UsageError:
    listed = " and ".join(f"'{name}'" for name in pickled)
    subject = f"{listed} is a pickled object" if len(pickled) == 1 else f"{listed} are pickled objects"
    return UsageError(
        f"{path}: {subject}, which could run code when loaded. Its entries are: {', '.join(names)}. Save arrays of "
        "numbers or text: a sparse matrix m as m.toarray(), or as adj_data=m.data, adj_indices=m.indices, "
        "adj_indptr=m.indptr and adj_shape=m.shape, with attr_ in place of adj_ for the features."
    )


def _parts_of_graph(names: set[str]) -> set[str]:
    parts = {*_NEEDED, NOTES, "node_ids", "class_names", "num_nodes"}
    if NOTES in names:
        parts.add("edge_attr")
    if "y" in names:
        parts.remove("labels")
    if "x" not in names:
        parts |= {f"attr_{part}" for part in CSR_PARTS} if "attr_data" in names else {"attr_matrix"}
    if "edge_index" not in names:
        parts |= {f"adj_{part}" for part in CSR_PARTS}
    return parts


def _num_nodes(members: Mapping[str, Member], found: Mapping[str, str]) -> int | None:
    """From the labels, whose number is later checked against the features."""
    names = (*(name for name in found if found[name] == "y"), "y", "labels")
    shape = next((members[name].shape for name in names if name in members), ())
    return shape[0] if shape else None


def _is_column(name: str, shape: tuple[int, ...], dtype: np.dtype, count: int | None) -> bool:
    """One value per node, which `--domain` may name."""
    if shape not in ((count,), (count, 1)):
        return False
    if dtype.itemsize > MAX_VALUE_BYTES and shape[0] * dtype.itemsize > MAX_WIDE_COLUMN_BYTES:
        log.info("'%s' is not loaded: its values take %d bytes each, too many for a domain.", name, dtype.itemsize)
        return False
    return True


def _take_csr(fields: dict[str, Any], prefix: str, path: Path) -> sp.csr_matrix:
    names = [f"{prefix}_{part}" for part in CSR_PARTS]
    if missing := [name for name in names if name not in fields]:
        raise UsageError(f"{path} has {names[0]} but not {', '.join(missing)}.")
    try:
        return checked_csr(*map(fields.pop, names))
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path}: the arrays {prefix}_* do not form a CSR matrix: {error}.") from error


def _notes(entry: np.ndarray, path: Path) -> dict[str, Any]:
    try:
        notes = json.loads(str(entry))
        version = notes["format"]
    except (ValueError, TypeError, KeyError) as error:
        raise UsageError(f"{path}: the entry '{NOTES}' is damaged. Export the data set again.") from error
    if version not in (1, FORMAT):
        raise UsageError(f"{path} has format {version}, and this version reads {FORMAT}. Upgrade good-backbones.")
    return notes


def _separate(joined: NodeData, names: list[str]) -> tuple[NodeData, ...]:
    columns: Mapping[str, np.ndarray] = {key: values for key, values in joined.columns.items() if key != "graph_id"}
    members = joined.columns["graph_id"]
    return tuple(induced(replace(joined, columns=columns), members == index, name) for index, name in enumerate(names))
