"""The six data sets of the GOOD benchmark (Gui et al. 2022) in which whole graphs have the labels."""

import random
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from good_backbones import Dataset, PackedGraphs
from good_backbones.api.packed import starts_of
from good_backbones.data import (
    ATOM_CODES,
    BOND_CODES,
    DRIVE,
    Archive,
    WholeGraphs,
    fetch_member,
    label_frame,
    load_torch_file,
    read_own_graph,
    recipe_for,
    split_dataset,
)

from .moleculenet import as_dataset, read_set
from .motif import generate_motif
from .tables import parsing

MoleculeDomain = Literal["scaffold", "size"]
_GOODS_SEED = 123
_PARTS = {"train": "train", "id_val": "id_val", "id_test": "id_test", "val": "ood_val", "test": "ood_test"}
_PARTS_WITHOUT_SHIFT = {"train": "train", "val": "id_val", "test": "id_test"}


class _Set(NamedTuple):
    drive_id: str
    domains: tuple[str, ...]
    task: str = "classification"
    metric: str = "accuracy"


_SETS = {
    "GOODHIV": _Set("1CoOqYCuLObnG5M0D8a2P2NyL61WjbCzo", ("scaffold", "size"), metric="roc_auc"),
    "GOODPCBA": _Set("1WGieOjtgNXtGoO6o1EGhKrZj0zWU7AJl", ("scaffold", "size"), "multilabel", "average_precision"),
    "GOODZINC": _Set("1CHR0I1JcNoBqrqFicAZVKU3213hbsEPZ", ("scaffold", "size"), "regression", "mae"),
    "GOODMotif": _Set("15YRuZG6wI4HF7QgrLI52POKjuObsOyvb", ("basis", "size")),
    "GOODCMNIST": _Set("1F2r2kVmA0X07AXyap9Y_rOM6LipDzwhq", ("color", "background")),
    "GOODSST2": _Set("1lGNMbQebKIbS-NnbPxmY4_uDGI7EWXBP", ("length",)),
}


def good_hiv(
    root: Path,
    offline: bool,
    domain: MoleculeDomain = "scaffold",
    shift_type: str = "covariate",
    split_seed: int = 0,
    generate: bool = False,
) -> Dataset:
    """41,127 molecules, and whether each inhibits HIV. Shifted by scaffold or size."""

    def build() -> Dataset:
        dataset = as_dataset("HIV", read_set("HIV", root, offline))
        shuffle = _goods_shuffle(dataset.graphs[0].num_nodes, _GOODS_SEED + split_seed)
        recipe = replace(recipe_for(dataset.graphs[0], domain), shuffle_pool=shuffle)
        return split_dataset(dataset, domain, shift_type, split_seed, recipe)

    is_exact = (domain, shift_type, split_seed) == ("size", "covariate", 0)
    how = "MoleculeNet's table" + (", which gives GOOD's split" if is_exact else ", so its split is not quite GOOD's")
    return _processed_or(build, how, "GOODHIV", root, domain, shift_type, generate or split_seed > 0)


def good_motif(
    root: Path,
    offline: bool,
    domain: Literal["basis", "size"] = "basis",
    shift_type: str = "covariate",
    split_seed: int = 0,
    generate: bool = False,
) -> Dataset:
    """Synthetic: which of three motifs hangs on a base graph. Shifted by the base's kind or size."""

    def build() -> Dataset:
        return read_own_graph(generate_motif(domain, shift_type, split_seed))

    how = "its recipe, so its graphs are another draw than GOOD's"
    dataset = _processed_or(build, how, "GOODMotif", root, domain, shift_type, generate or split_seed > 0)
    return replace(dataset, info={**dataset.info, "synthetic": True})


def good_molecules(
    root: Path, offline: bool, name: str, domain: MoleculeDomain = "scaffold", shift_type: str = "covariate"
) -> Dataset:
    return _processed(name, root, offline, domain, shift_type)


def good_cmnist(
    root: Path, offline: bool, domain: Literal["color", "background"] = "color", shift_type: str = "covariate"
) -> Dataset:
    """Digits as graphs of superpixels, shifted by the colour of the digit or of its background."""
    return _processed("GOODCMNIST", root, offline, domain, shift_type)


def good_sst2(
    root: Path, offline: bool, domain: Literal["length"] = "length", shift_type: str = "covariate"
) -> Dataset:
    """The sentiment of sentences, as parse trees with BERT's word vectors. Shifted by length."""
    return _processed("GOODSST2", root, offline, domain, shift_type)


def _goods_shuffle(count: int, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    """Python's generator, in the state in which GOOD's comes to the covariate split's ID sets."""

    def shuffled(pool: np.ndarray) -> np.ndarray:
        generator, rows = random.Random(seed), pool.tolist()
        generator.shuffle(list(range(count)))
        for _ in range(int(0.6 * count)):
            generator.randint(0, 9)
        generator.shuffle(rows)
        return np.array(rows)

    return shuffled


def _processed_or(
    build: Callable[[], Dataset], how: str, name: str, root: Path, domain: str, shift_type: str, anew: bool
) -> Dataset:
    files = (root / name / file for file in (f"{name}.zip", _file(domain, shift_type, "train")))
    if not anew and any(path.exists() for path in files):
        return _processed(name, root, True, domain, shift_type)
    dataset = build()
    note = f"{name} was built from {how}." + f" GOOD's own files are used if they are in the folder {name}." * (
        not anew
    )
    return replace(dataset, info={**dataset.info, "split": "generated"}, notes=(note, *dataset.notes))


def _parts(shift_type: str) -> dict[str, str]:
    return _PARTS_WITHOUT_SHIFT if shift_type == "no_shift" else _PARTS


def _file(domain: str, shift_type: str, part: str) -> str:
    return f"{domain}/processed/{shift_type}_{part}.pt"


def _processed(name: str, root: Path, offline: bool, domain: str, shift_type: str) -> Dataset:
    about, shifts = _SETS[name], ("no_shift", "covariate", "concept")
    files = [_file(one, shift, part) for one in about.domains for shift in shifts for part in _parts(shift)]
    archive = Archive(DRIVE + about.drive_id, f"{name}.zip", {file: [file] for file in files})
    tables, arrays, is_molecules = [], [], "scaffold" in about.domains
    for part, split in _parts(shift_type).items():
        with parsing(path := fetch_member(archive, root / name, _file(domain, shift_type, part), offline)):
            data, starts = load_torch_file(path)
            sizes, counts = np.diff(starts["x"]), np.diff(starts["edge_index"])
            table = label_frame(np.asarray(data["y"], float).reshape(len(sizes), -1)).assign(split=split)
            table = table.assign(env=np.ravel(data["env_id"])) if split == "train" else table
            tables.append(table.assign(smiles=list(data["smiles"])) if is_molecules else table)
            arrays.append((data["x"], data["edge_index"].T, sizes, counts, data["edge_attr"] if is_molecules else []))
    x, edges, sizes, counts, attr = map(np.concatenate, zip(*arrays, strict=True))
    packed: Any = PackedGraphs(x, edges.astype(np.int32), starts_of(sizes), starts_of(counts))
    if is_molecules:
        codes = {"node_codes": ATOM_CODES, "edge_codes": BOND_CODES[:3]}
        packed = replace(packed, x=x.astype(np.uint8), edge_attr=attr.astype(np.uint8), **codes)
        if attr[:, 0].max(initial=0) >= BOND_CODES[0]:  # written under a later PyG, in another coding
            packed = None
    source = WholeGraphs(pd.concat(tables, ignore_index=True), packed, name, any_valence=True)
    dataset = read_own_graph(source, task=about.task, metric=about.metric)
    return replace(dataset, info={**dataset.info, "split": "GOOD's file"})
