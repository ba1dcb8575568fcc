"""What the names in a pickle stand for: readers that check their arguments and give plain values."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...errors import UsageError

_BFLOAT16 = "bfloat16"
_STORAGES = {
    "Bool": "bool",
    "Byte": "uint8",
    "Char": "int8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
    "Half": "float16",
    "BFloat16": _BFLOAT16,
    "Float": "float32",
    "Double": "float64",
}


def item_size(kind: str) -> int:
    return 2 if kind == _BFLOAT16 else np.dtype(kind).itemsize


def storage(content: bytes, kind: str) -> np.ndarray:
    if kind == _BFLOAT16:  # the upper half of a float32
        return (np.frombuffer(content, np.uint16).astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(content, kind).copy()


def _tensor(values: np.ndarray, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *rest: Any) -> Any:
    if any(rest[2:]):
        raise UsageError("it holds a lazily negated or conjugated tensor. Call .resolve_neg() before saving.")
    if not math.prod(shape):
        return np.empty(shape, values.dtype)
    # Unlike as_strided, this constructor checks the bounds.
    size = values.itemsize
    return np.ndarray(shape, _without_objects(values.dtype), values, offset * size, [step * size for step in strides])


def _sparse_tensor(layout: str, parts: tuple[Any, ...]) -> sp.csr_matrix:
    if layout == "torch.sparse_coo" and len(parts[0]) == len(parts[2]) == 2:
        return sp.csr_matrix((parts[1], tuple(parts[0])), shape=parts[2])
    if layout == "torch.sparse_csr":
        return checked_csr(parts[2], parts[1], parts[0], parts[3])
    if layout == "torch.sparse_csc":
        return checked_csr(parts[2], parts[1], parts[0], parts[3][::-1]).T.tocsr()
    raise UsageError("of sparse tensors, only matrices in the COO, CSR or CSC layout can be read.")


def checked_csr(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: Any) -> sp.csr_matrix:
    """SciPy's kernels trust the indices, so those from a file are checked first."""
    matrix = sp.csr_matrix((np.asarray(data), np.asarray(indices), np.asarray(indptr)), shape=tuple(shape))
    matrix.check_format(full_check=True)
    return matrix


def _tensor_subclass(rebuild: Callable[..., Any], _kind: Any, arguments: tuple[Any, ...], state: Any) -> Any:
    """PyG's `EdgeIndex` and `Index` wrap a tensor, which they keep as `_data`."""
    return state["_data"] if isinstance(state, dict) and "_data" in state else rebuild(*arguments)


def _without_objects(dtype: np.dtype) -> np.dtype:
    if dtype.hasobject:  # raw bytes would be taken for pointers
        raise ValueError("an array of objects is given as bytes")
    return dtype


class _Dtype:
    def __init__(self, code: str, *_: Any) -> None:
        self.dtype = np.dtype(str(code))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if self.dtype.kind == "V":
            raise UsageError("it holds a structured NumPy array. Save each field as an array of its own.")
        if self.dtype.kind in "mM":
            unit, count = state[8][1][:2]
            self.dtype = np.dtype(f"{self.dtype.kind}8[{count}{unit.decode()}]")
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray):
    def __setstate__(self, state: Any) -> None:
        version, shape, described, fortran, content = state
        if described.dtype.hasobject and len(content) != math.prod(shape):
            raise ValueError("an array of objects is cut short")
        super().__setstate__((version, shape, described.dtype, fortran, content))


def _from_buffer(content: bytes | str, described: _Dtype, shape: Any = (), order: Any = "C") -> np.ndarray:
    content = content.encode("latin1") if isinstance(content, str) else content
    return np.frombuffer(content, _without_objects(described.dtype)).reshape(shape, order=order).copy()


class _Csr(sp.csr_matrix):
    def __setstate__(self, state: dict[str, Any]) -> None:
        matrix = checked_csr(state["data"], state["indices"], state["indptr"], state.get("_shape") or state["shape"])
        self.__dict__.update(vars(matrix))


class _Fields(dict):
    """A PyG `Data` or its storage. Before PyG 2 the fields were the attributes themselves."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.update(state.get("_store", state.get("_mapping", state)))


class _BatchMaker:
    """A `Batch` is pickled as a call of this with its base classes."""

    def __call__(self, *_: Any) -> _Fields:
        return _Fields()


def _ignored(*_: Any) -> None:
    return None


BY_NAME: dict[str, Any] = {
    **{f"torch.{name}Storage": kind for name, kind in _STORAGES.items()},
    **{f"torch.{kind}": kind for kind in _STORAGES.values()},
    "torch.Size": tuple,
    "torch.Tensor": _ignored,
    "torch.device": _ignored,
    "torch.serialization._get_layout": lambda name: name,
    "torch._tensor._rebuild_from_type_v2": _tensor_subclass,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_sparse_tensor": _sparse_tensor,
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_wrapper_subclass": _ignored,
    "torch_geometric.data.batch.Batch": _ignored,
    "torch_geometric.data.batch.DynamicInheritanceGetter": _BatchMaker,
    "torch_geometric.data.data.Data": _Fields,
    "torch_geometric.data.data.DataEdgeAttr": _ignored,
    "torch_geometric.data.data.DataTensorAttr": _ignored,
    "torch_geometric.data.storage.GlobalStorage": _Fields,
    "torch_geometric.data.storage.AttrType": lambda value: value,
    "torch_geometric.edge_index.EdgeIndex": _ignored,
    "torch_geometric.edge_index.SortOrder": _ignored,
    "torch_geometric.index.Index": _ignored,
    "torch_geometric.transforms.rooted_subgraph.RootedSubgraphData": _Fields,
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _ignored,
    "numpy._core.multiarray._reconstruct": lambda *_: _Array(0, np.int8),
    "numpy._core.multiarray.scalar": lambda described, content: _from_buffer(content, described)[()],
    "numpy._core.numeric._frombuffer": _from_buffer,
    "scipy.sparse._csr.csr_matrix": _Csr,
    "_codecs.encode": lambda text, _encoding: text.encode("latin1"),
    "builtins.bytes": lambda: b"",
}
