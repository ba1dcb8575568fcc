"""Read a PyG `Data`, from memory or as `load_torch_file` gives it."""

from collections.abc import Mapping
from typing import Any

import scipy.sparse as sp

from ...api.dataset import Dataset
from ...errors import UsageError
from .fields import dataset_from_fields


def dataset_from_pyg(data: Any, where: str = "The graph") -> Dataset:
    """`data` is one graph: a `Data`, a dict of its fields, or what an `InMemoryDataset` is or saves."""
    return dataset_from_fields(pyg_fields(data, where), where)


def pyg_fields(data: Any, where: str) -> dict[str, Any]:
    return {name: _plain(value) for name, value in _fields(data, where).items()}


def _fields(data: Any, where: str) -> Mapping[str, Any]:
    if isinstance(data, tuple | list) and len(data) in (2, 3) and _are_slices(data[1]):
        graphs = max((len(bounds) - 1 for bounds in (data[1] or {}).values()), default=1)
        data = [data[0]] * graphs
    if isinstance(data, tuple | list) or hasattr(data, "processed_dir"):
        if len(data) != 1:
            raise UsageError(f"{where} is a collection of {len(data)} items. Give one graph, as a PyG Data.")
        data = data[0]
    if isinstance(data, Mapping):
        return data
    if type(data).__name__ == "HeteroData":
        raise UsageError(f"{where} is a HeteroData. Give data.to_homogeneous() instead.")
    if hasattr(data, "edge_index") and hasattr(data, "to_dict"):
        return data.to_dict()
    raise UsageError(f"{where} must be a PyG Data with x, edge_index and y, and is of type {type(data).__name__}.")


def _are_slices(item: Any) -> bool:
    """Where each graph of a collection starts. They are None for a collection of one."""
    return item is None or (isinstance(item, Mapping) and all(getattr(one, "ndim", 0) == 1 for one in item.values()))


def _plain(value: Any) -> Any:
    """A tensor as an array of its own, so that the caller's later changes cannot reach a run."""
    if not hasattr(value, "detach") or not hasattr(value, "layout"):
        return value
    import torch

    tensor = (value.as_tensor() if hasattr(value, "as_tensor") else value).detach().cpu()
    if tensor.dtype in (torch.bfloat16, torch.float16):
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return tensor.numpy().copy()
    if tensor.ndim != 2 or tensor.dense_dim():
        return tensor.to_dense().numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sp.csr_matrix((entries.values().numpy(), tuple(entries.indices().numpy())), shape=tuple(tensor.shape))
