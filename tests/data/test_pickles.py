import io
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch_geometric
from torch_geometric.data import Data, HeteroData

from good_backbones import UsageError
from good_backbones.data.formats.pickles import load_pickle, load_torch_file
from good_backbones.data.formats.pyg import dataset_from_pyg
from support.data_files import dense, sizes

PATH = Path("saved.pt")
MATRIX = torch.arange(12.0).reshape(3, 4)


class Calls:
    """Unpickles as a call."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def saved(value, zip_format=True, **options):
    torch.save(value, PATH, _use_new_zipfile_serialization=zip_format, **options)
    return PATH


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("zip_format", [True, False])
def test_tensors_keep_their_values(zip_format):
    kinds = (torch.bool, torch.uint8, torch.int32, torch.int64, torch.float16, torch.bfloat16, torch.float64)
    tensors = [MATRIX.to(kind) for kind in kinds]
    tensors += [
        MATRIX.T,
        MATRIX[1:, 1::2],
        MATRIX[2, 3],
        MATRIX[:0],
        MATRIX[1].expand(2, 4),
        torch.nn.Parameter(MATRIX),
    ]
    tensors += [MATRIX.to_sparse(), MATRIX.to_sparse_csr()]
    for ours, tensor in zip(load_torch_file(saved(tensors, zip_format)), tensors, strict=True):
        assert ours.shape == tensor.shape
        np.testing.assert_array_equal(dense(ours), tensor.detach().to_dense().double())


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_numpy_and_scipy_keep_their_values(protocol):
    values = [
        np.asfortranarray(MATRIX.numpy()),
        np.arange(3, dtype=">i4"),
        np.array(["é", "bc"]),
        np.array(["é", None], object),
        np.array(["2020-01-31"], "datetime64[D]"),
        np.empty((0, 2)),
        np.float32(1.5),
        np.str_("DE"),
        sp.csr_matrix(MATRIX.numpy()),
    ]
    PATH.write_bytes(pickle.dumps(values, protocol))
    for ours, value in zip(load_pickle(PATH), values, strict=True):
        np.testing.assert_array_equal(dense(ours), dense(value))


@pytest.mark.parametrize("zip_format", [True, False])
def test_a_data_becomes_its_fields(zip_format):
    edge_index = torch.tensor([[0, 1], [1, 2]])
    stored = (
        torch_geometric.EdgeIndex(edge_index, sort_order="row") if hasattr(torch_geometric, "EdgeIndex") else edge_index
    )
    fields = load_torch_file(saved(Data(x=MATRIX, edge_index=stored, city=["a", "b", "c"]), zip_format))
    assert {name: np.asarray(value).tolist() for name, value in fields.items()} == {
        "x": MATRIX.tolist(),
        "edge_index": edge_index.tolist(),
        "city": ["a", "b", "c"],
    }


def test_files_of_an_old_and_a_new_torch(shared):
    for path in ("data/GOODCBAS/color/processed/concept.pt", "reference/newer_pickle/GOODCBAS_concept.pt"):
        expected = vars(vars(torch.load(shared / path, weights_only=False)[0])["_store"])["_mapping"]
        loaded = load_torch_file(shared / path)
        np.testing.assert_equal(dict(loaded[0]), {name: tensor.numpy() for name, tensor in expected.items()})
        assert sizes(dataset_from_pyg(loaded).graphs[0]) == [140] * 5


def _nested(value):
    buffer = io.BytesIO()
    torch.save(value, buffer, _use_new_zipfile_serialization=False)
    return Calls(torch.storage._load_from_bytes, buffer.getvalue())


@pytest.mark.parametrize(
    "write",
    [
        pytest.param(lambda call: saved(Data(x=MATRIX, note=call)), id="zip"),
        pytest.param(lambda call: saved([MATRIX, call], zip_format=False), id="legacy"),
        pytest.param(lambda call: PATH.write_bytes(pickle.dumps(call)), id="first pickle"),
        pytest.param(lambda call: saved(_nested(call)), id="nested file"),
        pytest.param(lambda call: saved(np.array([call], object)), id="object array"),
    ],
)
def test_a_name_off_the_list_is_never_called(write):
    write(Calls(open, "marker", "w"))
    with pytest.raises(UsageError, match=r"saved\.pt: it names .*open, which is not on the allow-list"):
        load_torch_file(PATH)
    assert not Path("marker").exists()


def test_a_tensor_in_a_plain_pickle_is_read():
    PATH.write_bytes(pickle.dumps(MATRIX))
    np.testing.assert_array_equal(load_pickle(PATH), MATRIX)


def test_indices_beyond_their_arrays_are_refused():
    rebuild, (storage, offset, _, *rest) = MATRIX.__reduce_ex__(2)
    with pytest.raises(UsageError, match="damaged"):
        load_torch_file(saved(Calls(rebuild, storage, offset, (4, 4), *rest)))
    matrix = sp.csr_matrix(MATRIX.numpy())
    matrix.indices[0] = 99
    PATH.write_bytes(pickle.dumps(matrix))
    with pytest.raises(UsageError, match="damaged"):
        load_pickle(PATH)


@pytest.mark.parametrize("zip_format", [True, False])
@pytest.mark.parametrize("end", [0, 200, -5])
def test_a_cut_file_is_named(zip_format, end):
    PATH.write_bytes(saved(MATRIX, zip_format).read_bytes()[:end])
    with pytest.raises(UsageError, match=r"saved\.pt is damaged"):
        load_torch_file(PATH)


def test_a_heterogeneous_graph_gets_a_remedy():
    with pytest.raises(UsageError, match="to_homogeneous"):
        load_torch_file(saved(HeteroData()))
