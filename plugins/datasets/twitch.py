"""The Twitch networks of Rozemberczki et al. (2019), one per language. The label is whether a streamer is mature."""

import json
from dataclasses import replace
from itertools import chain, product
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from good_backbones import Dataset, NodeData
from good_backbones.api.dataset import join
from good_backbones.data import Archive, Recipe, distinct_edges, fetch_member, split_dataset

from .protocols import protocol, scored
from .tables import damaged, parsing, read_edges, read_table

LANGUAGES = ("DE", "ENGB", "ES", "FR", "PTBR", "RU", "TW")
NUM_FEATURES = 3170
RECIPE = Recipe(train_on_high=False, no_shift_cuts=(0.4, 0.7), biases=(0.8, 0.7, 0.8, 0.7))
ARCHIVE = Archive(
    "https://snap.stanford.edu/data/twitch.zip",
    "twitch.zip",
    {
        f"{language}/musae_{language}{ending}": [f"musae_{language}{one}" for one in (ending, *others)]
        for language in LANGUAGES
        for ending, *others in (["_edges.csv"], ["_target.csv"], ["_features.json", ".json"])
    },
)


def twitch_e(root: Path, offline: bool, symmetric: bool = False) -> Dataset:
    """EERM's protocol: train on the German network, validate on the English one, test on five others."""
    splits = {"DE": "train", "ENGB": "ood_val"}
    graphs = [scored(read_language(name, root, offline), splits.get(name, "ood_test")) for name in LANGUAGES]
    return protocol(graphs, symmetric, metric="roc_auc", one_logit=True)


def twitch(
    root: Path, offline: bool, domain: str = "language", shift_type: str = "covariate", split_seed: int = 0
) -> Dataset:
    """GOODTwitch's six languages and recipe, on the 3,170 raw features: not the same data set."""
    graphs = [read_language(name, root, offline) for name in LANGUAGES[:6]]
    graph = join(graphs)
    graph = replace(
        graph,
        edge_index=distinct_edges(graph.edge_index, symmetric=True),
        columns={"language": np.repeat(LANGUAGES[:6], [one.num_nodes for one in graphs])},
    )
    dataset = Dataset.of(graph, metric="roc_auc", one_logit=True)
    return split_dataset(dataset, domain, shift_type, split_seed, RECIPE if domain == "language" else Recipe())


def read_language(language: str, root: Path, offline: bool) -> NodeData:
    folder, short = root / "twitch", language[:2]

    def file(*endings: str) -> Path:
        """Other copies spell ENGB and PTBR as EN and PT."""
        names = (f"{one}/musae_{other}{end}" for one, other, end in product(*[(language, short)] * 2, endings))
        usual = f"{language}/musae_{language}{endings[-1]}"
        return fetch_member(ARCHIVE, folder, next((one for one in names if (folder / one).exists()), usual), offline)

    y = _labels(file("_target.csv"))
    edge_index = read_edges(file("_edges.csv"), len(y))
    return NodeData(_features(file(".json", "_features.json"), len(y)), edge_index, y, name=language)


def _labels(path: Path) -> np.ndarray:
    table = read_table(path, usecols=["new_id", "mature"], dtype={"new_id": np.int64, "mature": bool})
    nodes, first_rows = np.unique(table["new_id"], return_index=True)
    if not np.array_equal(nodes, np.arange(len(nodes))):
        raise damaged(path, f"new_id does not run from 0 to {len(nodes) - 1}")
    return table["mature"].to_numpy(np.int64)[first_rows]


def _features(path: Path, count: int) -> sp.csr_matrix:
    with parsing(path):
        by_node = json.loads(path.read_bytes())
        if set(by_node) != set(map(str, range(count))):
            raise damaged(path, f"it does not list the features of nodes 0 to {count - 1}")
        lists = [by_node[str(node)] for node in range(count)]
        rows = np.repeat(np.arange(count), [len(one) for one in lists])
        columns = np.fromiter(chain.from_iterable(lists), np.int64)
        x = sp.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape=(count, NUM_FEATURES))
    x.data[:] = 1  # some lists repeat a feature
    return x
