"""Small sets of whole graphs."""

import pandas as pd
import torch
from torch_geometric.data import Data

from support import ROOT

EXAMPLES = ROOT / "examples" / "molecules"
AMOUNTS = {"label_column": "solubility", "task": "regression"}
QUICK = {"backbone": "GIN", "dim_hidden": 16, "max_epoch": 2}


def measured(count=160):
    return pd.read_csv(EXAMPLES / "measured.csv").head(count)


def with_classes(count=160):
    table = measured(count)
    soluble = table.pop("solubility") > -2.6
    return table.assign(label=soluble.map({True: "yes", False: "no"}))


def rings_and_paths(count=120):
    """Only the structure tells the class: a ring is 1, and a path is 0."""
    graphs = []
    for index in range(count):
        nodes, is_ring = torch.arange(4 + index % 11), index % 2
        edges = torch.stack([nodes, nodes.roll(-1)])[:, : None if is_ring else -1]
        graphs.append(Data(torch.ones(len(nodes), 2), torch.cat([edges, edges.flip(0)], 1), y=torch.tensor([is_ring])))
    return graphs
