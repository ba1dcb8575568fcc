"""Synthetic graphs with a known cause."""

import numpy as np
import pandas as pd


def accounts(count=500, seed=0, cause="column", prefix="n"):
    """The label is the sign of the column `b`, or whether a neighbour is flagged."""
    rng = np.random.default_rng(seed)
    nodes = pd.DataFrame({"id": [f"{prefix}{index:04}x" for index in range(count)]})
    nodes = nodes.assign(**dict(zip("abc", rng.normal(size=(3, count)).round(5), strict=True)))
    nodes["kind"] = rng.choice(["shop", "home", "farm"], count)
    nodes["day"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(count) * 180 // count, "D")
    pairs = np.unique(np.sort(rng.integers(count, size=(2 * count, 2)), axis=1), axis=0)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    if cause == "column":
        is_bad = nodes["b"] > 0.6
    else:
        nodes["flag"] = flag = (rng.random(count) < 0.07).astype(int)
        is_bad = np.bincount(pairs.ravel(), flag[pairs[:, ::-1].ravel()], count) > 0
    edges = pd.DataFrame(nodes["id"].to_numpy()[pairs], columns=["source", "target"])
    return nodes.assign(label=np.where(is_bad, "bad", "fine")), edges


def split_off(nodes, edges, count):
    """The graph without its last nodes, and those with their edges."""
    is_new = edges.isin(set(nodes["id"][-count:])).any(axis=1)
    return (nodes[:-count], edges[~is_new]), (nodes[-count:], edges[is_new])
