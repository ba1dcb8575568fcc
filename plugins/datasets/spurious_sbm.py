"""A synthetic graph on which trusting the strongest features is a mistake."""

from typing import Annotated

import numpy as np
import scipy.sparse as sp
from pydantic import Field

from good_backbones import Dataset, NodeData, UsageError
from good_backbones.api.options import Count, NonNegative, Positive, Share
from good_backbones.data import cut_id_sets, mask_of

MAX_VALUES = 2 * 10**9


def spurious_sbm(
    split_seed: int = 0,
    nodes: Annotated[int, Field(ge=100)] = 4000,
    degree: Positive = 8.0,
    classes: Annotated[int, Field(ge=2)] = 4,
    features: Annotated[int, Field(ge=2)] = 32,
    active_features: Count | None = None,
    homophily: Share = 0.6,
    stable_signal: NonNegative = 1.2,
    spurious_signal: NonNegative = 4.0,
    agreement: tuple[Share, ...] = (1.0, 0.8, 0.5),
    ood_agreement: tuple[Share, Share] = (0.2, 0.1),
    one_logit: bool = False,
) -> Dataset:
    """Synthetic: a block model with heavy-tailed degrees, and features that mislead out of distribution.

    Half the features show the label weakly, and alike everywhere. The other half clearly show a colour, which equals
    the label with probability `agreement` in each training environment and `ood_agreement` in OOD validation and test.
    The environments and the OOD sets are regions of the graph, with few edges between them. With `active_features`,
    the features are a bag of words with that many set per node.
    """
    _check_size(nodes, degree, features, active_features)
    if not agreement:
        raise UsageError("dataset.agreement needs one value per training environment.")
    rng = np.random.default_rng(split_seed)
    num_envs = len(agreement)
    shares = np.array([0.7 / num_envs] * num_envs + [0.15, 0.15])
    region = rng.permutation(np.searchsorted(np.cumsum(shares)[:-1], np.arange(nodes) / nodes, side="right"))
    y = rng.permutation(np.arange(nodes) % classes)
    agrees = rng.random(nodes) < np.array([*agreement, *ood_agreement])[region]
    colour = np.where(agrees, y, (y + 1) % classes)

    halves = [(y, features // 2, stable_signal), (colour, features - features // 2, spurious_signal)]
    if active_features is None:
        x = np.concatenate([_gaussian(shown, width, signal, rng) for shown, width, signal in halves], axis=1)
    else:
        counts = (active_features // 2, active_features - active_features // 2)
        words = [_words(*half, count, rng) for half, count in zip(halves, counts, strict=True)]
        x = sp.hstack(words, format="csr")

    parts = cut_id_sets(np.flatnonzero(region < num_envs), nodes // 10, rng)
    masks = {split: mask_of(members, nodes) for split, members in parts.items()}
    masks.update(ood_val=region == num_envs, ood_test=region == num_envs + 1)
    edge_index = _edges(y, region, round(nodes * degree / 2), homophily, rng)
    graph = NodeData(x, edge_index, y, masks=masks, env_id=np.where(masks["train"], region, -1), domain_id=region)
    metric = "roc_auc" if one_logit else "accuracy"
    return Dataset.of(graph, metric=metric, one_logit=one_logit, info={"synthetic": True, "split": "generated"})


def _check_size(nodes: int, degree: float, features: int, active_features: int | None) -> None:
    if nodes * max(degree, active_features or features) > MAX_VALUES:
        raise UsageError(f"SpuriousSBM holds at most {MAX_VALUES:,} edges and as many feature values.")
    if degree > nodes / 20:
        raise UsageError(f"dataset.degree can be at most {nodes / 20:g}, a twentieth of dataset.nodes.")
    if active_features is not None and active_features > features // 2:
        raise UsageError(f"dataset.active_features can be at most {features // 2}, half of dataset.features.")


def _gaussian(shown: np.ndarray, width: int, signal: float, rng: np.random.Generator) -> np.ndarray:
    """Unit noise around a centre per class, at distance `signal` from the origin."""
    classes = shown.max() + 1
    centres = rng.standard_normal((classes, width))
    if classes <= width:  # equally far apart, so that the difficulty does not depend on the seed
        centres = np.linalg.qr(centres.T)[0].T
    centres *= signal / np.linalg.norm(centres, axis=1, keepdims=True)
    return rng.standard_normal((len(shown), width), dtype=np.float32) + centres.astype(np.float32)[shown]


def _words(shown: np.ndarray, width: int, signal: float, count: int, rng: np.random.Generator) -> sp.csr_matrix:
    """One word from each of `count` stretches of the vocabulary: the class's own word there, or a random one."""
    bounds = np.linspace(0, width, count + 1).astype(np.int32)
    own = rng.integers(bounds[:-1], bounds[1:], size=(shown.max() + 1, count), dtype=np.int32)
    words = rng.integers(bounds[:-1], bounds[1:], size=(len(shown), count), dtype=np.int32)
    words = np.where(rng.random(words.shape, dtype=np.float32) < signal**2 / (signal**2 + 20), own[shown], words)
    rows = np.arange(len(shown) + 1) * count
    return sp.csr_matrix((np.ones(words.size, np.float32), words.ravel(), rows), shape=(len(shown), width))


def _edges(y: np.ndarray, region: np.ndarray, count: int, homophily: float, rng: np.random.Generator) -> np.ndarray:
    """Exactly `count` distinct undirected edges without loops, in both directions."""
    nodes = len(y)
    # Sorted by region and then class, each block that an edge may be confined to is one stretch.
    block = region * (y.max() + 1) + y
    order = np.argsort(block, kind="stable")
    mass = np.cumsum(np.minimum(rng.pareto(2.5, nodes) + 1, np.sqrt(nodes))[order])
    before = np.append(0, mass)
    stretches = [
        (before[np.searchsorted(key[order], key)], before[np.searchsorted(key[order], key, side="right")])
        for key in (block, region, np.zeros_like(y))
    ]
    lows, highs = (np.stack(bounds) for bounds in zip(*stretches, strict=True))

    def node_at(position: np.ndarray) -> np.ndarray:
        return order[np.minimum(np.searchsorted(mass, position), nodes - 1)]

    pairs = np.empty(0, np.int64)
    while missing := count - len(pairs):
        source = node_at(rng.uniform(0, mass[-1], missing))
        scope = rng.choice(3, missing, p=[0.98 * homophily, 0.98 * (1 - homophily), 0.02])
        target = node_at(rng.uniform(lows[scope, source], highs[scope, source]))
        drawn = np.minimum(source, target) * nodes + np.maximum(source, target)
        pairs = np.sort(np.concatenate([pairs, drawn[source != target]]), kind="stable")
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    low, high = np.divmod(pairs, nodes)
    return np.stack([np.concatenate([low, high]), np.concatenate([high, low])])
