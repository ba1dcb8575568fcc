"""Find one row of a data set, and explain a predictor's answer for it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...api.graph import Graph
from ...api.graph_set import GraphSet
from ...api.inference import Predictor
from ...api.task import Task
from ...data.columns import Columns
from ...data.edges import induced
from ...data.given_labels import ids_of
from ...data.linking import Known
from ...errors import UsageError, suggestion
from ...evaluation.diagnosis.signals import Validated
from ...evaluation.subsets import Subset, to_graph
from ..members import InferenceData
from .explanation import Explanation, ranked
from .of_graphs import part_effects
from .of_nodes import column_effects, features_by_column, neighbour_effects

METHODS = ("occlusion", "gnnexplainer")


def explanation_of(
    restore: Callable[[Graph], Predictor],
    data: InferenceData,
    known: Validated,
    hops: Callable[[], int | None],
    name: Any,
    about: str | None,
    method: str,
) -> Explanation:
    """`name` is the row's id, and `about` a class or a label."""
    if method not in METHODS:
        raise UsageError(f"Unknown method '{method}'. {suggestion(method, METHODS)}")
    (subset, at), columns, notes = _find(data, str(name)), Columns.of(data.data), list[str]()
    if isinstance(subset.graph, GraphSet):
        graph: Graph = subset.graph[at : at + 1]
    else:
        rows = data.data.graphs[subset.index]
        if rows.arrival is not None and subset.graph.num_nodes < rows.num_nodes:  # an inductive split hides the others
            rows = induced(rows, rows.arrival <= np.sort(rows.arrival)[subset.graph.num_nodes - 1])
        piece = Known(rows, lambda _: hops()).around(subset.nodes[at : at + 1].cpu().numpy())
        if (graph := to_graph(piece, subset.graph.device)).is_large:
            raise UsageError(f"This model reaches {graph.num_nodes:,} nodes from {name}, which is too many to explain.")
    predictor = restore(graph)

    def decoded(graph: Graph) -> np.ndarray:
        return predictor.task.decode(predictor.evaluate_logits(graph).double()).cpu().numpy()

    before = decoded(graph)[-1]
    names = data.data.class_names[: len(before)]
    output = _output(predictor.task, names, before, about)
    if isinstance(graph, GraphSet):
        if method != "occlusion":
            raise UsageError("GNNExplainer is offered for nodes. For whole graphs, leave out --method.")
        parts = part_effects(lambda graphs: decoded(graphs)[:, output], graph, columns, known.profile.mean)
    elif method == "gnnexplainer":
        from .for_pyg import masks_of  # loads PyG, which is slow

        output = int(before.argmax()) if predictor.task.has_classes and about is None else output
        if predictor.task.has_classes and output != before.argmax():
            raise UsageError(f"GNNExplainer explains the predicted class, which is '{names[before.argmax()]}'.")
        parts = masks_of(predictor, graph, output, features_by_column(columns, graph.features.shape[1]), ids_of(piece))
    else:
        parts = {
            "columns": list(column_effects(lambda one: decoded(one)[-1, output], graph, columns, known, notes)),
            "neighbours": list(neighbour_effects(lambda one: decoded(one)[-1, output], graph, ids_of(piece), notes)),
        }
    smiles = np.asarray(graph.smiles)[0] if isinstance(graph, GraphSet) and "atoms" in parts else None
    parts = {kind: ranked([{**one, "effect": float(one["effect"])} for one in some]) for kind, some in parts.items()}
    facts = str(name), names[output], float(before[output]), predictor.task.has_probabilities
    return Explanation(*facts, parts, method, smiles, notes)


def _find(data: InferenceData, name: str) -> tuple[Subset, int]:
    """Where graphs share an id, in the last one, which is the target."""
    for subset in reversed(data.subsets):
        graph = data.data.graphs[subset.index]
        if (found := np.flatnonzero(ids_of(graph)[subset.rows].astype(str) == name)).size:
            return subset, int(found[0])
        unread = {} if graph.packed is None else graph.packed.unread
        for at in np.flatnonzero(np.asarray(unread.get("id", ()), str) == name):
            raise UsageError(f"'{name}' has no prediction to explain: {unread['reason'][at]}.")
    raise UsageError(f"No {data.data.noun} has the id '{name}'. For another graph's, give --dataset.")


def _output(task: Task, names: tuple[str, ...], values: np.ndarray, about: str | None) -> int:
    """By default the positive one of two classes, or else the likeliest, or else the first number."""
    if about is not None:
        if str(about) not in names:
            raise UsageError(f"The model has no class or label '{about}'. {suggestion(str(about), names)}")
        return names.index(str(about))
    if task.has_classes and task.positive_class is not None:
        return task.positive_class
    return int(values.argmax()) if task.has_probabilities else 0
