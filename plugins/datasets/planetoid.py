"""Cora, CiteSeer and PubMed, from the files of Yang et al. (2016)."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from good_backbones import Dataset, NodeData, UsageError
from good_backbones.api.dataset import UNLABELLED
from good_backbones.data import Recipe, distinct_edges, load_pickle, mask_of, split_dataset

from .hashes import fetch_checked
from .structural import with_split
from .tables import damaged, parsing, read_table

log = logging.getLogger("good_backbones.datasets")

URL = "https://github.com/kimiyoung/planetoid/raw/master/data"
YEARS_URL = (
    "https://github.com/nelsonaloysio/pubmed-temporal/raw/99a66775dff40eb2c5c7eaaf1d581f1682e0712b/pubmed/temporal/raw"
)
_PICKLES = ("x", "tx", "allx", "y", "ty", "ally", "graph")
_VALIDATION_NODES = 500


def planetoid(
    name: str, root: Path, offline: bool, domain: str | None = None, shift_type: str | None = None, split_seed: int = 0
) -> Dataset:
    """The public split on row-normalised features, or a shift on the raw ones."""
    graph = read_planetoid(name, root, offline)
    if name == "PubMed" and domain == "year":
        dated = replace(graph, columns={"year": _pubmed_years(root, offline, graph.num_nodes)})
        return split_dataset(Dataset.of(dated), domain, shift_type, split_seed, Recipe(train_on_high=False))
    if shift_type is not None:
        return with_split(Dataset.of(graph), name, root, offline, domain, shift_type, split_seed)
    if split_seed:
        log.warning("The public split of %s is fixed. For --split_seed to apply, add --shift_type no_shift.", name)
    x = sp.csr_matrix(graph.x, copy=True)
    x.data /= np.repeat(np.asarray(x.sum(axis=1)).ravel(), np.diff(x.indptr))
    return Dataset.of(replace(graph, x=x), info={"split": "public"})


def _pubmed_years(root: Path, offline: bool, count: int) -> np.ndarray:
    """From Passos et al. (2024). Their steps number the years that occur, and 1972 does not."""
    path = fetch_checked(f"{YEARS_URL}/node_time.npy", root, "PubMedTemporal/node_time.npy", offline)
    with parsing(path):
        step = np.load(path, allow_pickle=False)
    if step.shape != (count,):
        raise damaged(path, f"it does not hold one step for each of {count:,} nodes")
    return 1964 + step + (step >= 8)


def read_planetoid(name: str, root: Path, offline: bool) -> NodeData:
    """Raw features and the public split."""
    folder = root / "Planetoid" / name / "raw"

    def fetch(part: str, read: Callable[[Path], Any]) -> Any:
        file = f"ind.{name.lower()}.{part}"
        return read(fetch_checked(f"{URL}/{file}", root, f"Planetoid/{name}/raw/{file}", offline, read))

    # `x` repeats the first rows of `allx`. It is fetched so that PyG can use the folder too.
    _, tx, allx, y, ty, ally, neighbours = (fetch(part, load_pickle) for part in _PICKLES)
    test = fetch("test.index", partial(read_table, header=None, dtype=np.int64))[0].to_numpy()
    if not (len(test) == tx.shape[0] == len(ty) and allx.shape[0] == len(ally) == test.min()):
        raise UsageError(f"The files in {folder} do not fit together. Delete them to have them downloaded.")

    # CiteSeer's test range has gaps: 15 nodes with edges, and with neither features nor a label.
    count = test.max() + 1
    nodes = np.concatenate([np.arange(len(ally)), test])
    entries = sp.vstack([allx, tx]).tocoo()
    x = sp.csr_matrix((entries.data, (nodes[entries.row], entries.col)), (count, allx.shape[1]), np.float32)
    x.eliminate_zeros()
    labels = np.full(count, UNLABELLED)
    labels[nodes] = np.concatenate([ally, ty]).argmax(axis=1)

    source = np.repeat(list(neighbours), [len(targets) for targets in neighbours.values()])
    edge_index = distinct_edges(np.stack([source, list(chain.from_iterable(neighbours.values()))]), loops=False)
    parts = {"train": np.arange(len(y)), "id_val": len(y) + np.arange(_VALIDATION_NODES), "id_test": test}
    return NodeData(x, edge_index, labels, masks={split: mask_of(members, count) for split, members in parts.items()})
