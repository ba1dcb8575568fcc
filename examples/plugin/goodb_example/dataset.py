import numpy as np

from good_backbones import Dataset, NodeData, hookimpl


def ring(nodes: int = 600, noise: float = 1.0, split_seed: int = 0):
    """Synthetic: a ring whose class changes every 20 nodes."""
    position = np.arange(nodes)
    y = position // 20 % 3
    x = np.eye(3)[y] + noise * np.random.default_rng(split_seed).standard_normal((nodes, 3))
    forward = np.stack([position, (position + 1) % nodes])
    edge_index = np.concatenate([forward, forward[::-1]], axis=1)
    graph = NodeData(x.astype(np.float32), edge_index, y, columns={"position": position})
    return Dataset.of(graph, info={"synthetic": True})


@hookimpl
def register_datasets(register):
    register("Ring", ring)
