"""ogbn-arxiv (Hu et al. 2020), from OGB's raw files."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from good_backbones import Dataset, NodeData
from good_backbones.data import Archive, Arrays, cached_arrays, fetch_member, induced

from .protocols import protocol, scored
from .tables import damaged, read_edges, read_table

_FILES = [f"raw/{name}.csv.gz" for name in ("node-feat", "node-label", "node_year", "edge")]
ARCHIVE = Archive(
    "http://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip", "arxiv.zip", {file: [file] for file in _FILES}
)
_LAST_YEARS = (2011, 2014, 2016, 2018, 2020)
"""Of the training window, the validation window and the three test windows."""


def eerm_arxiv(root: Path, offline: bool, symmetric: bool = False) -> Dataset:
    """EERM's protocol: train on the papers up to 2011, and score later ones in the graph of their time."""
    whole = read_arxiv(root, offline)
    splits = ("train", "ood_val", "ood_test", "ood_test", "ood_test")
    graphs = []
    for split, (before, last) in zip(splits, pairwise((0, *_LAST_YEARS)), strict=True):
        graph = induced(whole, whole.columns["time"] <= last, f"{before + 1}-{last}" if before else f"to {last}")
        graphs.append(scored(graph, split, graph.columns["time"] > before))
    return protocol(graphs, symmetric)


def read_arxiv(root: Path, offline: bool) -> NodeData:
    """With directed edges, and the year as the column `time`."""
    paths = [fetch_member(ARCHIVE, root / "ogbn_arxiv", file, offline) for file in _FILES]
    arrays = cached_arrays("arxiv", paths, lambda: _parse(*paths))
    return NodeData(arrays["x"], arrays["edge_index"], arrays["y"], columns={"time": arrays["year"]})


def _parse(features: Path, labels: Path, years: Path, edges: Path) -> Arrays:
    x = np.ascontiguousarray(read_table(features, header=None, dtype=np.float32))
    arrays = {"x": x}
    for name, path in (("y", labels), ("year", years)):
        arrays[name] = read_table(path, header=None, dtype=np.int64)[0].to_numpy()
        if len(arrays[name]) != len(x):
            raise damaged(path, f"it has {len(arrays[name])} rows, and {features.name} has {len(x)}")
    return {**arrays, "edge_index": read_edges(edges, len(x), header=None)}
