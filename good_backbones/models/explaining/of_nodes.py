"""The effect of a node's columns and neighbours. The node is the last of its graph."""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from ...api.graph import Graph
from ...data.columns import Columns
from ...evaluation.diagnosis.changes import rows_like
from ...evaluation.diagnosis.samples import NARROW
from ...evaluation.diagnosis.signals import Validated
from .explanation import Part

Value = Callable[[Graph], float]
"""What is explained, on a changed graph."""
MOST_PARTS = 100
_QUANTILES = np.array([1, 3, 5, 7]) / 8


def column_effects(value: Value, graph: Graph, columns: Columns, known: Validated, notes: list[str]) -> Iterator[Part]:
    """Each column gets usual values in turn: at the node, and then at all others. Of wide data, it gets its mean."""
    x, before, is_wide = graph.x.detach().clone(), value(graph), graph.features.shape[1] > NARROW

    def with_values(rows: slice, features: np.ndarray, values: np.ndarray) -> float:
        kept = x[rows, features]
        x[rows, features] = torch.as_tensor(values).to(x)
        changed = value(graph.with_features(x))
        x[rows, features] = kept
        return changed

    own, groups = x[-1].cpu().numpy(), features_by_column(columns, x.shape[1])
    if len(groups) > NARROW:
        unusual = np.abs(own - known.profile.mean) / known.profile.spread.clip(1e-6)
        groups = dict(sorted(groups.items(), key=lambda item: -unusual[item[1]].max())[:MOST_PARTS])
        notes.append(f"Of the columns, the {MOST_PARTS} in which this node is most unusual were tried.")
    for name, features in groups.items():
        if is_wide:
            usual = tried = known.profile.mean[None, features]
        else:
            usual = (
                known.samples["train"][:, features] if known.samples else rows_like(known.profile, features, columns)
            )
            tried = usual[np.argsort(usual @ np.arange(1, len(features) + 1))[(_QUANTILES * len(usual)).astype(int)]]
        effect = before - np.mean([with_values(slice(-1, None), features, one) for one in tried])
        yield {"name": name, "column": name, "value": value_in(columns, features, own), "effect": float(effect)}
        if len(x) > 1 and not is_wide:
            others = usual[np.random.default_rng(0).integers(len(usual), size=len(x) - 1)]
            effect = before - with_values(slice(-1), features, others)
            yield {"name": f"{name}, of its neighbours", "column": name, "of_neighbours": True, "effect": effect}


def neighbour_effects(value: Value, graph: Graph, ids: np.ndarray, notes: list[str]) -> Iterator[Part]:
    """Each loses its edges with the node in turn."""
    node, before, (source, target) = graph.num_nodes - 1, value(graph), graph.edge_index
    neighbours = source[(target == node) & (source != node)].unique().tolist()
    if len(neighbours) > MOST_PARTS:
        notes.append(f"Of its {len(neighbours):,} neighbours, the first {MOST_PARTS} were tried.")
    for other in neighbours[:MOST_PARTS]:
        joins = ((source == other) & (target == node)) | ((source == node) & (target == other))
        yield {"name": str(ids[other]), "effect": before - value(graph.keep_edges(~joins))}


def features_by_column(columns: Columns, width: int) -> dict[str, np.ndarray]:
    groups: dict[str, list[int]] = {}
    for index, name in enumerate(columns.names or (f"feature {index}" for index in range(width))):
        groups.setdefault(name, []).append(index)
    return {name: np.array(features) for name, features in groups.items() if name not in columns.computed}


def value_in(columns: Columns, features: np.ndarray, row: np.ndarray) -> str:
    """As the table had it. A text or a vector has none to show."""
    if features[0] >= columns.numeric:
        return ", ".join(columns.label(at).strip("'").partition(" = ")[2] for at in features[row[features] > 0])
    return columns.text(features[0], row[features[0]]) if len(features) == 1 else ""
