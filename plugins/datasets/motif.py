"""GOOD's Motif: a base graph joined to a house, a cycle or a crane, which is the label. It is synthetic."""

from functools import cache, partial

import numpy as np
import pandas as pd

from good_backbones import PackedGraphs
from good_backbones.api.packed import starts_of
from good_backbones.data import WholeGraphs, cut_id_sets

COUNT = 30_000
_SQUARE = [(1, 2), (2, 3), (3, 4), (4, 1)]
_MOTIFS = ([*_SQUARE, (0, 1), (0, 4)], [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)], [*_SQUARE, (0, 1), (0, 3)])
_WHEEL, _TREE, _LADDER, _STAR, _PATH = range(5)
_NOISY_LABELS, _NEW_EDGES = 0.1, 0.05
# By region: the three environments, then validation, then test.
_AGREEMENT = np.array([0.99, 0.97, 0.95, 0.3, 0])
_COVARIATE_WIDTHS = np.array([6, 10, 15, 30, 70])
_CONCEPT_WIDTHS = np.array([10, 40, 70])

Pairs = list[tuple[int, int]]


def generate_motif(domain: str, shift_type: str, seed: int, count: int = COUNT) -> WholeGraphs:
    rng = np.random.default_rng(seed)
    held_out = count // (10 if shift_type == "covariate" else 5)
    pool, val, test = np.split(np.arange(count), [count - 2 * held_out, count - held_out])
    region = np.concatenate([rng.integers(3, size=len(pool)), np.full(held_out, 3), np.full(held_out, 4)])
    motif, base, width = rng.integers(3, size=count), rng.integers(5, size=count), np.full(count, 10)
    if shift_type == "no_shift":
        parts = {"train": pool, "id_val": val, "id_test": test}
    else:
        value, widths, id_size = region, _COVARIATE_WIDTHS, held_out
        if shift_type == "concept":
            value = np.where(rng.random(count) < _AGREEMENT[region], motif, rng.integers(3, size=count))
            widths, id_size = _CONCEPT_WIDTHS, int(0.15 * len(pool))
        base, width = (value, width) if domain == "basis" else (base, widths[value])
        parts = {**cut_id_sets(pool, id_size, rng), "ood_val": val, "ood_test": test}
    width = width + rng.integers(-5, 6, size=count)
    sizes, edges = zip(*map(partial(_graph, rng=rng), base.tolist(), width.tolist(), motif.tolist()), strict=True)
    label = np.where(rng.random(count) < _NOISY_LABELS, rng.integers(3, size=count), motif)
    table = pd.DataFrame({"label": label, "split": ""}).assign(env=pd.Series(region[parts["train"]], parts["train"]))
    for split, members in parts.items():
        table.loc[members, "split"] = split
    x, pairs = np.ones((sum(sizes), 1), np.float32), np.array([pair for one in edges for pair in one], np.int16)
    packed = PackedGraphs(x, pairs, starts_of(sizes), starts_of(list(map(len, edges))), both_ways=True)
    return WholeGraphs(table, packed, "GOODMotif")


def _graph(kind: int, width: int, motif: int, rng: np.random.Generator) -> tuple[int, Pairs]:
    size, base, inner = _base(kind, width)
    edges = [*base, *((size + a, size + b) for a, b in _MOTIFS[motif]), (int(rng.integers(size)), size)]
    for a, b in rng.integers(size + 5, size=(int(_NEW_EDGES * len(edges)), 2)).tolist():
        if a != b and (a in inner or b in inner) and (a, b) not in edges and (b, a) not in edges:
            edges.append((a, b))
    return size + 5, edges


@cache
def _base(kind: int, width: int) -> tuple[int, Pairs, range]:
    """Its number of nodes, its edges, and the nodes that may get a new edge."""
    path = [(node, node + 1) for node in range(width - 1)]
    if kind == _WHEEL:
        rim = [*path[1:], *([(width - 1, 1)] if width > 3 else [])]
        return width, [*((0, node) for node in range(1, width)), *rim], range(width)
    if kind == _TREE:
        size = 2 ** (max(1, width.bit_length() - 2) + 1) - 1
        return size, [((node - 1) // 2, node) for node in range(1, size)], range(size)
    if kind == _LADDER:
        rungs = [(node, node + width) for node in range(width)]
        return 2 * width, [*path, *((a + width, b + width) for a, b in path), *rungs], range(2 * width)
    if kind == _STAR:
        return width + 1, [(0, node) for node in range(1, width + 1)], range(1)
    return width, path, range(1, width - 1)
