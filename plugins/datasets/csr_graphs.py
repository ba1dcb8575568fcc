"""The plain graphs that are published as CSR pieces in an .npz file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from good_backbones import Dataset, NodeData
from good_backbones.data.download import fetch_file
from good_backbones.data.edges import distinct_edges
from good_backbones.data.npz import read_npz

CITATION_URL = "https://github.com/abojchevski/graph2gauss/raw/master/data"
AMAZON_URL = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz"


def cora_full(root: Path, offline: bool) -> Dataset:
    """The full Cora citation graph, with 70 classes (Bojchevski and Günnemann 2018)."""
    return _read(CITATION_URL, root / "CitationFull/cora/raw/cora.npz", offline)


def cora_ml(root: Path, offline: bool) -> Dataset:
    """The machine learning papers of Cora (Bojchevski and Günnemann 2018)."""
    return _read(CITATION_URL, root / "CitationFull/cora_ml/raw/cora_ml.npz", offline)


def photo(root: Path, offline: bool) -> Dataset:
    """Amazon's photo products, joined if bought together (Shchur et al. 2018)."""
    return _read(AMAZON_URL, root / "Amazon/Photo/raw/amazon_electronics_photo.npz", offline)


def _read(url: str, path: Path, offline: bool) -> Dataset:
    """With binary features, and symmetric edges without self-loops."""
    dataset = read_npz(fetch_file(f"{url}/{path.name}", path, offline))
    stored = dataset.graphs[0]
    x = sp.csr_matrix(stored.x > 0, dtype=np.float32)
    edge_index = distinct_edges(stored.edge_index, symmetric=True, loops=False)
    return replace(dataset, graphs=(NodeData(x, edge_index, stored.y),))
