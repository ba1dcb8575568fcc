"""The plain graphs that are published as CSR pieces in an .npz file."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from good_backbones import Dataset, NodeData
from good_backbones.data import distinct_edges, fetch_file, read_npz

from .structural import with_split

CITATION_URL = "https://github.com/abojchevski/graph2gauss/raw/master/data"
AMAZON_URL = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"
_FILES = {
    "CoraFull": "CitationFull/cora/raw/cora.npz",
    "CoraML": "CitationFull/cora_ml/raw/cora_ml.npz",
    "Photo": "Amazon/Photo/raw/amazon_electronics_photo.npz",
    "Computers": "Amazon/Computers/raw/amazon_electronics_computers.npz",
    "CoauthorCS": "Coauthor/CS/raw/ms_academic_cs.npz",
    "CoauthorPhysics": "Coauthor/Physics/raw/ms_academic_phy.npz",
}


def csr_graph(
    name: str, root: Path, offline: bool, domain: str | None = None, shift_type: str | None = None, split_seed: int = 0
) -> Dataset:
    """A random split, or a shift."""
    return with_split(read_csr_graph(name, root, offline), name, root, offline, domain, shift_type, split_seed)


def read_csr_graph(name: str, root: Path, offline: bool) -> Dataset:
    """With binary features, symmetric edges without self-loops, and no split."""
    path = root / _FILES[name]
    url = CITATION_URL if name.startswith("Cora") else AMAZON_URL
    dataset = read_npz(fetch_file(f"{url}/{path.name}", path, offline))
    stored = dataset.graphs[0]
    x = sp.csr_matrix(stored.x > 0, dtype=np.float32)
    edge_index = distinct_edges(stored.edge_index, symmetric=True, loops=False)
    return replace(dataset, graphs=(NodeData(x, edge_index, stored.y),))


cora_full, cora_ml, photo = (partial(read_csr_graph, name) for name in ("CoraFull", "CoraML", "Photo"))
