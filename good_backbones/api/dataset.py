"""A data set as plain arrays: what a loader returns, before anything is a tensor."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..errors import UsageError
from ..nouns import NODE
from .mapped import Blocks, blocks, is_mapped, row_blocks, stored
from .packed import PackedGraphs

SPLITS = ("train", "id_val", "id_test", "ood_val", "ood_test")
UNLABELLED = -1
CLASSIFICATION = "classification"

Metric = str
"""The name of a registered metric."""


@dataclass(frozen=True, eq=False)
class NodeData:
    """One graph with its labels and, if it has one, its split."""

    x: np.ndarray | sp.csr_matrix
    """`[nodes, features]`, float32. Large dense ones are a read-only `np.memmap`, and so are large edges."""
    edge_index: np.ndarray
    """`[2, edges]`, int64. Messages go from row 0 to row 1."""
    y: np.ndarray
    """For classification `[nodes]`, int64 class indices or `UNLABELLED`. For any other task `[nodes, labels]`, float32
    in the labels' own units, with NaN where one is missing."""
    edge_weight: np.ndarray | None = None
    """`[edges]`, 0 or more."""
    masks: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Boolean `[nodes]` masks under names from `SPLITS`."""
    env_id: np.ndarray | None = None
    """The environment of each training node. Values elsewhere are not read."""
    domain_id: np.ndarray | None = None
    """GOOD's number of each node's domain."""
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Sortable per-node values that `--domain` can name, besides `degree` and `word`."""
    node_ids: np.ndarray | None = None
    """The user's own names of the nodes."""
    name: str = ""
    """Tells the graphs of one data set apart in results."""
    is_target: bool = False
    """All its nodes are to be predicted, with or without labels. Its `ood_test` mask holds those that can be scored."""
    arrival: np.ndarray | None = None
    """In an inductive split, when each node joins the graph: 0 in training, 1 for OOD validation, 2 for OOD test."""
    group: np.ndarray | None = None
    """Text, such as the year. The OOD test nodes of each group are also scored apart."""
    edge_attr: np.ndarray | None = None
    """The edges' features: `[edges, edge_dim]`, float32."""
    packed: PackedGraphs | None = None
    """Where whole graphs have the labels, each "node" here stands for one of these. `x` then has a few numbers about
    each, and there are no edges."""

    @property
    def num_nodes(self) -> int:
        return int(self.x.shape[0])

    @property
    def edge_dim(self) -> int:
        """0 without edge features."""
        return 0 if self.edge_attr is None else int(self.edge_attr.shape[-1])


@dataclass(frozen=True, eq=False)
class Dataset:
    """One graph or several.

    The graphs with a training mask are joined for training, each as one environment. The score of any other split is
    the mean over the graphs that have its mask.
    """

    graphs: tuple[NodeData, ...]
    class_names: tuple[str, ...]
    """Or, where `y` has columns, the names of those."""
    metric: Metric = "accuracy"
    """The name of the default metric."""
    one_logit: bool = False
    """Two classes told apart by one logit, instead of one logit each."""
    info: Mapping[str, Any] = field(default_factory=dict)
    """JSON facts that results repeat, such as `synthetic`, `split` (where it came from) and `edges`."""
    encoding: Mapping[str, Any] = field(default_factory=dict)
    """JSON description of how the features were made from a table, so that another table can be read the same way."""
    notes: tuple[str, ...] = ()
    """What a reader of any score on this data should know, and only its loader can tell."""
    task: str = CLASSIFICATION
    """The name of a registered task."""
    positive_class: str | None = None
    """What binary metrics are about. Loading chooses one of two classes if there is none."""

    @property
    def positive_index(self) -> int | None:
        """Where none was chosen, as in the stored runs of earlier releases, that of the second of two classes."""
        if self.positive_class is None:
            return 1 if (self.task, self.num_classes) == (CLASSIFICATION, 2) else None
        return self.class_names.index(self.positive_class)

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def num_features(self) -> int:
        return int(self.graphs[0].x.shape[1])

    @property
    def edge_dim(self) -> int:
        return self.graphs[0].edge_dim

    @property
    def packed(self) -> PackedGraphs | None:
        """The first graphs, where whole ones have the labels."""
        return self.graphs[0].packed

    @property
    def noun(self) -> str:
        """What has a label: `node`, `graph` or `molecule`."""
        return NODE if self.packed is None else self.packed.noun

    @classmethod
    def of(cls, *graphs: NodeData, **fields: Any) -> "Dataset":
        """A data set whose classes or labels are named by their indices, unless `class_names` is given."""
        if fields.get("task", CLASSIFICATION) == CLASSIFICATION:
            count = max(int(graph.y.max(initial=UNLABELLED)) for graph in graphs) + 1
        else:
            graphs = tuple(replace(graph, y=_as_columns(graph.y)) for graph in graphs)
            count = max(graph.y.shape[1] for graph in graphs)
            graphs = tuple(g if g.y.shape[1] else replace(g, y=no_labels(len(g.y), count)) for g in graphs)
        return cls(graphs, **{"class_names": tuple(map(str, range(count))), **fields})


def is_labelled(y: Any) -> Any:
    """For each node of an array or a tensor, whether it has at least one label."""
    return y != UNLABELLED if y.ndim == 1 else (y == y).any(1)


def no_labels(nodes: int, *labels: int) -> np.ndarray:
    """The `y` of this shape in which no node has a label."""
    return np.full((nodes, *labels), np.nan, np.float32) if labels else np.full(nodes, UNLABELLED, np.int64)


def without_labels(y: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """A copy of `y` in which the nodes of the mask have none."""
    return np.where(nodes, no_labels(*y.shape).T, y.T).T.copy()


def _as_columns(labels: Any) -> np.ndarray:
    y = np.asanyarray(labels.toarray() if sp.issparse(labels) else labels)
    if y.ndim not in (1, 2) or y.dtype.kind not in "biuf":
        raise UsageError(f"y must be numbers, [nodes] or [nodes, labels], and is {y.dtype} of shape {list(y.shape)}.")
    if y.ndim == 1 and y.dtype.kind == "i" and (y == UNLABELLED).all():
        return no_labels(len(y), 0)
    with np.errstate(over="ignore"):  # the checks refuse inf
        return np.ascontiguousarray(np.ma.filled((y[:, None] if y.ndim == 1 else y).astype(np.float32), np.nan))


def join(graphs: Sequence[NodeData], name: str = "") -> NodeData:
    """The disjoint union of `graphs`, with their labels, masks and weights, and each graph as an environment."""
    sizes = [graph.num_nodes for graph in graphs]
    offsets = np.cumsum([0, *sizes[:-1]])
    splits = [split for split in SPLITS if any(split in graph.masks for graph in graphs)]

    packs = [graph.packed for graph in graphs if graph.packed is not None]
    if len(widths := sorted({graph.edge_dim for graph in graphs})) > 1:
        raise UsageError(f"Graphs with {widths[0]} and {widths[1]} edge features cannot be joined.")

    def joined(name: str, absent: Callable[[NodeData], np.ndarray]) -> np.ndarray | None:
        if all(getattr(graph, name) is None for graph in graphs):
            return None
        return np.concatenate([absent(g) if getattr(g, name) is None else getattr(g, name) for g in graphs])

    return NodeData(
        x=_joined_features([graph.x for graph in graphs]),
        edge_index=_joined_edges([graph.edge_index for graph in graphs], offsets),
        y=np.concatenate([graph.y for graph in graphs]),
        edge_weight=joined("edge_weight", lambda graph: np.ones(graph.edge_index.shape[1], np.float32)),
        edge_attr=joined("edge_attr", lambda graph: np.zeros((graph.edge_index.shape[1], 0), np.float32)),
        masks={s: np.concatenate([g.masks.get(s, np.zeros(g.num_nodes, bool)) for g in graphs]) for s in splits},
        env_id=np.repeat(np.arange(len(graphs)), sizes),
        node_ids=joined("node_ids", lambda graph: np.arange(graph.num_nodes)),
        name=name,
        is_target=all(graph.is_target for graph in graphs),
        arrival=joined("arrival", lambda graph: np.zeros(graph.num_nodes, np.int64)),
        group=joined("group", lambda graph: np.full(graph.num_nodes, "")),
        packed=PackedGraphs.joined(packs) if packs else None,
    )


def _joined_features(features: list[Any]) -> np.ndarray | sp.csr_matrix:
    """Dense ones stay on disk if one of them is, and then make sparse ones dense."""
    if not any(map(is_mapped, features)):
        return sp.vstack(features, format="csr") if any(map(sp.issparse, features)) else np.concatenate(features)
    (width,) = {x.shape[1] for x in features}

    def pieces() -> Iterator[np.ndarray]:
        for x in features:
            yield from (x[span].toarray() for span in row_blocks(*x.shape)) if sp.issparse(x) else blocks(x)

    shape = (sum(x.shape[0] for x in features), width)
    return stored(Blocks(shape, np.result_type(*(x.dtype for x in features)), pieces), on_disk=True)


def _joined_edges(edges: list[np.ndarray], offsets: np.ndarray) -> np.ndarray:
    def pieces() -> Iterator[np.ndarray]:
        for row in (0, 1):
            for edge_index, offset in zip(edges, offsets, strict=True):
                yield from (block + offset for block in blocks(edge_index[row]))

    shape = (2, sum(one.shape[1] for one in edges))
    return stored(Blocks(shape, np.dtype(np.int64), pieces), on_disk=any(map(is_mapped, edges)))
