"""Two graphs of Platonov et al. (2023), in which a node's class cannot be read off its neighbours' classes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from good_backbones import Dataset, NodeData, UsageError
from good_backbones.data import distinct_edges, split_dataset

from .hashes import fetch_checked
from .tables import parsing

URL = "https://github.com/yandex-research/heterophilous-graphs/raw/a431395582e929d88271309716bea4fe24ce6318/data"
_MASKS = {"train": "train_masks", "id_val": "val_masks", "id_test": "test_masks"}


def chameleon_filtered(
    root: Path, offline: bool, domain: str | None = None, shift_type: str | None = None, split_seed: int = 0
) -> Dataset:
    """Wikipedia pages on chameleons, without the duplicated nodes (Platonov et al. 2023)."""
    return _read("chameleon_filtered.npz", root, offline, domain, shift_type, split_seed)


def minesweeper(
    root: Path, offline: bool, domain: str | None = None, shift_type: str | None = None, split_seed: int = 0
) -> Dataset:
    """Synthetic: find the mines on a grid from the counts of neighbouring mines (Platonov et al. 2023)."""
    dataset = _read("minesweeper.npz", root, offline, domain, shift_type, split_seed)
    return replace(dataset, metric="roc_auc", one_logit=True, info={"synthetic": True, **dataset.info})


def _read(file: str, root: Path, offline: bool, domain: str | None, shift_type: str | None, seed: int) -> Dataset:
    """Without a shift, `seed` is the number of one of the authors' splits."""
    path = fetch_checked(f"{URL}/{file}", root, f"Heterophilous/{file}", offline)
    with parsing(path), np.load(path, allow_pickle=False) as stored:
        x = sp.csr_matrix(stored["node_features"], dtype=np.float32)
        graph = NodeData(x, distinct_edges(stored["edges"].T, symmetric=True), stored["node_labels"].astype(np.int64))
        splits = {split: stored[key] for split, key in _MASKS.items()}
    if shift_type is not None:
        return split_dataset(Dataset.of(graph), domain, shift_type, seed)
    if seed >= (count := len(splits["train"])):
        raise UsageError(
            f"The authors' splits are --split_seed 0 to {count - 1}. For a random one, add --shift_type no_shift."
        )
    masks = {split: all_masks[seed] for split, all_masks in splits.items()}
    return Dataset.of(replace(graph, masks=masks), info={"split": "authors'"})
