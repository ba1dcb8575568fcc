"""Small graphs with a known shift."""

from dataclasses import replace

import numpy as np

from good_backbones import NodeData


def community_graph(nodes=240, seed=0, shift=0.0, shares=(1, 1, 1), noise=1.0, homophily=0.8):
    """Three classes. `shift` moves every feature, and `shares` sets the classes' sizes."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, nodes, p=np.array(shares) / sum(shares))
    x = np.tile(np.eye(3), 3)[y] + noise * rng.standard_normal((nodes, 9)) + shift * np.array([1, 0, -1] * 3)
    source = np.repeat(np.arange(nodes), 2)
    alike = np.array([rng.choice(np.flatnonzero(y == y[node])) for node in source])
    target = np.where(rng.random(len(source)) < homophily, alike, rng.integers(nodes, size=len(source)))
    return NodeData(x.astype(np.float32), np.stack([np.r_[source, target], np.r_[target, source]]), y)


def with_split(graph):
    part = np.arange(graph.num_nodes) % 8
    masks = {"train": part < 3, "id_val": part == 3, "id_test": part == 4, "ood_val": part == 5, "ood_test": part > 5}
    return replace(graph, masks=masks, env_id=part % 2)


def scrambled(graph, *splits):
    """With other labels in `splits`, or everywhere."""
    hidden = np.any([graph.masks[split] for split in splits], axis=0) if splits else True
    return replace(graph, y=np.where(hidden, np.random.default_rng(5).integers(3, size=graph.num_nodes), graph.y))


def unlabelled(graph):
    return replace(graph, y=np.full(graph.num_nodes, -1))


def saved(graph, path):
    names = {"train": "train", "id_val": "id_val", "id_test": "id_test", "ood_val": "val", "ood_test": "test"}
    masks = {f"{names[split]}_mask": mask for split, mask in graph.masks.items()}
    np.savez(path, x=graph.x, edge_index=graph.edge_index, y=graph.y, **masks)
    return str(path)
