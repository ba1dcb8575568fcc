"""Arrays under other tools' names and in their layouts, as the fields that PyG and GOOD have."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...api.dataset import UNLABELLED
from ...api.mapped import is_mapped
from ...errors import UsageError, first_few
from ..formats.fields import SHIFT_MASKS
from ..splits.structure import PROFILE_NOTE, degree_profile
from .names import SPLIT_NAMES, WEIGHTS, as_mask, end_pairs, full_split_names, name_key
from .splitting import chosen_split

_FEATURES = (
    "x features node_features node_feat node_feats node_attr feat feats feature attr_matrix attr attrb attributes fea"
)
_LABELS = "y labels label node_labels node_label gnd targets target group class"
_EDGES = {
    "edge_index": "edge_index edges edge_list edgelist edge_indices",
    "adj_t": "adj_t",
    "adj": "adj adj_matrix adjacency adjacency_matrix network net a w",
}
_EDGE_FEATURES = "edge_attr edge_features edge_feat edge_feats edge_attrs edge_attributes"
_SPLITS = "split splits split_idx split_index split_dict"


def standard_names(
    names: Iterable[str], needs_labels: bool, with_split: bool, with_edge_attr: bool = False
) -> dict[str, str]:
    """For each of `names` that is a part of the graph, our name of it."""
    names, found = [name for name in names if isinstance(name, str)], {}

    def take(standard: str, spellings: Iterable[str]) -> bool:
        free = [name for spelling in spellings for name in names if name_key(name) == spelling and name not in found]
        found.update(dict.fromkeys([standard] if standard in free else free[:1], standard))
        return bool(free)

    has_edges = "adj_data" in names or any(take(standard, others.split()) for standard, others in _EDGES.items())
    for pair in [] if has_edges else end_pairs(names)[:1]:
        found.update(zip(pair, ("edge_source", "edge_target"), strict=True))
    if "x" in names or "attr_data" not in names:
        take("x", _FEATURES.split())
    take("y", _LABELS.split()[: 5 if "x" in names and not needs_labels else None])
    take("edge_weight", WEIGHTS)
    take("edge_attr", _EDGE_FEATURES.split() * with_edge_attr)
    masks = {name: mask for name in names if (mask := as_mask(name))}
    is_split = len(masks) > 1 or any(
        mask.is_certain or name_key(name) not in SPLIT_NAMES for name, mask in masks.items()
    )
    for name, mask in sorted(masks.items(), key=lambda item: not item[1].is_certain) if is_split else ():
        standard = f"{mask.split}_mask" + ("" if mask.number is None else f"_{mask.number}")
        if standard not in found.values():
            found[name] = standard
    if with_split and not is_split:
        take("split", _SPLITS.split())
    return found


class Arrays:
    """Fields under their standard names. Each step brings some into the standard layout, and may leave a note."""

    def __init__(self, fields: Mapping[Any, Any], names: Mapping[str, str], where: str, first: int | None) -> None:
        """`first` is the index of the first node. Without it, as in MATLAB, that is 1 unless an index is 0."""
        self.fields = {names.get(name, name): value for name, value in fields.items() if value is not None}
        self.own_names = {standard: name for name, standard in names.items()}
        self.listing = f"It has: {', '.join(map(str, fields)) or 'nothing'}."
        self.where, self.first, self.notes = where, first, list[str]()
        self._is_guessed, self._largest = first is None, dict[str, float]()

    def edges(self) -> None:
        fields = self.fields
        if "edge_source" in self.own_names:
            fields["edge_index"] = [np.ravel(fields.pop(end)) for end in ("edge_source", "edge_target")]
            if len(set(map(len, fields["edge_index"]))) > 1:
                raise UsageError(f"{self.where}: the sources and the targets of the edges differ in number.")
        if name := next((name for name in ("adj", "adj_t") if name in self.own_names), None):
            self._edges_of_matrix(name)
        elif "edge_index" not in fields:
            raise UsageError(f"{self.where} has no 'edge_index' (the edges, [2, edges]). {self.listing}")
        elif not sp.issparse(fields["edge_index"]):
            edges = fields["edge_index"] if is_mapped(fields["edge_index"]) else np.asarray(fields["edge_index"])
            fields["edge_index"] = self._from_zero(edges.T if edges.shape[1:] == (2,) and len(edges) != 2 else edges)

    def weights(self, may_be_stale: bool) -> None:
        """Some of PyG's transforms change the edges and leave the old weights beside them."""
        if "edge_weight" not in self.own_names or "edge_weight" not in self.fields:
            return
        name, size = self.own_names["edge_weight"], np.size(self.fields["edge_weight"])
        count, may_be_of_nodes = np.size(self.fields["edge_index"]) // 2, "edge" not in name
        if may_be_of_nodes and size == _length(self.fields.get("y", ())):
            if size == count:
                self.notes.append(f"'{name}' is taken to be of the nodes. If it is of the edges, call it edge_weight.")
            self._set_aside("edge_weight")
        elif size != count and (may_be_stale or may_be_of_nodes):
            self.notes.append(f"'{name}' has {size:,} values for {count:,} edges, so the edges have no weights.")
            del self.fields["edge_weight"]

    def edge_features(self, wanted: bool) -> None:
        if not wanted:
            self.fields.pop("edge_attr", None)
        elif "edge_attr" in self.fields and not {"edge_index", "edge_source"} & self.own_names.keys():
            raise UsageError(
                f"{self.where}: a matrix does not say which edge a row of edge_attr is of. Give edge_index."
            )

    def labels(self, needed: bool, are_classes: bool) -> None:
        y: Any = self.fields.get("y")
        self._are_classes = are_classes
        if y is None and needed:
            raise UsageError(f"{self.where} has no 'y' (the nodes' labels). {self.listing}{self._labels_remedy()}")
        y = y.toarray() if y is not None and sp.issparse(y) else y
        if are_classes and np.ndim(y) == 2 and np.shape(y)[1] > 1 and np.isin(y, (0, 1)).all():
            counts = np.sum(y, axis=1)
            if (several := int((counts > 1).sum())) > len(counts) / 10:
                remedy = "Give each node one class, or --task multilabel."
                raise UsageError(f"{self.where}: {several:,} nodes have several labels. {remedy}")
            self.notes += [f"{several:,} nodes have several labels, and get the first of them."] * bool(several)
            y = np.where(counts, np.argmax(y, axis=1), UNLABELLED)
        if y is not None:
            self.fields["y"] = y

    def features(self) -> int:
        """The number of nodes."""
        fields = self.fields
        if "x" not in fields:
            if any(getattr(fields.get(name), "ndim", 0) == 2 for name in self.unused() if name != "edge_attr"):
                raise UsageError(f"{self.where} has no 'x' (the features, [nodes, features]). {self.listing}")
            edges = np.asarray(fields["edge_index"])
            count = _length(fields["y"]) if "y" in fields else int(fields.get("num_nodes", 0))
            if (
                edges.dtype.kind not in "iuf"
                or len(edges) != 2
                or edges.min(initial=0) < 0
                or edges.max(initial=-1) >= count
            ):
                raise UsageError(f"{self.where} has no 'x', and its edges do not fit its labels or its num_nodes.")
            fields["x"] = degree_profile(edges.astype(np.int64), count)
            self.notes.append(PROFILE_NOTE)
        count = (np.shape(fields["x"]) or (0,))[0]
        if "slow_node_mask" in fields and 0 < _length(fields.get("y", ())) < count:  # PyG's HalfHop appends nodes
            y = np.asarray(fields["y"])
            added = np.full((count - len(y), *y.shape[1:]), UNLABELLED if self._are_classes else np.nan)
            fields["y"] = np.concatenate([y, added])
        fields.setdefault("y", np.full(count, UNLABELLED))
        return count

    def split(self, count: int, seed: int | None) -> bool:
        """Whether `seed` has chosen among several splits. Without a seed the split is not wanted."""
        given = self._given_masks()
        choices = {split: _choices(value, count) for split, value in given.items()}
        lists = [
            one for masks in choices.values() for one in masks if one.dtype.kind in "iuf" and not _is_mask(one, count)
        ]
        matters = seed is not None or bool(self._largest)
        if lists:
            self._count_from("the split's lists", np.concatenate(lists))
        if matters and self._is_guessed and self.first and max(self._largest.values()) < count:
            self.notes.append(
                f"The nodes in {' and '.join(self._largest)} are taken to count from 1, as in MATLAB. "
                "If they count from 0, give --set dataset.count_from=0."
            )
        sizes = {len(masks) for masks in choices.values()} - {1}
        if seed is not None and len(sizes) > 1:
            raise UsageError(f"{self.where}: the masks hold different numbers of splits.")
        index = 0 if seed is None else chosen_split(max(sizes, default=1), seed, self.notes)
        for split, masks in zip(full_split_names(list(choices)), choices.values(), strict=True):
            try:
                mask = self._as_mask(masks[index % len(masks)], count, split)
            except UsageError:
                if seed is not None:
                    raise
                continue
            if SHIFT_MASKS[split] in self.fields:
                raise UsageError(f"{self.where}: two arrays give the {split} split. Keep one of them.")
            self.fields.update({SHIFT_MASKS[split]: mask} if mask.any() else {})
        return bool(sizes) and seed is not None

    def unused(self) -> list[str]:
        known = {"x", "y", "edge_index", "edge_weight", "env_id", "domain_id", "node_ids", "class_names", "num_nodes"}
        return [
            name
            for name in map(str, self.fields)
            if name not in known
            and not name.startswith("_")
            and name not in self.own_names
            and name not in SHIFT_MASKS.values()
        ]

    def _edges_of_matrix(self, name: str) -> None:
        matrix = self.fields.pop(name)
        matrix = matrix if sp.issparse(matrix) else np.asarray(matrix)
        if matrix.ndim != 2 or len(set(matrix.shape)) > 1 or matrix.dtype.kind not in "biuf":
            raise UsageError(f"{self.where}: {self.own_names[name]} is not a square matrix of numbers, [nodes, nodes].")
        matrix = sp.csr_matrix(matrix, dtype=np.float32)
        entries = (matrix.T if name == "adj_t" else matrix).tocsr().tocoo()
        entries.eliminate_zeros()
        self._set_aside("edge_weight")  # nothing says which edge each belongs to
        self.fields.update(edge_index=np.stack([entries.row, entries.col]), num_nodes=matrix.shape[0])
        if (entries.data != 1).any():
            self.fields["edge_weight"] = entries.data

    def _given_masks(self) -> dict[str, Any]:
        given: dict[str, list[tuple[int, Any]]] = {}
        for standard in self.own_names:
            if (mask := as_mask(standard)) and standard in self.fields:
                given.setdefault(mask.split, []).append((mask.number or 0, self.fields.pop(standard)))
        if "split" not in self.own_names or "split" not in self.fields:
            return {
                split: found[0][1] if len(found) == 1 else [value for _, value in sorted(found, key=lambda one: one[0])]
                for split, found in given.items()
            }
        split = self.fields["split"]
        if not isinstance(split, Mapping):
            texts = np.ravel(split).astype(str)
            split = {text: texts == text for text in np.unique(texts).tolist() if text}
        if unknown := [repr(name) for name in split if not as_mask(str(name))]:
            raise UsageError(
                f"{self.where}: {self.own_names['split']} holds {first_few(unknown, 3)}, and splits are called train, "
                "val and test. Rename them, or give --shift_type to have a split made."
            )
        return {getattr(as_mask(name), "split", ""): value for name, value in split.items()}

    def _as_mask(self, value: np.ndarray, count: int, split: str) -> np.ndarray:
        if "slow_node_mask" in self.fields and value.dtype == bool and len(value) < count:
            value = np.pad(value, (0, count - len(value)))
        if _is_mask(value, count):
            return value.astype(bool)
        nodes = value - (self.first or 0) if value.dtype.kind in "iuf" else None
        if nodes is None or not np.isin(nodes, np.arange(count)).all() or len(np.unique(nodes)) < len(nodes):
            raise UsageError(
                f"{self.where}: the {split} split is neither a mask of the {count} nodes nor a list of some."
            )
        return np.isin(np.arange(count), nodes)

    def _from_zero(self, edges: np.ndarray) -> np.ndarray:
        if edges.dtype.kind not in "iuf":
            return edges
        self._count_from("the edges", edges)
        return edges.astype(np.result_type(edges, np.int8)) - 1 if self.first else edges

    def _count_from(self, name: str, nodes: np.ndarray) -> None:
        if self._is_guessed:
            self.first = int(nodes.all()) if self.first is None else self.first
            self._largest[name] = nodes.max(initial=0)

    def _labels_remedy(self) -> str:
        matrices = (
            name for name in self.unused() if isinstance(one := self.fields.get(name), np.ndarray) and one.ndim == 2
        )
        name = next(matrices, None)
        load = {".mat": "scipy.io.loadmat", ".npz": "numpy.load"}.get(Path(self.where).suffix.lower())
        if not (name and load):
            return ""
        parts = "".join(f"'{ours}': m['{own}'], " for ours, own in self.own_names.items())
        return (
            f" If the labels are a column of '{name}', pass the arrays in Python: m = {load}({self.where!r}); "
            f"good_backbones.run(dataset={{{parts}'y': m['{name}'][:, 0]}})"
        )

    def _set_aside(self, standard: str) -> None:
        if standard in self.fields and standard in self.own_names:
            name = self.own_names.pop(standard)
            self.fields[name if name != standard else f"{name} beside the matrix"] = self.fields.pop(standard)


def _length(value: Any) -> int:
    return (np.shape(value) or (1,))[0]


def _is_mask(value: np.ndarray, count: int) -> bool:
    return value.shape == (count,) and bool(np.isin(value, (0, 1)).all())


def _choices(value: Any, count: int) -> list[np.ndarray]:
    """One array for each split that `value` holds."""
    if isinstance(value, list | tuple) and len(value) and np.ndim(value[0]):
        return [np.ravel(one) for one in value] if len(value) != count else _choices(np.asarray(value), count)
    array = value.toarray() if sp.issparse(value) else np.asarray(value)
    return (
        list(array.T if len(array) == count else array) if array.ndim == 2 and 1 not in array.shape else [array.ravel()]
    )
