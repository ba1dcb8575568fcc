"""The 21 published splits of Bazhenov et al. (2023): seven graphs by popularity, locality and density."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from good_backbones import Dataset
from good_backbones.data import STRUCTURAL_DOMAINS, Recipe, load_torch_file, split_dataset

from .hashes import fetch_checked
from .tables import damaged, parsing

URL = "https://github.com/yandex-research/structural-graph-shifts/raw/e0df96a127dd2f58bfa5d952e10ef59dc5a29be2/datasets"
FOLDERS = {
    "CoraML": "cora-ml",
    "CiteSeer": "citeseer",
    "PubMed": "pubmed",
    "Photo": "amazon-photo",
    "Computers": "amazon-computer",
    "CoauthorCS": "coauthor-cs",
    "CoauthorPhysics": "coauthor-physics",
}
_KEYS = {"train": "train", "id_val": "valid_in", "id_test": "test_in", "ood_val": "valid_out", "ood_test": "test_out"}


def with_split(
    dataset: Dataset, name: str, root: Path, offline: bool, domain: str | None, shift_type: str | None, seed: int
) -> Dataset:
    """The authors' masks where they exist, which is at seed 0, and otherwise the recipe."""
    if name not in FOLDERS or domain not in STRUCTURAL_DOMAINS or shift_type != "covariate" or seed:
        return split_dataset(dataset, domain, shift_type, seed)
    url, file = f"{URL}/{FOLDERS[name]}/splits/{domain}.pth", f"StructuralShifts/{FOLDERS[name]}/{domain}.pth"
    path = fetch_checked(url, root, file, offline)
    with parsing(path):
        stored = load_torch_file(path)
        masks = {split: np.asarray(stored[key], bool) for split, key in _KEYS.items()}
    count = dataset.graphs[0].num_nodes
    if any(mask.shape != (count,) for mask in masks.values()):
        raise damaged(path, f"its masks do not fit the {count:,} nodes of {name}")
    dataset = split_dataset(dataset, domain, shift_type, seed, Recipe(masks=masks))
    return replace(dataset, info={**dataset.info, "split": "authors'"})
