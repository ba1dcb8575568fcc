"""Keep the OOD nodes out of the training graph."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...api.dataset import Dataset, NodeData
from ...errors import UsageError
from .groups import is_ordered
from .shifts import domain_values, is_missing

OPTION = "dataset.inductive=true"
ARRIVALS = {"train": 0, "id_val": 0, "id_test": 0, "ood_val": 1, "ood_test": 2}
SPLIT_COLUMN = "split"
"""The column in which a table's own split is kept, for the nodes that have a split and no label."""


def as_inductive(dataset: Dataset, domain: str | None, name: str) -> Dataset:
    """`dataset` with `arrival` on each graph that holds both training and OOD nodes. `domain` is a covariate one."""
    if not any(graph.is_target or _has_ood_nodes(graph) for graph in dataset.graphs):
        raise UsageError(f"{OPTION} keeps the OOD nodes out of training, and {name} has none. Give --domain.")
    graphs, notes = [], [note for note in dataset.notes if OPTION not in note]
    for graph in dataset.graphs:
        if graph.arrival is None and "train" in graph.masks and _has_ood_nodes(graph):
            values = graph.columns.get(SPLIT_COLUMN) if domain is None else None
            with suppress(UsageError):  # GOOD's files hold the split, and not what it was made from
                values = values if domain is None else domain_values(graph, domain)
            arrival = arrivals(graph, values)
            if unplaced := int((arrival < 0).sum()):
                notes.append(
                    f"The split is inductive, but {unplaced:,} nodes are in no split and have no domain value to place "
                    "them by. They stay in the training graph."
                )
            graph = replace(graph, arrival=arrival.clip(0))
        graphs.append(graph)
    return replace(dataset, graphs=tuple(graphs), notes=tuple(notes))


def arrivals(graph: NodeData, values: np.ndarray | None) -> np.ndarray:
    """When each node joins the graph, or -1 where nothing says so.

    A node outside the masks joins with the last nodes of its domain value. A number or date that those lack takes the
    later of its two neighbours' turns, and such a category comes last.
    """
    arrival = np.full(graph.num_nodes, -1)
    for split, mask in graph.masks.items():
        arrival[mask] = ARRIVALS[split]
    if values is None:
        return arrival
    present = ~is_missing(values)
    placed, waiting = present & (arrival >= 0), present & (arrival < 0)
    if placed.any():
        known, index = np.unique(values[placed], return_inverse=True)
        latest = np.zeros(len(known), np.int64)
        np.maximum.at(latest, index, arrival[placed])
        above = np.searchsorted(known, values[waiting]).clip(max=len(known) - 1)
        below = (np.searchsorted(known, values[waiting], side="right") - 1).clip(0)
        turn = np.maximum(latest[above], latest[below])
        arrival[waiting] = np.where(is_ordered(values) | (known[above] == values[waiting]), turn, ARRIVALS["ood_test"])
    return arrival


def _has_ood_nodes(graph: NodeData) -> bool:
    return "ood_val" in graph.masks or "ood_test" in graph.masks
