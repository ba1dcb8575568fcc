"""A shift simulated on the labelled source: train without one environment, and score on it."""

from dataclasses import replace

import numpy as np

from ..api.dataset import Dataset, join
from ..data.edges import induced

_FEWEST_NODES = 50
_VALIDATION_SHARE = 0.15


def held_out_environment(dataset: Dataset, risks: dict[str, float]) -> Dataset | None:
    """The graph of the training nodes, where the environment with the highest risk is the OOD test set.

    None where too few environments or nodes would be left.
    """
    graphs = [induced(graph, graph.masks["train"]) for graph in dataset.graphs if "train" in graph.masks]
    graph = graphs[0] if len(graphs) == 1 else join(graphs)
    assert graph.env_id is not None
    held_out = graph.env_id == int(max(risks, key=risks.__getitem__))
    validation = ~held_out & (np.random.default_rng(1).random(graph.num_nodes) < _VALIDATION_SHARE)
    train = ~held_out & ~validation
    if len(np.unique(graph.env_id[train])) < 2 or min(held_out.sum(), 3 * validation.sum()) < _FEWEST_NODES:
        return None
    masks = {"train": train, "id_val": validation, "ood_test": held_out}
    return Dataset((replace(graph, masks=masks),), dataset.class_names)
