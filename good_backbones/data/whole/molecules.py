"""Molecules as arrays. RDKit works on them a block at a time, in parallel, and each block is cached."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from rich.console import Console
from rich.progress import track

from ...api.packed import PackedGraphs, starts_of
from ..cache import Arrays, cached_arrays, content_digest, is_cached
from . import chemistry

BLOCK = 2000
_ARRAYS = ("x", "edges", "edge_attr", "sizes")
_FEWEST_CACHED = 200
_FEWEST_BLOCKS_SHARED = 3
"""Starting the workers takes as long as a block."""


def molecule_graphs(smiles: np.ndarray, any_valence: bool = False) -> tuple[PackedGraphs, dict[int, str]]:
    """Those that can be read, and by position why each other one cannot."""
    joined, reasons = {key: bytearray() for key in _ARRAYS}, {}  # they grow in place, so no block is held twice
    for index, block in enumerate(_by_blocks(chemistry.graphs, smiles, "Reading molecules", any_valence)):
        reason = block.pop("reason")
        reasons.update({index * BLOCK + int(at): str(reason[at]) for at in np.flatnonzero(reason != "")})
        for key in _ARRAYS:
            joined[key] += block[key].tobytes()
    x, edges, attr, sizes = (
        np.frombuffer(joined[key], block[key].dtype).reshape(-1, block[key].shape[1]) for key in _ARRAYS
    )
    packed = PackedGraphs(x, edges, starts_of(sizes[:, 0]), starts_of(sizes[:, 1]), attr, both_ways=True)
    read = np.delete(smiles, list(reasons))
    return replace(packed, node_codes=chemistry.ATOM_CODES, edge_codes=chemistry.BOND_CODES, smiles=read), reasons


def scaffolds(smiles: np.ndarray, chirality: bool = False) -> np.ndarray:
    """Each molecule's Bemis-Murcko scaffold, as a SMILES. It is empty without rings."""
    return _texts(_by_blocks(chemistry.scaffolds, smiles, "Finding scaffolds", chirality))


def canonical_smiles(smiles: np.ndarray) -> np.ndarray:
    return _texts(_by_blocks(chemistry.canonical, smiles, "Looking for duplicates"))


def molecule_features(smiles: np.ndarray, with_descriptors: bool = True) -> Iterator[sp.csr_matrix]:
    """For a block of molecules at a time: their Morgan counts, and after those RDKit's descriptors."""
    for block in _by_blocks(chemistry.fingerprints, smiles, "Computing fingerprints", with_descriptors):
        shape = (len(block["lengths"]), chemistry.FINGERPRINT_BITS)
        counts = sp.csr_matrix((block["counts"], block["bits"], starts_of(block["lengths"])), shape, np.float32)
        descriptors = np.where(np.isinf(block["descriptors"]), np.nan, block["descriptors"])
        yield sp.hstack([counts, sp.csr_matrix(descriptors)], format="csr", dtype=np.float32)


def _by_blocks(compute: Callable[..., Arrays], smiles: np.ndarray, title: str, *options: Any) -> Iterator[Arrays]:
    version = (chemistry.rdkit("rdBase").rdkitVersion, _code_digest(), options)
    blocks = [smiles[start : start + BLOCK] for start in range(0, len(smiles), BLOCK)]
    if len(smiles) < _FEWEST_CACHED:
        yield compute(smiles.tolist(), *options)
        return
    digests = (hashlib.sha256(repr((version, block.tolist())).encode()).hexdigest()[:32] for block in blocks)
    names = [f"{compute.__name__}-{digest}" for digest in digests]
    absent = {at for at, name in enumerate(names) if not is_cached(name)}
    fresh = _computed(compute, [blocks[at] for at in sorted(absent)], title, options)
    for at, (name, block) in enumerate(zip(names, blocks, strict=True)):
        parse = partial(dict, next(fresh)) if at in absent else partial(compute, block.tolist(), *options)
        yield cached_arrays(name, [], parse)
    next(fresh, None)  # ends the progress bar


def _computed(
    compute: Callable[..., Arrays], blocks: Sequence[np.ndarray], title: str, options: Any
) -> Iterator[Arrays]:
    if len(blocks) < _FEWEST_BLOCKS_SHARED:
        yield from (compute(block.tolist(), *options) for block in blocks)
        return
    from joblib import Parallel, cpu_count, delayed

    jobs = min(int(os.environ.get("OMP_NUM_THREADS", "0").partition(",")[0] or 0) or cpu_count(), len(blocks))
    found = Parallel(jobs, return_as="generator")(delayed(compute)(block.tolist(), *options) for block in blocks)
    console = Console(stderr=True)
    yield from track(found, title, len(blocks), console=console, transient=True, disable=not console.is_terminal)


@cache
def _code_digest() -> str:
    return content_digest([Path(chemistry.__file__)])


def _texts(blocks: Iterator[Arrays]) -> np.ndarray:
    return np.array([text for block in blocks for text in block["text"].tobytes().decode().split("\n")], object)
