"""Graphs given as a PyG Data or as arrays."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.data import Data, HeteroData, InMemoryDataset

from good_backbones import UsageError
from good_backbones.data.formats.npz import read_npz
from good_backbones.data.formats.pyg import dataset_from_pyg
from support.data_files import dense, edge_set, good_masks, small_fields, write_csr_npz

FIELDS = small_fields()
Y = FIELDS["y"]
PATH = Path("graph.npz")


def data_with(**changes):
    fields = {**FIELDS, **changes}
    numeric = {name for name, value in fields.items() if isinstance(value, np.ndarray) and value.dtype.kind in "biuf"}
    return Data(**{name: torch.tensor(value) if name in numeric else value for name, value in fields.items()})


def through_npz(**changes):
    np.savez(PATH, **{name: value for name, value in {**FIELDS, **changes}.items() if value is not None})
    return read_npz(PATH)


@pytest.fixture(params=["pyg", "npz"])
def read(request):
    return through_npz if request.param == "npz" else lambda **changes: dataset_from_pyg(data_with(**changes))


def test_val_and_test_are_ood_only_beside_id_masks(read):
    five, three = good_masks(), good_masks(names=("train", "val", "test"))
    np.testing.assert_array_equal(read(**five).graphs[0].masks["ood_test"], five["test_mask"])
    masks = read(**{name: mask.astype(np.uint8) for name, mask in three.items()}).graphs[0].masks
    np.testing.assert_equal(masks, dict(zip(("train", "id_val", "id_test"), three.values(), strict=True)))


def test_further_fields(read):
    weight = np.linspace(0, 1, 240)
    extras = {"year": 2000 + Y[:, None], "city": ["a", "b"] * 30, "pos": FIELDS["x"], "expl_mask": Y > 0}
    graph = read(**good_masks(), **extras, env_id=Y, edge_weight=weight[:, None]).graphs[0]
    np.testing.assert_equal(graph.columns, {"year": 2000 + Y, "city": np.array(extras["city"])})
    np.testing.assert_array_equal(graph.env_id, np.where(graph.masks["train"], Y, -1))
    np.testing.assert_array_equal(graph.edge_weight, weight.astype(np.float32))


@pytest.mark.parametrize(
    ("labels", "names", "y", "metric"),
    [
        (np.array([0, 1, 3])[Y], ("0", "1", "3"), Y, "accuracy"),
        (np.array(["a", "b", ""])[Y], ("a", "b"), np.array([0, 1, -1])[Y], "accuracy"),
        (np.array([0, 1, np.nan])[Y], ("0", "1"), np.array([0, 1, -1])[Y], "accuracy"),
        (Y[:, None], ("0", "1", "2"), Y, "accuracy"),
        (Y == 1, ("0", "1"), Y == 1, "accuracy"),
        ((Y == 1).astype(np.float32)[:, None], ("0", "1"), Y == 1, "roc_auc"),
    ],
)
def test_labels(read, labels, names, y, metric):
    dataset = read(y=labels)
    assert (dataset.class_names, dataset.metric, dataset.one_logit) == (names, metric, metric == "roc_auc")
    np.testing.assert_array_equal(dataset.graphs[0].y, y)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": None}, "has no 'x'"),
        ({"x": np.full((60, 2), np.nan)}, "NaN"),
        ({"x": np.full((60, 2), "a")}, "real numbers"),
        ({"y": Y + 0.5}, "regression"),
        ({"y": np.eye(3)[Y]}, "argmax"),
        ({"y": Y[:-1]}, "each of 60 nodes"),
        ({"y": Y - 100}, "holds -100"),
        ({"y": np.where(Y, 1, -1)}, "-1 means no label"),
        ({"edge_index": FIELDS["edge_index"].T}, "Transpose"),
        ({"edge_index": np.array([[0], [10**12]])}, "names node 1000000000000"),
        ({"edge_weight": -np.ones(240)}, "none negative"),
        ({"train_mask": np.arange(10)}, "not a list of nodes"),
        ({"train_mask": np.ones((60, 10), bool)}, r"train_mask\[:, 0\]"),
        ({"num_nodes": 61}, "num_nodes is 61"),
    ],
)
def test_refusals(read, changes, message):
    with pytest.raises(UsageError, match=message):
        read(**changes)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("convert", [torch.Tensor.to_sparse, torch.Tensor.to_sparse_csr, torch.nn.Parameter])
def test_kinds_of_feature_tensor(convert):
    graph = dataset_from_pyg(data_with(x=convert(torch.tensor(FIELDS["x"])))).graphs[0]
    np.testing.assert_array_equal(dense(graph.x), FIELDS["x"])


def test_a_collection_must_hold_one_graph():
    for one in (InMemoryDataset.collate([data_with()]), [data_with()], (data_with().to_dict(), None, Data)):
        assert dataset_from_pyg(one).graphs[0].num_nodes == 60
    for two in (InMemoryDataset.collate([data_with()] * 2), [data_with()] * 2):
        with pytest.raises(UsageError, match="collection of 2"):
            dataset_from_pyg(two)
    for other, message in ((HeteroData(), "to_homogeneous"), (torch.ones(2), "type Tensor")):
        with pytest.raises(UsageError, match=message):
            dataset_from_pyg(other)


def test_csr_layout_keeps_values_and_skips_pickled_extras():
    write_csr_npz(PATH, FIELDS["x"], np.array([[0, 0, 5], [1, 1, 5]]), Y)
    graph = read_npz(PATH).graphs[0]
    np.testing.assert_array_equal(dense(graph.x), FIELDS["x"])
    assert (edge_set(graph.edge_index), graph.edge_weight.tolist(), graph.columns) == ({(0, 1), (5, 5)}, [2, 1], {})


def test_npz_refusals():
    with pytest.raises(UsageError, match="'y' is a pickled object"):
        through_npz(y=Y.astype(object))
    with pytest.raises(UsageError, match="not attr_indices"):
        through_npz(x=None, attr_data=np.ones(3))
    with pytest.raises(UsageError, match="format 3"):
        through_npz(goodb='{"format": 3}')
    PATH.write_bytes(PATH.read_bytes()[:300])
    with pytest.raises(UsageError, match=r"graph\.npz is damaged"):
        read_npz(PATH)
