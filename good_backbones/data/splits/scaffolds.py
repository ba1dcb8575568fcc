"""The scaffold split of OGB (Hu et al. 2020), and environments for it."""

from dataclasses import replace

import numpy as np

from ...api.dataset import Dataset
from ..whole.molecules import scaffolds
from .shifts import MAX_ENVIRONMENTS


def scaffold_split(smiles: np.ndarray) -> np.ndarray:
    """The name of each molecule's split. The largest scaffolds train, and among equals the later one goes first."""
    _, firsts, groups, sizes = np.unique(scaffolds(smiles, chirality=True), True, True, True)
    names, train, validation = np.full(len(sizes), "ood_test", object), 0, 0
    for group in np.lexsort((firsts, sizes))[::-1]:
        if train + sizes[group] <= 0.8 * len(smiles):
            names[group], train = "train", train + sizes[group]
        elif train + validation + sizes[group] <= (0.8 + 0.1) * len(smiles):
            names[group], validation = "ood_val", validation + sizes[group]
    return names[groups]


def with_scaffold_environments(dataset: Dataset) -> Dataset:
    """Ten groups of whole training scaffolds, of sizes as equal as those allow. Each next one joins the smallest."""
    (graph,) = dataset.graphs
    assert graph.packed is not None and graph.packed.smiles is not None
    train = graph.masks["train"]
    groups, sizes = np.unique(scaffolds(graph.packed.smiles, chirality=True)[train], False, True, True)[1:]
    envs, totals = np.zeros(len(sizes), np.int64), np.zeros(MAX_ENVIRONMENTS, np.int64)
    for group in np.argsort(-sizes, kind="stable"):
        envs[group] = totals.argmin()
        totals[envs[group]] += sizes[group]
    env_id = np.full(graph.num_nodes, -1)
    env_id[train] = envs[groups]
    return replace(dataset, graphs=(replace(graph, env_id=env_id),))
