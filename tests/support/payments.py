"""A made-up graph whose labels show only in the features of its edges."""

import numpy as np
import pandas as pd


def payments(count=300, seed=0):
    """The tables of nodes and edges. A node of the class `large` adds to the amount of each of its 8 payments."""
    rng = np.random.default_rng(seed)
    is_large = rng.random(count) < 0.5
    source = np.repeat(np.arange(count), 4)
    target = (source + np.tile([1, 3, 7, 12], count)) % count
    nodes = {"id": np.arange(count), "noise": rng.normal(size=count), "label": np.where(is_large, "large", "small")}
    edges = {
        "source": source,
        "target": target,
        "amount": (50 + 20 * is_large[source] + 20 * is_large[target] + rng.normal(size=len(source))).round(2),
        "channel": rng.choice(["card", "cash", "wire"], len(source)),
        "day": (np.datetime64("2020-01-01") + rng.integers(700, size=len(source))).astype(str),
    }
    return pd.DataFrame(nodes), pd.DataFrame(edges)
