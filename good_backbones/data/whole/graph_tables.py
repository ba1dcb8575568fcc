"""Three tables, `graphs`, `nodes` and `edges`, each with a column `graph_id`. This is the layout of DGL."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ...api.dataset import NodeData, no_labels
from ...api.packed import PackedGraphs, starts_of
from ...errors import UsageError
from ..edges import RepeatedEdges
from ..encodings import READING
from ..own import features
from ..own.cells import without_point
from ..own.delimited import Header
from ..own.edge_features import has, options_for, spare_columns
from ..own.edges import look_up_edges
from ..own.ends import EDGE_IDS
from ..own.feature_columns import named_columns, read_feature, read_feature_columns
from ..own.folder import find_table, read_table
from ..own.frames import frame_as_table
from ..own.headers import header_with
from ..own.names import IDS, LABELS, WEIGHTS, bare_key, end_pairs
from ..own.nodes import Nodes
from ..own.options import ALL_COLUMNS, TableOptions, listed
from ..own.table import Column, Table, mapped, quoted
from ..own.vectors import with_vectors
from ..rows import dense
from .rows import GraphRows

_STEMS = ("graphs", "nodes", "edges")
_GRAPH_ID = "graph_id"


def three_tables(source: Any, options: TableOptions) -> list[Table]:
    if not isinstance(source, Path):
        return [frame_as_table(Path(f"the {stem} DataFrame"), one) for stem, one in zip(_STEMS, source, strict=True)]
    paths = [find_table(source, stem) for stem in _STEMS]
    return [
        read_table(path, stem, _header, replace(options, id_column=None))
        for stem, path in zip(_STEMS, paths, strict=True)
    ]


def _header(rows: list[Header]) -> Header:
    return header_with(rows, lambda key: key == _GRAPH_ID) or max(rows[:10], key=lambda row: len(row.names))


class TablesOfGraphs(GraphRows):
    """The nodes and edges are read as those of one graph, in which a node's id begins with that of its graph."""

    def __init__(
        self,
        tables: list[Table],
        options: TableOptions,
        spelling: Any,
        trained: Mapping[str, Any] | None,
        directed: bool | None,
        repeated: RepeatedEdges | None,
    ) -> None:
        graphs, nodes, edges = tables
        for key in ("ignore_columns", "category_columns", "text_columns"):
            for name in (name for name in listed(getattr(options, key)) if not any(has(one, name) for one in tables)):
                nodes.column(name, f"See dataset.{key}.")
        graphs.column(_GRAPH_ID, "Each of the three tables needs it.")
        super().__init__(graphs, options_for(replace(options, id_column=None), partial(has, graphs)), spelling)
        self._directed = bool(directed if trained is None else trained["directed"])
        self._repeated, trained = repeated, trained or {}

        named = options.id_column and nodes.column(options.id_column, "See --id_column.")
        ids = named or nodes.find(*IDS[::-1]) or nodes.column("node_id", "Name that column with --id_column.")
        nodes, graph_of_row = self._within_graphs(nodes, [ids])
        own = replace(options_for(options, partial(has, nodes)), id_column=ids.name)
        self._nodes = Nodes(with_vectors(nodes, {bare_key(ids.name)}), own, trained.get("spelling"))
        self._graph_of = graph_of_row[self._nodes.positions]
        self._read_nodes(trained)

        if not (pairs := end_pairs(column.name for column in edges.columns.values())):
            raise UsageError(f"{edges.path} needs the columns 'source' and 'target', or 'src_id' and 'dst_id'.")
        edges, _ = self._within_graphs(edges, [edges.column(name) for name in pairs[0]])
        taken = [*map(edges.find, (*pairs[0], *EDGE_IDS, *IDS[:1])), edges.find(options.weight_column or "", *WEIGHTS)]
        ignored = [edges.find(name) for name in listed(options.ignore_columns)]
        wanted = options.edge_features or (ALL_COLUMNS if spare_columns(edges, [*taken, *ignored]) else None)
        of_edges = options_for(options, lambda name: has(edges, name) or has(nodes, name))
        like = {key: trained[key] for key in ("weighted",) if key in trained}
        like |= {"edge_features": trained["edges"], READING: trained} if trained.get("edges") else {}
        self._edges = look_up_edges(
            edges,
            self._nodes,
            self._directed,
            trained.get("weighted", True),
            replace(of_edges, edge_features=None if trained else wanted),
            like,
        )
        edge_index, weight = self._edges.merged(len(self._nodes), self._directed, repeated)
        if trained.get("weighted") and weight is None:
            raise UsageError(f"{edges.path} has no column 'weight', and the run was trained with edge weights.")
        self._union = NodeData(np.zeros((len(self._nodes), 0)), edge_index, no_labels(len(self._nodes)), weight)
        self.hold(self._packed(self._union))

    def finished(self, graph: NodeData, trained: Mapping[str, Any] | None) -> tuple[PackedGraphs, dict[str, Any]]:
        """The features are scaled by the nodes of the training graphs."""
        nodes, columns, union = self._nodes, self._edges.columns, self._union
        if trained is None:
            train = graph.masks["train"][self._graph_of]
            trained = {
                "kind": "tables",
                "nodes": features.describe_columns(nodes.options, self._values, train),
                "edges": [] if columns is None else columns.describe(train),
                "directed": self._directed,
                "weighted": union.edge_weight is not None,
                "spelling": nodes.saved_spelling(),
                "edge_spelling": {} if columns is None else columns.saved_spelling(),
            }
        if trained["edges"]:
            union = self._edges.with_features(
                union, trained["edges"], self._directed, self._repeated, nodes.table.notes
            )
        x = dense(features.encode(nodes, trained["nodes"], self._values)) if trained["nodes"] else None
        self.inner_notes += nodes.table.notes
        return self._packed(replace(union, x=np.ones((len(nodes), 1), np.float32) if x is None else x)), dict(trained)

    def _read_nodes(self, trained: Mapping[str, Any]) -> None:
        nodes, table = self._nodes, self._nodes.table
        if trained:
            kinds = {one["column"]: one["kind"] for one in trained["nodes"]}
            columns = {name: table.column(name, "The run was trained with it.") for name in kinds}
            self._values = {name: read_feature(nodes, name, columns[name], kind) for name, kind in kinds.items()}
            return
        # A copy of the graph's label on its nodes would give the answer away.
        names = self.options.label_columns or [name for name in LABELS if self.table.find(name)][:1]
        labels = [one for one in map(table.find, names) if one and one not in named_columns(nodes, "category_columns")]
        for column in labels:
            table.notes.append(
                f"In {table.path.name}, '{column.name}' is named as the graphs' labels are, and is not used. If it is "
                f"a feature, rename it or give --set dataset.category_columns={column.name}."
            )
        taken = [nodes.id_column, *labels, *named_columns(nodes, "ignore_columns")]
        free = {key: column for key, column in sorted(table.columns.items()) if column in spare_columns(table, taken)}
        self._values = read_feature_columns(nodes, free, None)

    def _within_graphs(self, table: Table, ids: list[Column]) -> tuple[Table, np.ndarray]:
        """With each id as `graph/node` and without `graph_id`, and each row's graph."""
        column = table.column(_GRAPH_ID, "Each of the three tables needs it.")
        own, known = (mapped(one.texts, without_point) for one in (column, self.id_column))
        graphs = pc.index_in(own, known).fill_null(-1).to_numpy()
        if (unknown := np.flatnonzero(graphs < 0)).size:
            cause = f"the graph {quoted(column.cell(unknown[0]))} is not in {self.table.path.name}."
            raise table.error(unknown, column, f"{cause} Add it there, or remove the row.")

        def joined(one: Column) -> Column:
            if (empty := np.flatnonzero(pc.equal(one.texts, "").to_numpy())).size:
                raise table.error(empty, one, "the id of the node is empty. Fill it in, or remove the row.")
            return Column(one.name, pc.binary_join_element_wise(own, mapped(one.texts, without_point), "/"))

        columns = {key: joined(one) if one in ids else one for key, one in table.columns.items() if one is not column}
        return replace(table, columns=columns), graphs

    def _packed(self, union: NodeData) -> PackedGraphs:
        return packed_union(union, self._graph_of, len(self.table))


def packed_union(union: NodeData, graph_of: np.ndarray, count: int) -> PackedGraphs:
    """From one graph whose nodes each belong to one of `count`. No edge may join two of those."""
    nodes, of_edges = np.argsort(graph_of, kind="stable"), graph_of[union.edge_index[0]]
    node_starts, edges = starts_of(np.bincount(graph_of, minlength=count)), np.argsort(of_edges, kind="stable")
    within = np.argsort(nodes) - node_starts[graph_of]
    return PackedGraphs(
        union.x[nodes],
        within[union.edge_index.T[edges]].astype(np.int32),
        node_starts,
        starts_of(np.bincount(of_edges, minlength=count)),
        None if union.edge_attr is None else union.edge_attr[edges],
        None if union.edge_weight is None else union.edge_weight[edges],
    )
