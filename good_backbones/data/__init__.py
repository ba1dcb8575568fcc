"""Readers, downloads and split recipes. The names here are what a data set plugin may use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .cache import Arrays as Arrays
    from .cache import cached_arrays as cached_arrays
    from .edges import distinct_edges as distinct_edges
    from .edges import induced as induced
    from .formats.download import DRIVE as DRIVE
    from .formats.download import Archive as Archive
    from .formats.download import fetch_file as fetch_file
    from .formats.download import fetch_member as fetch_member
    from .formats.npz import read_npz as read_npz
    from .formats.pickles import load_pickle as load_pickle
    from .formats.pickles import load_torch_file as load_torch_file
    from .formats.pyg import dataset_from_pyg as dataset_from_pyg
    from .own import read_own_graph as read_own_graph
    from .splits.scaffolds import scaffold_split as scaffold_split
    from .splits.scaffolds import with_scaffold_environments as with_scaffold_environments
    from .splits.shifts import Recipe as Recipe
    from .splits.shifts import apply_shift as apply_shift
    from .splits.shifts import cut_id_sets as cut_id_sets
    from .splits.shifts import domain_values as domain_values
    from .splits.shifts import mask_of as mask_of
    from .splits.shifts import recipe_for as recipe_for
    from .splits.splitting import split_dataset as split_dataset
    from .splits.structure import PROFILE_NOTE as PROFILE_NOTE
    from .splits.structure import STRUCTURAL_DOMAINS as STRUCTURAL_DOMAINS
    from .splits.structure import degree_profile as degree_profile
    from .whole.chemistry import ATOM_CODES as ATOM_CODES
    from .whole.chemistry import BOND_CODES as BOND_CODES
    from .whole.layouts import label_frame as label_frame
    from .whole.molecules import molecule_features as molecule_features
    from .whole.molecules import molecule_graphs as molecule_graphs
    from .whole.reader import WholeGraphs as WholeGraphs

# Imported on first use, so that help and listings stay quick.
_BY_MODULE = {
    "cache": "Arrays cached_arrays",
    "formats.download": "DRIVE Archive fetch_file fetch_member",
    "edges": "distinct_edges induced",
    "formats.npz": "read_npz",
    "own": "read_own_graph",
    "formats.pickles": "load_pickle load_torch_file",
    "formats.pyg": "dataset_from_pyg",
    "splits.shifts": "Recipe apply_shift cut_id_sets domain_values mask_of recipe_for",
    "splits.scaffolds": "scaffold_split with_scaffold_environments",
    "splits.splitting": "split_dataset",
    "splits.structure": "PROFILE_NOTE STRUCTURAL_DOMAINS degree_profile",
    "whole.chemistry": "ATOM_CODES BOND_CODES",
    "whole.layouts": "label_frame",
    "whole.molecules": "molecule_features molecule_graphs",
    "whole.reader": "WholeGraphs",
}
_LAZY = {name: module for module, names in _BY_MODULE.items() for name in names.split()}

if not TYPE_CHECKING:  # a type checker reads the imports above
    __all__ = sorted(_LAZY)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
