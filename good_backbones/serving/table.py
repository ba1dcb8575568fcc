"""Predictions as a table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..api.dataset import Dataset
from ..data.edges import induced
from ..data.linking import KNOWN_NODES


def prediction_table(data: Dataset, probabilities: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    """`probabilities` has a row for each node, graph after graph. Where nodes were linked to known ones, for those."""
    if first := data.info.get(KNOWN_NODES):
        (graph,) = data.graphs
        ids = np.arange(graph.num_nodes) if graph.node_ids is None else graph.node_ids
        data = replace(data, graphs=(induced(replace(graph, node_ids=ids), np.arange(graph.num_nodes) >= first),))
    by_graph = np.split(probabilities, np.cumsum([graph.num_nodes for graph in data.graphs])[:-1])
    return pd.concat([_frame(data, index, one, classes) for index, one in enumerate(by_graph)], ignore_index=True)


def _frame(data: Dataset, index: int, probabilities: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    graph = data.graphs[index]
    columns: dict[str, Any] = {"graph": graph.name or f"graph {index}"} if len(data.graphs) > 1 else {}
    columns["id"] = np.arange(graph.num_nodes) if graph.node_ids is None else graph.node_ids
    columns["prediction"] = np.array(classes, object)[probabilities.argmax(axis=1)]
    columns["confidence"] = probabilities.max(axis=1)
    if any((one.y >= 0).any() for one in data.graphs):
        columns["label"] = np.array([*data.class_names, ""], object)[graph.y]
    if any(one.masks for one in data.graphs):
        columns["split"] = np.full(graph.num_nodes, "", object)
        for split, mask in graph.masks.items():
            columns["split"][mask] = split
    return pd.DataFrame({**columns, **{f"p_{name}": probabilities[:, at] for at, name in enumerate(classes)}})
