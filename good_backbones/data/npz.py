"""Read a graph from an .npz file. Nothing in it is ever unpickled."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..api.dataset import Dataset, NodeData
from ..errors import UsageError
from .edges import induced
from .fields import ARRIVAL, GROUP, SHIFT_MASKS, dataset_from_fields
from .stand_ins import checked_csr

FORMAT = 1
NOTES = "goodb"
"""The entry in which `export` keeps, as JSON, what GOOD's fields cannot say."""
CSR_PARTS = ("data", "indices", "indptr", "shape")

_NEEDED = {"x", "edge_index", "edge_weight", "y", "labels", "env_id", ARRIVAL, GROUP, *SHIFT_MASKS.values()}


def read_npz(path: Path) -> Dataset:
    """`x`, `edge_index` and `y` with GOOD's optional fields, or the CSR layout of CitationFull, as stored."""
    fields = _read_arrays(path)
    notes = _notes(fields.pop(NOTES), path) if NOTES in fields else {}
    if "x" not in fields:
        fields["x"] = _take_csr(fields, "attr", path) if "attr_data" in fields else fields.pop("attr_matrix", None)
    if "edge_index" not in fields and "adj_data" in fields:
        adjacency = _take_csr(fields, "adj", path)
        adjacency.eliminate_zeros()
        entries = adjacency.tocoo()
        fields["edge_index"] = np.stack([entries.row, entries.col])
        fields["edge_weight"] = None if (entries.data == 1).all() else entries.data
    if "y" not in fields:
        fields["y"] = fields.pop("labels", None)
    dataset = dataset_from_fields(fields, str(path), shifted=notes.get("shifted", False))
    if not notes:
        return dataset
    graphs = dataset.graphs if len(notes["graphs"]) == 1 else _separate(dataset.graphs[0], notes["graphs"])
    graphs = tuple(replace(graph, is_target=index in notes.get("targets", ())) for index, graph in enumerate(graphs))
    dataset = replace(dataset, notes=tuple(notes.get("notes", ())))
    return replace(dataset, graphs=graphs, **{key: notes[key] for key in ("metric", "one_logit", "info", "encoding")})


def _read_arrays(path: Path) -> dict[str, Any]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                if name == member:
                    continue
                try:
                    with archive.open(member) as file:
                        arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
                except ValueError as error:
                    if "allow_pickle" not in str(error):
                        raise
                    # The official CitationFull files hold pickled extras, such as the papers' texts.
                    if name in _NEEDED:
                        raise UsageError(
                            f"{path}: '{name}' is a pickled object, and loading it could run code. Save it as an array "
                            "of numbers or text, or sparse features as attr_{data,indices,indptr,shape}."
                        ) from error
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} is damaged, cut short or not an .npz file ({error}). Replace it.") from error
    return arrays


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
    if version != FORMAT:
        raise UsageError(f"{path} has format {version}, and this version reads {FORMAT}. Upgrade good-backbones.")
    return notes


def _separate(joined: NodeData, names: list[str]) -> tuple[NodeData, ...]:
    columns: Mapping[str, np.ndarray] = {key: values for key, values in joined.columns.items() if key != "graph_id"}
    members = joined.columns["graph_id"]
    return tuple(induced(replace(joined, columns=columns), members == index, name) for index, name in enumerate(names))
