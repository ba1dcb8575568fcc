"""Synthetic graphs whose labels are numbers or several yeses and noes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from good_backbones import Dataset

from .shifted import community_graph, with_split


def with_labels(task, nodes=480, seed=0, missing=0.2, split=True):
    """Two labels that follow from the features. In regression they have very different scales."""
    graph, rng = community_graph(nodes, seed, noise=0.5), np.random.default_rng(seed)
    scores = np.column_stack([graph.x[:, 0::3].mean(axis=1), graph.x[:, 1::3].mean(axis=1)])
    scores += 0.1 * rng.standard_normal(scores.shape)
    y = (scores > 0.5 if task == "multilabel" else scores * [1000, 0.01] + [50_000, 0]).astype(np.float32)
    y[np.arange(nodes), rng.integers(2, size=nodes)] *= np.where(rng.random(nodes) < missing, np.nan, 1)
    graph = replace(graph, y=y)
    return Dataset.of(with_split(graph) if split else graph, task=task, class_names=("a", "b"))


def as_frames(dataset):
    (graph,) = dataset.graphs
    nodes = pd.DataFrame(graph.x).add_prefix("x").assign(**dict(zip(dataset.class_names, graph.y.T, strict=True)))
    return nodes.rename_axis("id").reset_index(), pd.DataFrame(graph.edge_index.T, columns=["source", "target"])
