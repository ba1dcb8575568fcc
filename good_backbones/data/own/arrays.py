"""A graph that is arrays already: an .npz, .pt or .mat file, a folder of .npy files, or an object in memory."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...api.dataset import CLASSIFICATION, Dataset, NodeData, is_labelled
from ...api.mapped import Blocks, edge_blocks, stays_on_disk, stored
from ...errors import UsageError, first_few
from ..cache import derived
from ..checks import check_graph
from ..edges import RepeatedEdges, merge_edges, with_merged_features
from ..formats.fields import FOR_AMOUNTS, class_numbers, dataset_from_fields
from ..formats.members import array_files
from ..formats.npz import NOTES, dataset_from_npz, npz_fields
from ..formats.pickles import load_torch_file
from ..formats.pyg import pyg_fields
from ..large_edges import as_arrays, merged_pieces
from ..splits.shifts import is_missing
from .array_names import Arrays, standard_names
from .edges import CONFLICT_REMEDY
from .labels import MAX_CLASSES
from .options import ALL_COLUMNS, Names, Shift, listed
from .splitting import check_shift, split_by_options, without_missing_domain

_EDGES_SAMPLED = 10_000
_CHOSEN = "chosen"
"""In `Dataset.info` until the split: --split_seed has chosen among the file's splits."""


def name_of(source: Any) -> str:
    return str(source) if isinstance(source, Path) else "the graph passed in Python"


def array_suffix(source: Any) -> str | None:
    """None for an object."""
    suffix = (".npz" if source.is_dir() else source.suffix.lower()) if isinstance(source, Path) else None
    if suffix not in (None, ".npz", ".mat", ".pt", ".pth"):
        raise UsageError(
            f"{source} is not a graph in a format that is read. Give the folder with nodes.csv and edges.csv or with "
            "x.npy, edge_index.npy and y.npy, or a file that ends in .npz, .pt, .mat, .xlsx, .graphml, .gexf, .gml, "
            ".net or .json. In Python, pass what NetworkX or pandas reads from it."
        )
    return suffix


def read_arrays(
    source: Any,
    directed: bool | None,
    repeated: RepeatedEdges | None,
    needs_labels: bool,
    shift: Shift | None = None,
    count_from: int | None = None,
    task: str = CLASSIFICATION,
    edge_features: Names = None,
) -> Dataset:
    """Features stay as they are, and so do edges unless an option says otherwise."""
    where = name_of(source)
    if (with_attr := edge_features is not None) and listed(edge_features) not in ([ALL_COLUMNS], ["edge_attr"]):
        raise UsageError(f"{where} has no columns to choose from. dataset.edge_features=all takes its edge_attr.")
    dataset = _load(source, where, needs_labels, shift or Shift(), count_from, directed, task, with_attr)
    if with_attr and not dataset.edge_dim:
        cause = "dataset.edge_features asks for" if needs_labels else "the run was trained with"
        raise UsageError(f"{where} has no 'edge_attr' (the edge features, [edges, features]), which {cause}.")
    for graph in dataset.graphs:
        check_graph(graph, graph.x.shape[-1], where)
    if directed is not False and repeated is None:
        return dataset
    notes, info = list(dataset.notes), {**dataset.info, **({"edges": "symmetric"} if directed is False else {})}
    graphs = tuple(
        _with_distinct_edges(graph, directed is not False, repeated, source, index, notes)
        for index, graph in enumerate(dataset.graphs)
    )
    return replace(dataset, graphs=graphs, info=info, notes=tuple(notes))


def split_arrays(dataset: Dataset, shift: Shift, where: str) -> Dataset:
    has_own_split, info = any(graph.masks for graph in dataset.graphs), {"split": "given", **dataset.info}
    check_shift(replace(shift, split_seed=0) if info.pop(_CHOSEN, False) else shift, has_own_split)
    graph = dataset.graphs[0]
    if (values := graph.columns.get(shift.domain or "")) is not None:
        if (
            without := np.flatnonzero(is_missing(values) & is_labelled(graph.y))
        ).size > 0 and not shift.skip_missing_domain:
            raise UsageError(
                f"{where}: node {without[0]} has a label and no '{shift.domain}' ({len(without):,} in all). "
                "Give it one, or leave such nodes out with --set dataset.skip_missing_domain=true."
            )
        dataset = without_missing_domain(dataset, is_missing(values), shift)
    dataset = split_by_options(replace(dataset, info=info), shift, where)
    if shift.shift_type is None and not has_own_split and graph.env_id is not None:
        (split,) = dataset.graphs
        return replace(dataset, graphs=(replace(split, env_id=np.where(split.masks["train"], graph.env_id, -1)),))
    return dataset


def _load(
    source: Any,
    where: str,
    needs_labels: bool,
    shift: Shift,
    count_from: int | None,
    directed: bool | None,
    task: str,
    with_attr: bool,
) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if isinstance(source, NodeData):
        if task != CLASSIFICATION:
            return Dataset.of(source, task=task)
        if (largest := class_numbers(source.y, where).max(initial=0)) >= max(source.num_nodes, MAX_CLASSES):
            raise UsageError(
                f"{where}: y holds {largest}, and there are {source.num_nodes} nodes. Number the classes from 0. "
                + FOR_AMOUNTS
            )
        return Dataset.of(source)
    seed = shift.split_seed if needs_labels and shift.shift_type is None else None
    rename = partial(standard_names, needs_labels=needs_labels, with_split=seed is not None, with_edge_attr=with_attr)
    suffix = array_suffix(source)
    if suffix == ".npz":
        if NOTES in (fields := npz_fields(source, rename)):
            return dataset_from_npz(fields, source)
    elif suffix == ".mat":
        fields = _matlab_fields(source)
    else:
        fields = pyg_fields(load_torch_file(source) if suffix else source, where)
    fields = {name: value for name, value in fields.items() if value is not None}
    arrays = Arrays(fields, rename(fields), where, count_from if suffix == ".mat" else 0)
    arrays.labels(needs_labels, task == CLASSIFICATION)
    arrays.edges()
    arrays.weights(may_be_stale=suffix not in (".npz", ".mat"))
    is_chosen = arrays.split(arrays.features(), seed)
    unused = [name for name in arrays.unused() if name != shift.domain]
    arrays.edge_features(with_attr)
    dataset = dataset_from_fields(arrays.fields, where, shifted=True, task=task, with_edge_attr=with_attr)
    if unused := [name for name in unused if needs_labels or name not in dataset.graphs[0].columns]:
        hint = " One weight per edge can be given as edge_weight." * any(
            "edge" in one or "weight" in one for one in unused
        )
        hint += " dataset.edge_features=all uses edge_attr." * ("edge_attr" in unused and needs_labels)
        arrays.notes.append(f"In {Path(where).name}, not used: {first_few(unused, 10)}.{hint}")
    if directed is None and _is_one_way(dataset.graphs[0]):
        arrays.notes.append(
            "No edge has its reverse, so messages pass one way only. If each undirected edge is stored once, give "
            "--set dataset.directed=false. dataset.directed=true says that they are meant so."
        )
    return replace(dataset, info={**dataset.info, **({_CHOSEN: True} if is_chosen else {})}, notes=tuple(arrays.notes))


def _is_one_way(graph: NodeData) -> bool:
    """Of many edges, the reverses of a sample are looked for."""
    source, target = graph.edge_index[:, :: graph.edge_index.shape[1] // _EDGES_SAMPLED + 1].astype(np.int64)
    if not (reverses := np.sort((target * graph.num_nodes + source)[source != target])).size:
        return False
    keys = (block[0].astype(np.int64) * graph.num_nodes + block[1] for block in edge_blocks(graph.edge_index))
    return not any((reverses.take(np.searchsorted(reverses, one), mode="clip") == one).any() for one in keys)


def _matlab_fields(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    try:
        fields = loadmat(path, simplify_cells=True)
    except NotImplementedError as error:
        raise UsageError(f"{path} is in MATLAB's format 7.3. Save it with the option '-v7'.") from error
    except Exception as error:  # a damaged file can raise anything
        raise UsageError(f"{path} is damaged, cut short or not a MATLAB file ({error}). Replace it.") from error
    fields = {name: value for name, value in fields.items() if not name.startswith("__")}
    if len(fields) == 1 and isinstance(inner := next(iter(fields.values())), dict):  # one struct
        fields = inner
    # Rows of text are padded to one length.
    return {
        name: np.char.strip(one) if getattr(one, "dtype", np.dtype(int)).kind == "U" else one
        for name, one in fields.items()
    }


def _with_distinct_edges(
    graph: NodeData, directed: bool, repeated: RepeatedEdges | None, source: Any, index: int, notes: list[str]
) -> NodeData:
    def conflict(first: int, second: int) -> UsageError:
        cause = f"edges {first} and {second} join the same nodes and differ"
        return UsageError(f"{name_of(source)}: {cause}. {CONFLICT_REMEDY}")

    def in_pieces() -> dict[str, Blocks]:
        return as_arrays(merged_pieces(edges, *rules))

    if graph.edge_attr is not None:
        return with_merged_features(graph, directed, repeated, conflict, notes)
    edges, rules = graph.edge_index, (graph.edge_weight, graph.num_nodes, directed, repeated, conflict)
    if not stays_on_disk(edges.nbytes * (1 if directed else 2)):
        edge_index, weight = merge_edges(edges[0], edges[1], *rules)
        return replace(graph, edge_index=edge_index, edge_weight=weight)
    if isinstance(source, Path):
        files = array_files(source) if source.is_dir() else [source]
        merged = derived(files, ("edges", index, directed, repeated), in_pieces)
    else:
        merged = {name: stored(blocks) for name, blocks in in_pieces().items()}
    return replace(graph, edge_index=merged["edge_index"], edge_weight=merged.get("edge_weight"))
