"""The five node-level data sets of the GOOD benchmark (Gui et al. 2022): its processed files, or its recipes."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from good_backbones import Dataset, UsageError
from good_backbones.data import (
    DRIVE,
    Archive,
    Recipe,
    dataset_from_pyg,
    distinct_edges,
    fetch_member,
    load_torch_file,
    split_dataset,
)

from . import twitch
from .arxiv import read_arxiv
from .cbas import generate_cbas
from .csr_graphs import cora_full
from .tables import damaged
from .webkb import read_webkb, webkb_recipe

TIME_RECIPE = Recipe(train_on_high=False, cuts=(0.5, 0.7))


def _archive(name: str, drive_id: str, *domains: str) -> Archive:
    files = [f"{d}/processed/{shift}.pt" for d in domains for shift in ("no_shift", "covariate", "concept")]
    return Archive(DRIVE + drive_id, f"{name}.zip", {file: [file] for file in files})


ARCHIVES = {
    name: _archive(name, *rest)
    for name, *rest in (
        ("GOODCora", "1OyMOwT4bn_4fLdpl5B3ie18OmGsUNQxS", "word", "degree"),
        ("GOODArxiv", "1r1OTQJ5YxQAAYJiYfyDmCknmpVmiUksi", "time", "degree"),
        ("GOODTwitch", "1wii9CWmtTAUofNTgg-GkpRz_iECcbQzK", "language"),
        ("GOODWebKB", "1DOdUOzAMBtcHXTphrWrKhNWPxzMDNvnb", "university"),
        ("GOODCBAS", "11DoWXHiic3meNRJiUmEMKDjIHYSSVJ4w", "color"),
    )
}


def good_cora(
    root: Path,
    offline: bool,
    domain: Literal["word", "degree"] = "word",
    shift_type: str = "covariate",
    split_seed: int = 0,
    generate: bool = False,
) -> Dataset:
    """Full Cora, shifted by a paper's number of words or its degree."""
    if not generate:
        return _processed("GOODCora", root, offline, domain, shift_type, split_seed)
    return split_dataset(cora_full(root, offline), domain, shift_type, split_seed)


def good_arxiv(
    root: Path,
    offline: bool,
    domain: Literal["time", "degree"] = "time",
    shift_type: str = "covariate",
    split_seed: int = 0,
    generate: bool = False,
) -> Dataset:
    """ogbn-arxiv, shifted by a paper's year or its degree."""
    if not generate:
        return _processed("GOODArxiv", root, offline, domain, shift_type, split_seed)
    graph = read_arxiv(root, offline)
    dataset = Dataset.of(replace(graph, edge_index=distinct_edges(graph.edge_index, symmetric=True)))
    return split_dataset(dataset, domain, shift_type, split_seed, TIME_RECIPE if domain == "time" else Recipe())


def good_twitch(
    root: Path,
    offline: bool,
    domain: Literal["language"] = "language",
    shift_type: str = "covariate",
    split_seed: int = 0,
    generate: bool = False,
) -> Dataset:
    """Six Twitch networks with 128 features, shifted by language."""
    if not generate:
        return _processed("GOODTwitch", root, offline, domain, shift_type, split_seed)
    # These features survive only in GOOD's archive, so its graph is split anew. Its domains are the languages.
    dataset = _processed("GOODTwitch", root, offline, domain, "covariate", 0)
    return split_dataset(dataset, "domain_id", shift_type, split_seed, twitch.RECIPE)


def good_webkb(
    root: Path,
    offline: bool,
    domain: Literal["university"] = "university",
    shift_type: str = "covariate",
    split_seed: int = 0,
    generate: bool = False,
) -> Dataset:
    """Web pages of three universities, shifted by university."""
    if not generate:
        return _processed("GOODWebKB", root, offline, domain, shift_type, split_seed)
    graph = read_webkb(root, offline)
    return split_dataset(Dataset.of(graph), domain, shift_type, split_seed, webkb_recipe(graph))


def good_cbas(
    root: Path,
    offline: bool,
    domain: Literal["color"] = "color",
    shift_type: str = "covariate",
    split_seed: int = 0,
    generate: bool = False,
) -> Dataset:
    """Synthetic: houses on a Barabási-Albert graph, shifted by the nodes' colour."""
    if generate:
        return Dataset.of(generate_cbas(shift_type, split_seed), info={"synthetic": True, "split": "generated"})
    dataset = _processed("GOODCBAS", root, offline, domain, shift_type, split_seed)
    return replace(dataset, info={"synthetic": True, **dataset.info})


def _processed(name: str, root: Path, offline: bool, domain: str, shift_type: str, split_seed: int) -> Dataset:
    if split_seed:
        raise UsageError(f"The split in GOOD's files is fixed. Add --generate to split {name} by --split_seed.")
    path = fetch_member(ARCHIVES[name], root / name, f"{domain}/processed/{shift_type}.pt", offline)
    dataset = dataset_from_pyg(load_torch_file(path), str(path))
    if len(dataset.graphs[0].masks) != (3 if shift_type == "no_shift" else 5):
        raise damaged(path, f"it does not have the masks of a {shift_type} split")
    # GOOD's own generator writes the same format, so a file cannot show that it is the official one.
    return replace(dataset, info={"split": "GOOD's file"})
