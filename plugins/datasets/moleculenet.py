"""Nine sets of MoleculeNet (Wu et al. 2018), with the scaffold split and the metrics of OGB (Hu et al. 2020)."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from good_backbones import Dataset
from good_backbones.data import (
    WholeGraphs,
    fetch_file,
    molecule_graphs,
    read_own_graph,
    scaffold_split,
    with_scaffold_environments,
)

from .tables import damaged, parsing

URL = "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets"


class _Set(NamedTuple):
    file: str
    rows: int
    task: str
    label: str | None = None
    """By default, all columns but the molecule and its id."""
    any_valence: bool = False
    """It has molecules that the published split holds, and that only older versions of RDKit accept."""


_SETS = {
    "BACE": _Set("bace/raw/bace.csv", 1513, "classification", "Class"),
    "BBBP": _Set("bbbp/raw/BBBP.csv", 2050, "classification", "p_np"),
    "ClinTox": _Set("clintox/raw/clintox.csv.gz", 1484, "multilabel"),
    "ESOL": _Set("esol/raw/delaney-processed.csv", 1128, "regression", "measured log solubility in mols per litre"),
    "FreeSolv": _Set("freesolv/raw/SAMPL.csv", 642, "regression", "expt"),
    "HIV": _Set("hiv/raw/HIV.csv", 41_127, "classification", "HIV_active", any_valence=True),
    "Lipophilicity": _Set("lipo/raw/Lipophilicity.csv", 4200, "regression", "exp"),
    "SIDER": _Set("sider/raw/sider.csv.gz", 1427, "multilabel"),
    "Tox21": _Set("tox21/raw/tox21.csv.gz", 7831, "multilabel", any_valence=True),
}


def moleculenet(root: Path, offline: bool, name: str) -> Dataset:
    table = read_set(name, root, offline)
    packed, unread = molecule_graphs(table["smiles"].to_numpy(object), _SETS[name].any_valence)
    assert packed.smiles is not None
    split = np.full(len(table), "", object)
    split[np.delete(np.arange(len(table)), list(unread))] = scaffold_split(packed.smiles)
    return with_scaffold_environments(as_dataset(name, table.assign(split=split)))


def read_set(name: str, root: Path, offline: bool) -> pd.DataFrame:
    """The column `smiles`, and the labels."""
    about = _SETS[name]
    plain = root / "MoleculeNet" / about.file.removesuffix(".gz")
    present = (path for path in (plain, plain.with_name(f"{plain.name}.gz")) if path.exists())
    path = fetch_file(f"{URL}/{Path(about.file).name}", next(present, root / "MoleculeNet" / about.file), offline)
    with parsing(path):
        table = pd.read_csv(path).rename(columns={"mol": "smiles"})
        labels = [about.label] if about.label else table.columns.difference(["smiles", "mol_id"], sort=False)
        table = table[["smiles", *labels]].assign(smiles=table["smiles"].str.strip())
    if len(table) != about.rows:
        raise damaged(path, f"it has {len(table):,} molecules of {about.rows:,}")
    return table


def as_dataset(name: str, table: pd.DataFrame) -> Dataset:
    about, labels = _SETS[name], list(table.columns.difference(["smiles", "split"], sort=False))
    return read_own_graph(
        WholeGraphs(table, name=name, any_valence=about.any_valence),
        label_column=labels if len(labels) > 1 else labels[0],
        task=about.task,
        metric="rmse" if about.task == "regression" else "roc_auc",
    )
