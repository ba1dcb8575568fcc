"""Readers, downloads and split recipes. The names here are what a data set plugin may use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cache import Arrays, cached_arrays
    from .download import DRIVE, Archive, fetch_file, fetch_member
    from .edges import distinct_edges, induced
    from .npz import read_npz
    from .own import read_own_graph
    from .pickles import load_pickle, load_torch_file
    from .pyg import dataset_from_pyg
    from .shifts import Recipe, apply_shift, cut_id_sets, domain_values, mask_of
    from .splitting import split_dataset
    from .structure import STRUCTURAL_DOMAINS

# Imported on first use, so that help and listings stay quick.
_BY_MODULE = {
    "cache": ("Arrays", "cached_arrays"),
    "download": ("DRIVE", "Archive", "fetch_file", "fetch_member"),
    "edges": ("distinct_edges", "induced"),
    "npz": ("read_npz",),
    "own": ("read_own_graph",),
    "pickles": ("load_pickle", "load_torch_file"),
    "pyg": ("dataset_from_pyg",),
    "shifts": ("Recipe", "apply_shift", "cut_id_sets", "domain_values", "mask_of"),
    "splitting": ("split_dataset",),
    "structure": ("STRUCTURAL_DOMAINS",),
}

__all__ = [
    "DRIVE",
    "STRUCTURAL_DOMAINS",
    "Archive",
    "Arrays",
    "Recipe",
    "apply_shift",
    "cached_arrays",
    "cut_id_sets",
    "dataset_from_pyg",
    "distinct_edges",
    "domain_values",
    "fetch_file",
    "fetch_member",
    "induced",
    "load_pickle",
    "load_torch_file",
    "mask_of",
    "read_npz",
    "read_own_graph",
    "split_dataset",
]


def __getattr__(name: str) -> Any:
    for module, names in _BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
