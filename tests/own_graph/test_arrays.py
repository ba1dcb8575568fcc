"""The user's own graph as an .npz or .pt file, or as an object."""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import good_backbones
from good_backbones import Dataset, NodeData, UsageError
from good_backbones.data.checks import fingerprint
from good_backbones.data.own import read_own_graph


def arrays():
    rng = np.random.default_rng(0)
    return {
        "x": rng.normal(size=(80, 4)).astype(np.float32),
        "edge_index": rng.integers(80, size=(2, 200)),
        "y": np.arange(80) % 2,
        "year": 2000 + np.arange(80) // 8,
    }


def as_data(fields):
    return Data(**{name: torch.tensor(value) for name, value in fields.items()})


def as_npz(fields):
    np.savez("graph.npz", **fields)
    return Path("graph.npz")


def as_pt(fields):
    torch.save(as_data(fields), "graph.pt")
    return Path("graph.pt")


def as_node_data(fields):
    return NodeData(fields["x"], fields["edge_index"], fields["y"], columns={"year": fields["year"]})


def as_dataset(fields):
    return Dataset((as_node_data(fields),), ("0", "1"))


FORMS = [as_data, as_npz, as_pt, as_node_data, as_dataset]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_shifted_graph(form):
    fields = arrays()
    dataset = read_own_graph(form(fields), domain="year")
    (graph,) = dataset.graphs
    np.testing.assert_array_equal(graph.x, fields["x"])
    np.testing.assert_array_equal(graph.edge_index, fields["edge_index"])
    np.testing.assert_array_equal(graph.masks["ood_test"], fields["year"] >= 2008)
    assert fingerprint(dataset) == fingerprint(read_own_graph(as_dataset(fields), domain="year"))


@pytest.mark.parametrize("form", FORMS)
def test_a_node_index_of_a_trillion_is_refused(form):
    fields = arrays()
    fields["edge_index"][0, 0] = 10**12
    with pytest.raises(UsageError, match="node 1000000000000, and the nodes are 0 to 79"):
        read_own_graph(form(fields), domain="degree", directed=False)


@pytest.mark.parametrize("part", ["adj_indices", "adj_shape", "attr_shape"])
def test_a_trillion_in_the_csr_layout_is_refused(part):
    fields = {"labels": np.arange(80) % 2}
    for prefix, matrix in {"attr": sp.csr_matrix(arrays()["x"]), "adj": sp.eye(80, format="csr")}.items():
        parts = {name: np.array(getattr(matrix, name), np.int64) for name in ("indices", "indptr", "shape")}
        fields |= {f"{prefix}_{name}": value for name, value in {**parts, "data": matrix.data}.items()}
    fields[part][0 if part == "adj_shape" else -1] = 10**12
    with pytest.raises(UsageError, match=r"graph\.npz"):
        read_own_graph(as_npz(fields), domain="degree")


def test_own_masks_are_kept_unless_a_shift_is_asked_for():
    fields = {**arrays(), "train_mask": np.arange(80) >= 40, "val_mask": np.arange(80) < 40}
    np.testing.assert_array_equal(read_own_graph(as_data(fields)).graphs[0].masks["train"], fields["train_mask"])
    assert read_own_graph(as_data(fields), shift_type="no_shift").graphs[0].masks["train"].sum() == 48


def test_symmetric_on_request():
    edges = read_own_graph(as_npz(arrays()), directed=False).graphs[0].edge_index
    np.testing.assert_array_equal(edges, to_undirected(torch.tensor(arrays()["edge_index"])))


@pytest.mark.parametrize("option", [{"label_column": "y"}, {"fill_missing": "mean"}, {"scale_features": False}])
def test_options_of_tables_are_refused(option):
    with pytest.raises(UsageError, match=f"dataset.{next(iter(option))} applies to a folder of tables"):
        read_own_graph(as_npz(arrays()), **option)


def test_a_labelled_node_needs_a_domain():
    fields = {**arrays(), "year": np.where(np.arange(80) == 5, np.nan, arrays()["year"])}
    with pytest.raises(UsageError, match="node 5 has a label and no 'year'"):
        read_own_graph(as_npz(fields), domain="year")


def test_run_takes_a_data_object_and_a_metric():
    result = good_backbones.run(dataset=as_data(arrays()), max_epoch=1, set={"dataset.metric": "roc_auc"})
    assert result.metric == "roc_auc"
