"""Arrays under other tools' names, and a PyG Data after PyG's own calls."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import torch
import torch_geometric.transforms as T
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data
from torch_geometric.utils import from_networkx

from good_backbones import UsageError
from good_backbones.data.checks import check_dataset
from good_backbones.data.own import read_own_graph
from support.data_files import dense, edge_set

N = 40
ID = np.arange(N)
X = np.random.default_rng(0).random((N, 4), np.float32)
Y = ID % 3
EDGES = np.stack([np.tile(ID, 2), np.r_[ID + 1, ID + 7] % N])
ADJACENCY = sp.csr_matrix((np.ones(2 * N), tuple(EDGES)))
PLAIN = {"x": X, "y": Y, "edge_index": EDGES}
PARTS = {"train": ID < 20, "val": (ID >= 20) & (ID < 30), "test": ID >= 30}


def as_file(suffix, fields):
    path = Path(f"g.{suffix}")
    {"npz": lambda: np.savez(path, **fields), "mat": lambda: scipy.io.savemat(path, fields)}.get(
        suffix, lambda: torch.save(fields, path)
    )()
    return path


def plain_data():
    return Data(**{name: torch.tensor(value) for name, value in PLAIN.items()})


@pytest.mark.parametrize(
    ("suffix", "fields"),
    [
        ("npz", {"node_features": X, "node_labels": Y, "edges": EDGES.T}),
        ("npz", {"feat": X, "label": np.eye(3)[Y], "src": EDGES[0], "dst": EDGES[1]}),
        ("npz", {"attr_matrix": X, "labels": Y, "adj_matrix": ADJACENCY.toarray()}),
        ("pt", {"features": X, "target": Y, "adj": ADJACENCY}),
        ("mat", {"attrb": sp.csc_matrix(X), "group": sp.csc_matrix(np.eye(3)[Y]), "network": ADJACENCY}),
        ("mat", {"X": X, "Label": Y + 1.0, "A": ADJACENCY}),
        ("mat", {"graph": {**PLAIN, "edge_index": EDGES + 1}}),
        ("mat", PLAIN),
    ],
)
def test_other_names_and_layouts(suffix, fields):
    dataset = read_own_graph(as_file(suffix, fields), directed=True)
    (graph,) = dataset.graphs
    np.testing.assert_array_equal(dense(graph.x), X)
    assert (graph.y.tolist(), edge_set(graph.edge_index)) == (Y.tolist(), edge_set(EDGES))
    assert (graph.edge_weight, dataset.notes) == (None, ())


SPLITS = {
    "indices": {f"{part}_idx": ID[mask] for part, mask in PARTS.items()},
    "pygcn": {f"idx_{part}": ID[mask] for part, mask in PARTS.items()},
    "bare": {"train": ID[:20], "valid": ID[20:30], "test": ID[30:]},
    "OGB": {"split_idx": {"train": ID[:20], "valid": ID[20:30], "test": ID[30:]}},
    "names": {"split": ["train"] * 20 + ["val"] * 10 + ["test"] * 10},
    "several columns": {f"{part}_mask": np.c_[mask, mask[::-1]] for part, mask in PARTS.items()},
    "several rows": {f"{part}_masks": np.stack([mask, mask[::-1]]) for part, mask in PARTS.items()},
}


@pytest.mark.parametrize("form", SPLITS)
def test_given_splits(form):
    path = as_file("npz" if form in ("names", "several rows") else "pt", {**PLAIN, **SPLITS[form]})
    for seed in range(1 + ("several" in form)):
        expected = {name: PARTS[name.removeprefix("id_")][:: 1 - 2 * seed] for name in ("train", "id_val", "id_test")}
        dataset = read_own_graph(path, split_seed=seed, directed=True)
        np.testing.assert_equal(dataset.graphs[0].masks, expected)
        assert (dict(dataset.info), bool(dataset.notes)) == ({"split": "given"}, "several" in form)
    assert read_own_graph(path, shift_type="no_shift", split_seed=99).graphs[0].masks["train"].sum() == 24


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({**PLAIN, "split": Y}, "split holds '0', '1', '2'"),
        ({**PLAIN, "train_idx": ID + 5}, "neither a mask"),
        ({**PLAIN, "y": np.ones((N, 3))}, "several labels"),
        ({"emb": X, "y": Y, "edge_index": EDGES}, "has no 'x'.*It has: emb, y, edge_index"),
        ({"x": X, "y": Y, "links": EDGES}, "has no 'edge_index'.*It has: x, y, links"),
        (
            {"adj_matrix": ADJACENCY, "attr_matrix": sp.csr_matrix(X), "labels": Y},
            "'adj_matrix' and 'attr_matrix' are pickled objects.*are: adj_matrix, attr_matrix, labels.*m.toarray",
        ),
    ],
)
def test_refusals(fields, message):
    with pytest.raises(UsageError, match=message):
        read_own_graph(as_file("npz", fields))


def test_the_weights_that_from_networkx_writes():
    graph = nx.DiGraph([(one, other, {"weight": 1 + one + other / 64}) for one, other in EDGES.T.tolist()])
    nx.set_node_attributes(graph, {node: {"x": [float(node)], "y": node % 3, "year": 2000} for node in graph})
    dataset = read_own_graph(as_file("pt", from_networkx(graph)), directed=True)
    source, target = dataset.graphs[0].x[dataset.graphs[0].edge_index, 0]
    np.testing.assert_array_equal(dataset.graphs[0].edge_weight, 1 + source + target / 64)
    assert dataset.notes == ("In g.pt, not used: year.",)


def test_without_features_and_without_a_domain():
    year = np.where(ID < 3, np.nan, ID)
    path = as_file("npz", {"y": Y, "edge_index": EDGES, "year": year})
    (graph,) = read_own_graph(path, domain="year", skip_missing_domain=True).graphs
    np.testing.assert_allclose(graph.x, np.tile(np.log1p([4, 4, 4, 4, 0]), (N, 1)), rtol=1e-6)
    assert sum(graph.masks.values()).tolist() == [0] * 3 + [1] * (N - 3)


def asked(data):
    """PyG keeps the answers in the object."""
    data.is_undirected(), data.node_attrs(), data.edge_attrs(), data.validate()
    return data


STEPS = {
    "asked": asked,
    "coalesce": lambda data: data.coalesce(),
    "subgraph": lambda data: data.subgraph(torch.arange(data.num_nodes - 1)),
    "batch": lambda data: Batch.from_data_list([data]).get_example(0),
    "undirected": T.ToUndirected(),
    "loops": T.AddSelfLoops(),
    "remaining loops": T.AddRemainingSelfLoops(),
    "distinct": T.RemoveDuplicatedEdges(),
    "normalised": T.NormalizeFeatures(),
    "GCN": T.GCNNorm(),
    "degree profile": T.LocalDegreeProfile(),
    "constant": T.Constant(),
    "isolated": T.RemoveIsolatedNodes(),
    "component": T.LargestConnectedComponents(),
    "virtual": T.VirtualNode(),
    "walks": T.AddRandomWalkPE(2),
    "SIGN": T.SIGN(1),
    "SVD": T.SVDFeatureReduction(2),
    "target degree": T.TargetIndegree(),
    "split": T.RandomNodeSplit(num_val=8, num_test=8),
    "no test": T.RandomNodeSplit(num_val=8, num_test=0),
    "splits": T.RandomNodeSplit(num_val=8, num_test=8, num_splits=3),
    "two hops": T.TwoHop(),
    "device": T.ToDevice("cpu"),
}
LAST_STEPS = {
    "none": lambda data: data,
    "batch": lambda data: Batch.from_data_list([data]),
    "indices": T.MaskToIndex(replace=True),
    "sparse": T.ToSparseTensor(layout=torch.sparse_csr),
    "sparse COO": T.ToSparseTensor(layout=torch.sparse_coo),
    "sparse beside the edges": T.ToSparseTensor(remove_edge_index=False, layout=torch.sparse_csr),
}


def after(step, data):
    """PyG cannot run all of its transforms on what others have left."""
    try:
        return step(data.clone())
    except (IndexError, RuntimeError, ValueError, AssertionError):
        return data


@pytest.mark.filterwarnings("ignore:Sparse")
@settings(max_examples=100)
@given(st.lists(st.sampled_from(list(STEPS)), max_size=5), st.sampled_from(list(LAST_STEPS)))
def test_a_data_loads_after_any_transforms(steps, last):
    torch.manual_seed(0)
    data = plain_data()
    for step in steps:
        data = after(STEPS[step], data)
    dataset = read_own_graph(as_file("pt", after(LAST_STEPS[last], data)))
    check_dataset(dataset, "g.pt")
    (graph,) = dataset.graphs
    np.testing.assert_array_equal(graph.x, data.x)
    assert (graph.y.tolist(), edge_set(graph.edge_index)) == (data.y.tolist(), edge_set(data.edge_index.numpy()))
    if "edge_weight" in data and len(data.edge_weight) == data.num_edges:
        weights = np.ones(graph.edge_index.shape[1]) if graph.edge_weight is None else graph.edge_weight
        ours, theirs = (weights, tuple(graph.edge_index)), (data.edge_weight.numpy(), tuple(data.edge_index.numpy()))
        np.testing.assert_allclose(sp.csr_matrix(ours).toarray(), sp.csr_matrix(theirs).toarray(), rtol=1e-6)
    if "train_mask" in data:
        np.testing.assert_array_equal(graph.masks["train"], data.train_mask.reshape(len(data.y), -1)[:, 0])


def test_weights_that_a_transform_has_left_behind():
    dataset = read_own_graph(T.TwoHop()(T.GCNNorm(add_self_loops=False)(plain_data())), directed=True)
    assert dataset.graphs[0].edge_weight is None
    assert dataset.notes == ("'edge_weight' has 80 values for 200 edges, so the edges have no weights.",)


def test_transforms_that_change_the_layout():
    for transform in (
        T.ToDense(),
        T.TwoHop(),
        T.HalfHop(),
        T.GDC(sparsification_kwargs={"method": "topk", "k": 4, "dim": 0}),
    ):
        data = transform(plain_data())
        edges = data.adj.nonzero().T if "adj" in data else data.edge_index
        (graph,) = read_own_graph(as_file("pt", data)).graphs
        assert (graph.y[graph.y >= 0].tolist(), edge_set(graph.edge_index)) == (Y.tolist(), edge_set(edges.numpy()))
    data = T.NodePropertySplit("popularity", [0.3, 0.1, 0.1, 0.2, 0.3])(plain_data())
    masks = read_own_graph(as_file("pt", data)).graphs[0].masks
    np.testing.assert_equal(
        masks, {split: data[f"{'id_' * (split == 'train')}{split}_mask"].numpy() for split in masks}
    )
    assert len(masks) == 5
