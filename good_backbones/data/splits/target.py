"""Append the graph that `--target` names to a data set."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...api.dataset import CLASSIFICATION, Dataset, NodeData, is_labelled, join, without_labels
from ...config import IN_MEMORY, Config
from ...errors import UsageError, first_few
from ...nouns import reworded
from ..columns import FILLED
from ..linking import KNOWN_NODES, graph_to_link_to, is_arrays, linked_arrays
from ..other_graph import read_other_graph

NAME = "target"
_LABELS_SHOWN = 5


def with_target(dataset: Dataset, config: Config, in_memory: Any = None) -> Dataset:
    """The target's nodes become the OOD test set. `in_memory` is the target that `IN_MEMORY` stands for."""
    given = in_memory if config.data.target == IN_MEMORY else config.data.target
    if given is None:
        raise UsageError("This configuration was made for a target passed in Python, which it does not hold.")
    trained = config.to_dict()["dataset"]
    fixed = (dataset.encoding, dataset.class_names, dataset.num_features)
    if is_arrays(given):
        other = linked_arrays(dataset, given)
    else:
        known = partial(graph_to_link_to, dataset)
        other = read_other_graph(
            given, trained, *fixed, config.general.plugin, None, known, dataset.task, dataset.edge_dim
        )
    graph = other.graphs[0] if len(other.graphs) == 1 else _as_one(other.graphs)
    notes: list[str] = []
    if graph.masks or other.info.get("split") == "unused":
        notes.append("The target's own split is not used: all its labelled nodes are OOD test nodes.")
    y = graph.y
    if dataset.task == CLASSIFICATION and (unseen := y >= dataset.num_classes).any():
        y = without_labels(y, unseen)
        labels = first_few([f"'{other.class_names[label]}'" for label in np.unique(graph.y[unseen])], _LABELS_SHOWN)
        notes.append(f"{unseen.sum():,} target nodes are not scored, since training lacks their labels: {labels}.")
    if any("ood_test" in one.masks for one in dataset.graphs):
        notes.append("The target is the OOD test set, so the source's own OOD test nodes join OOD validation.")

    target = NodeData(
        graph.x,
        graph.edge_index,
        y,
        graph.edge_weight,
        edge_attr=graph.edge_attr,
        packed=graph.packed,
        masks={"ood_test": is_labelled(y)} if is_labelled(y).any() else {},
        node_ids=graph.node_ids,
        name=NAME,
        is_target=True,
        group=graph.group if len(other.graphs) > 1 else None,
    )
    notes = [reworded(note, dataset.noun) for note in notes]
    graphs = (*map(_without_ood_test, dataset.graphs), target)
    filled = sorted({*dataset.info.get(FILLED, ()), *other.info.get(FILLED, ())})
    info = {**dataset.info, **({FILLED: filled} if filled else {})}
    info |= {KNOWN_NODES: other.info[KNOWN_NODES]} if KNOWN_NODES in other.info else {}
    return replace(
        dataset, graphs=graphs, info=info, notes=tuple(dict.fromkeys((*dataset.notes, *other.notes, *notes)))
    )


def _as_one(graphs: tuple[NodeData, ...]) -> NodeData:
    """Each of several graphs is a test group."""
    names = [graph.name or f"graph {index}" for index, graph in enumerate(graphs)]
    return replace(join(graphs), group=np.repeat(names, [graph.num_nodes for graph in graphs]))


def _without_ood_test(graph: NodeData) -> NodeData:
    masks = dict(graph.masks)
    if "ood_test" in masks:
        masks["ood_val"] = masks.pop("ood_test") | masks.get("ood_val", False)
    name = f"former {NAME}" if graph.name == NAME else graph.name
    arrival = None if graph.arrival is None else graph.arrival.clip(max=1)
    return replace(graph, masks=masks, name=name, is_target=False, arrival=arrival, group=None)
