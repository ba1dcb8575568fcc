"""The pages of three universities from CMU's WebKB, in the files of Pei et al. (2020)."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from good_backbones import NodeData
from good_backbones.api.dataset import join
from good_backbones.data import Recipe, distinct_edges, fetch_file, mask_of

from .tables import damaged, parsing, read_edges, read_table

URL = "https://raw.githubusercontent.com/graphdml-uiuc-jlu/geom-gcn/master/new_data"
UNIVERSITIES = ("wisconsin", "cornell", "texas")


def read_webkb(root: Path, offline: bool) -> NodeData:
    """The three graphs as one, with directed edges and the column `university`."""
    graphs = [_read_university(name, root, offline) for name in UNIVERSITIES]
    university = np.repeat(UNIVERSITIES, [graph.num_nodes for graph in graphs])
    return replace(join(graphs), columns={"university": university})


def webkb_recipe(graph: NodeData) -> Recipe:
    """Under covariate shift, the first half of Wisconsin validates and the second half tests."""
    wisconsin = np.flatnonzero(graph.columns["university"] == "wisconsin")
    val, test = (mask_of(half, graph.num_nodes) for half in np.split(wisconsin, [len(wisconsin) // 2]))
    return Recipe(train_on_high=False, biases=(0.85, 0.75, 0.85, 0.8), held_out=(val, test))


def _read_university(name: str, root: Path, offline: bool) -> NodeData:
    nodes_path, edges_path = (
        fetch_file(f"{URL}/{name}/{file}", root / "WebKB" / name / "raw" / file, offline)
        for file in ("out1_node_feature_label.txt", "out1_graph_edges.txt")
    )
    types = {"node_id": np.int64, "feature": str, "label": np.int64}
    table = read_table(nodes_path, sep="\t", usecols=list(types), dtype=types).sort_values("node_id")
    if not np.array_equal(table["node_id"], np.arange(len(table))):
        raise damaged(nodes_path, f"node_id does not run from 0 to {len(table) - 1}")
    with parsing(nodes_path):
        x = np.loadtxt(table["feature"].tolist(), np.float32, delimiter=",", ndmin=2)
    return NodeData(x, distinct_edges(read_edges(edges_path, len(x), sep="\t")), table["label"].to_numpy())
