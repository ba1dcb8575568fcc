"""A table with a row for each whole graph. Its labels, splits and features are read as those of a node table are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ...api.dataset import NodeData
from ...api.packed import PackedGraphs
from ...errors import UsageError
from ..columns import SUMMARY
from ..own.feature_columns import named_columns
from ..own.names import IDS
from ..own.nodes import Nodes, TableRows
from ..own.options import TableOptions
from ..own.table import Column, Table, quoted
from ..rows import dense
from .chemistry import ATOM_CODES
from .summaries import summaries

GRAPH_IDS = ("graph_id", *IDS[:1])
MAX_NODES, MAX_EDGES = 100_000, 2_000_000


class GraphRows(Nodes):
    """The rows stay in the table's order. Without a column of ids, they are numbered from 0."""

    domains = ("size", "scaffold")

    def __init__(self, table: Table, options: TableOptions, spelling: Mapping[str, Any] | None = None) -> None:
        TableRows.__init__(self, table, options, spelling)
        if not len(table):
            raise UsageError(f"{table.path} has a header and no rows.")
        self.positions, self.structure = np.arange(len(table)), list[Column]()
        """The columns that hold the graphs themselves."""
        self.inner_notes: list[str] = []
        """About the graphs' own nodes and edges."""
        column = table.column(options.id_column, "See --id_column.") if options.id_column else table.find(*GRAPH_IDS)
        if column is not None and (fault := self._fault_of_ids(column)):
            if options.id_column or column is table.find("graph_id"):
                raise fault
            table.notes.append(f"{fault} So the rows are numbered from 0 instead.")
            column = None
        numbers = Column("row number", numbers=self.positions, dtype="int64")
        self.id_column, self.ids = column or numbers, (column or numbers).texts.to_numpy()

    def hold(
        self, packed: PackedGraphs, reasons: Mapping[int, str] | None = None, smiles: Column | None = None
    ) -> None:
        """`packed` has a graph for each row but those with `reasons`, which then take no part in anything."""
        if reasons and smiles:
            unread = np.array(sorted(reasons))
            first = f"{quoted(smiles.cell(unread[0]))} cannot be read: {reasons[unread[0]]}."
            message = self.table.error(unread, smiles, first)
            if len(unread) == len(self.table):
                raise UsageError(f"{message} No row holds a molecule.")
            self.table.notes.append(f"{message} {'That row is' if len(unread) == 1 else 'Those rows are'} left out.")
            texts = {"id": self.ids[unread], "smiles": smiles.texts.take(unread).to_numpy()}
            texts["reason"] = np.array([f"{self.table.place(at)}: {reasons[at]}" for at in unread], object)
            packed = replace(packed, unread={**texts, "before": unread - np.arange(len(unread))})
            self.positions, self.ids = np.delete(self.positions, unread), np.delete(self.ids, unread)
        self.packed, self.noun = packed, f"{packed.noun}s"
        for counts, what, most in ((packed.sizes, "nodes", MAX_NODES), (packed.edge_counts, "edges", MAX_EDGES)):
            if (too_many := counts > most).any():
                cause = f"the graph has {counts[too_many][0]:,} {what}, and the limit for one of many is {most:,}."
                raise self.error(too_many, None, cause)
        if not packed.sizes.all():
            raise self.error(packed.sizes == 0, None, "the graph has no nodes. Give it some, or remove it.")

    def name(self, index: int) -> str:
        return f"{self.packed.noun} {quoted(self.ids[index])}"

    def candidates(self, free: dict[str, Column]) -> dict[str, Column]:
        """Such tables often hold the answer twice, so only the columns that are named become features."""
        named = named_columns(self, "feature_columns")
        for column in (one for one in named if one not in free.values() or one in self.structure):
            raise UsageError(f"dataset.feature_columns names '{column.name}', which has another use in this table.")
        return {key: column for key, column in free.items() if column in named}

    def with_structure(self, graph: NodeData) -> NodeData:
        return replace(graph, packed=self.packed)

    def encoded(
        self, graph: NodeData, encoding: Mapping[str, Any], is_training: bool
    ) -> tuple[NodeData, dict[str, Any]]:
        """With the summaries before the features from the table, which are the `x` so far."""
        packed, about = self.finished(graph, None if is_training else encoding["graphs"])
        names, x = summaries(packed := replace(packed, shared=graph.x.shape[1]))
        graph = replace(graph, x=np.hstack([x, dense(graph.x)]), packed=packed)
        computed = [{"column": name, "kind": "number", SUMMARY: True} for name in names]
        features = {"features": [*computed, *encoding["features"]], "graphs": {**packed.layout, **about}}
        return graph, {**encoding, **(features if is_training else {})}

    def finished(self, graph: NodeData, trained: Mapping[str, Any] | None) -> tuple[PackedGraphs, dict[str, Any]]:
        """The graphs once the split is known, and what else it takes to read others alike."""
        kind = "molecules" if tuple(self.packed.node_codes) == ATOM_CODES else "arrays"
        return self.packed, {"kind": kind, "weighted": self.packed.edge_weight is not None}

    def _fault_of_ids(self, column: Column) -> UsageError | None:
        texts = column.texts
        if (empty := pc.equal(texts, "").to_numpy()).any():
            return self.table.error(np.flatnonzero(empty), column, "the id is empty.")
        if (repeats := np.flatnonzero(pc.index_in(texts, texts).to_numpy() != self.positions)).size:
            return self.table.error(repeats, column, f"the id {quoted(column.cell(repeats[0]))} is repeated.")
        return None
