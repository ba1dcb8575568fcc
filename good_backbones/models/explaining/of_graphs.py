"""The effect of a whole graph's atoms and bonds, or nodes and edges. Each is removed in turn."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch

from ...api.graph_set import GraphSet
from ...api.packed import PackedGraphs, spans
from ...data.columns import Columns
from ...data.whole import chemistry
from ...data.whole.molecules import molecule_graphs
from ...data.whole.summaries import summaries
from ...errors import UsageError
from .explanation import Part
from .of_nodes import features_by_column, value_in

Values = Callable[[GraphSet], np.ndarray]
_MOST_PARTS = 5000


def part_effects(values: Values, one: GraphSet, columns: Columns, usual: np.ndarray) -> dict[str, list[Part]]:
    """`one` holds a single graph, and `usual` the mean of each feature of a row."""
    packed, before, shared = one.packed, values(one)[0], one.x[:, one.x.shape[1] - one.packed.shared :]
    if (count := packed.sizes[one.rows[0]] + packed.edge_counts[one.rows[0]] // 2) > _MOST_PARTS:
        raise UsageError(
            f"This graph has {count:,} nodes and edges, and the limit for an explanation is {_MOST_PARTS:,}."
        )
    is_molecule = packed.smiles is not None and tuple(packed.node_codes) == chemistry.ATOM_CODES
    parts: dict[str, list[Part]] = {kind: [] for kind in (("atoms", "bonds") if is_molecule else ("nodes", "edges"))}
    if variants := list((_without_atoms_and_bonds if is_molecule else _without_nodes_and_edges)(packed, one.rows[:1])):
        changed = PackedGraphs.joined([variant for *_, variant in variants])
        x = torch.cat([torch.from_numpy(summaries(changed)[1]).to(shared), shared.expand(len(changed), -1)], dim=1)
        for (kind, part, _), after in zip(variants, values(GraphSet(x, changed, np.arange(len(x)))), strict=True):
            parts[kind].append({**part, "effect": float(before - after)})
    for name, features in features_by_column(columns, one.x.shape[1]).items() if packed.shared else ():
        x = one.x.clone()
        x[0, features] = torch.as_tensor(usual[features]).to(x)
        part = {"name": name, "column": name, "value": value_in(columns, features, one.x[0].cpu().numpy())}
        parts.setdefault("columns", []).append({**part, "effect": float(before - values(one.with_features(x))[0])})
    return parts


def _without_atoms_and_bonds(packed: PackedGraphs, row: np.ndarray) -> Iterator[tuple[str, Part, PackedGraphs]]:
    """As molecules, so that their fingerprints change too."""
    for kind, index, name, smiles in chemistry.without_each_part(np.asarray(packed.smiles)[row[0]]):
        variant, unread = molecule_graphs(np.array([smiles], object), any_valence=True)
        if not unread:
            coded = np.asarray(variant.edge_attr)[:, : len(packed.edge_codes)]
            yield (
                kind,
                {"name": name, "index": index},
                replace(variant, edge_attr=coded, edge_codes=packed.edge_codes, shared=packed.shared),
            )


def _without_nodes_and_edges(packed: PackedGraphs, row: np.ndarray) -> Iterator[tuple[str, Part, PackedGraphs]]:
    x, places = packed.x[spans(packed.node_starts, row)[0]], spans(packed.edge_starts, row)[0]
    pairs = packed.edges[places]

    def variant(x: np.ndarray, edges: np.ndarray, kept: np.ndarray) -> PackedGraphs:
        values = {name: getattr(packed, name) for name in ("edge_attr", "edge_weight")}
        values = {name: one if one is None else one[places[kept]] for name, one in values.items()}
        starts: dict = {"node_starts": np.array([0, len(x)]), "edge_starts": np.array([0, kept.sum()])}
        return replace(packed, x=x, edges=edges[kept], smiles=None, **starts, **values)

    for node in range(len(x)) if len(x) > 1 else ():
        without = variant(np.delete(x, node, axis=0), pairs - (pairs > node), (pairs != node).all(axis=1))
        yield "nodes", {"name": str(node), "index": node}, without
    for ends in np.unique(np.sort(pairs, axis=1), axis=0).tolist():
        part = {"name": f"{ends[0]} to {ends[1]}", "ends": ends}
        yield "edges", part, variant(x, pairs, (np.sort(pairs, axis=1) != ends).any(axis=1))
