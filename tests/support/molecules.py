"""Small sets of whole graphs."""

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data, InMemoryDataset

from good_backbones.api.packed import spans
from good_backbones.data import molecule_graphs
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


def write_goods_files(folder, graphs, shifts=("covariate",)):
    folder.mkdir(parents=True)
    for index, part in enumerate(("train", "id_val", "id_test", "val", "test")):
        for shift in shifts:
            torch.save(InMemoryDataset.collate(graphs[index::5]), folder / f"{shift}_{part}.pt")


def goods_molecules(labels):
    packed, _ = molecule_graphs(measured(100)["smiles"].to_numpy(object))
    for row, smiles in enumerate(packed.smiles):
        x, pairs = (
            packed.x[spans(packed.node_starts, np.array([row]))[0]],
            spans(packed.edge_starts, np.array([row]))[0],
        )
        edges, attr = packed.edges[pairs], packed.edge_attr[pairs, :3]
        arrays = (x, np.concatenate([edges, edges[:, ::-1]]).T, np.concatenate([attr, attr]))
        fields = {"y": labels(row), "smiles": smiles, "env_id": torch.tensor([row % 3])}
        yield Data(*(torch.tensor(one).long() for one in arrays), **fields)


def goods_graphs(dtype):
    for row, one in enumerate(rings_and_paths(100)):
        yield Data(one.x, one.edge_index, y=one.y.to(dtype), env_id=torch.tensor([row % 3]))
