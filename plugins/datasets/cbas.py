"""GOOD's coloured BA-Shapes: houses attached to a Barabási-Albert graph, with a colour as the only feature."""

import numpy as np

from good_backbones import NodeData
from good_backbones.data import cut_id_sets, distinct_edges, mask_of

_BASE_NODES, _EDGES_PER_NODE, _HOUSES, _ENVIRONMENTS = 300, 5, 80, 5
_HOUSE_EDGES = np.array([(0, 1), (0, 3), (0, 4), (1, 2), (1, 4), (2, 3)]).T
_HOUSE_LABELS = (1, 1, 2, 2, 3)
# By region: the five environments, then validation, then test.
_COVARIATE_COLOURS = (
    (1, 0, 0, 0.5),
    (0, 1, 0, 0.7),
    (0, 0, 1, 0.3),
    (1, 1, 0, 0.4),
    (0, 1, 1, 0.6),
    (1, 0, 1, 1),
    (0, 0, 0, 0.1),
)
_CONCEPT_AGREEMENT = (0.95, 0.9, 0.85, 0.8, 0.75, 0.3, 0)
_CONCEPT_COLOURS = ((1, 0, 0, 0.5), (0, 1, 0, 0.7), (0, 0, 1, 0.3), (1, 1, 0, 0.2))


def generate_cbas(shift_type: str, seed: int) -> NodeData:
    """One seed gives the same graph under every shift."""
    rng = np.random.default_rng(seed)
    edge_index, y = _graph(rng)
    count = len(y)
    held_out = count // (10 if shift_type == "covariate" else 5)
    pool, val, test = np.split(rng.permutation(count), [count - 2 * held_out, count - held_out])
    region = np.empty(count, np.int64)
    for index, members in enumerate([*np.split(pool, _ENVIRONMENTS), val, test]):
        region[members] = index

    if shift_type == "no_shift":
        x, domain_id = np.ones((count, 4), np.float32), None
        parts = {"train": pool, "id_val": val, "id_test": test}
    else:
        if shift_type == "covariate":
            x, domain_id = np.array(_COVARIATE_COLOURS, np.float32)[region], region
        else:
            agrees = rng.random(count) < np.array(_CONCEPT_AGREEMENT)[region]
            domain_id = np.where(agrees, y, rng.integers(len(_CONCEPT_COLOURS), size=count))
            x = np.array(_CONCEPT_COLOURS, np.float32)[domain_id]
        parts = {**cut_id_sets(pool, held_out, rng), "ood_val": val, "ood_test": test}
    masks = {split: mask_of(members, count) for split, members in parts.items()}
    return NodeData(x, edge_index, y, masks=masks, env_id=np.where(masks["train"], region, -1), domain_id=domain_id)


def _graph(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each new base node draws its targets in proportion to their degrees, with replacement as PyG does."""
    edges = np.stack([np.arange(_EDGES_PER_NODE), rng.permutation(_EDGES_PER_NODE)])
    for node in range(_EDGES_PER_NODE, _BASE_NODES):
        targets = rng.choice(edges.ravel(), _EDGES_PER_NODE)
        edges = np.concatenate([edges, [np.full(_EDGES_PER_NODE, node), targets]], axis=1)
    corners = _BASE_NODES + len(_HOUSE_LABELS) * np.arange(_HOUSES)
    links = np.stack([corners, rng.choice(_BASE_NODES, _HOUSES, replace=False)])
    edges = np.concatenate([edges, links, *(_HOUSE_EDGES + corner for corner in corners)], axis=1)
    y = np.concatenate([np.zeros(_BASE_NODES, np.int64), np.tile(_HOUSE_LABELS, _HOUSES)])
    return distinct_edges(edges, symmetric=True, loops=False), y
