"""Rows outside a training split whose labels a model has learnt from. No score, audit or alert may count them."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..api.dataset import NodeData, is_labelled
from ..data.given_labels import ids_of
from ..evaluation.subsets import Subset
from ..storage.records import RunRecord
from ..storage.results import noun_of
from .graphs import RunData
from .inferred import Inferred
from .learnt import keys_of, population_of

log = logging.getLogger(__name__)


@dataclass
class LearntRows:
    """A final model has learnt from every label, and a grown graph has lost its split."""

    record: RunRecord
    data: RunData

    def left_out(self, inferred: Inferred, is_known_graph: bool) -> Inferred:
        is_grown = is_known_graph and self.data.grown is not None
        if not (is_grown or self._is_final):
            return inferred

        def is_learnt(subset: Subset) -> np.ndarray:
            mask = np.zeros(len(subset.rows), bool)
            if self._is_final:
                mask = self._by_id_and_features(inferred.inputs.data.graphs[subset.index], subset.rows)
            return mask | np.isin(subset.rows, self.data.used_nodes(self._is_final)) if is_grown else mask

        return inferred.without_learnt(is_learnt)

    def note(self, inferred: Inferred) -> None:
        if inferred.learnt:
            note = "The model has learnt from the labels of %s of these rows, so no score, audit or alert counts them."
            log.warning(note, f"{inferred.learnt:,}")
        if self._is_final and self.record["encoding"] and noun_of(self.record["dataset"]) == "node":
            parts = population_of(inferred.inputs).rows.parts
            if count := sum(int(self._by_id(*part).sum()) for part in parts):
                log.warning(
                    "%s of these rows have the id of a node that the final model has learnt from, and other features. "
                    "If they are the same nodes, scores on them are too good.",
                    f"{count:,}",
                )

    @property
    def _is_final(self) -> bool:
        """An export of one cannot tell its training rows."""
        return "final" in self.record and not self.record.get("exported")

    @cached_property
    def _ids(self) -> np.ndarray:
        audited = [key.partition(" ")[2] for key in self.record["final"].get("audited", ())]
        labelled = (ids_of(one)[is_labelled(one.y)].astype(str) for one in self.data.source.graphs)
        return np.concatenate([audited, *labelled])

    def _by_id(self, graph: NodeData, rows: np.ndarray) -> np.ndarray:
        return pd.Index(ids_of(graph)[rows].astype(str)).isin(self._ids)

    def _by_id_and_features(self, graph: NodeData, rows: np.ndarray) -> np.ndarray:
        mask = self._by_id(graph, rows)
        ids, graphs = ids_of(graph)[rows[mask]].astype(str), self.data.source.graphs
        named = ((one, is_labelled(one.y) & pd.Index(ids_of(one).astype(str)).isin(ids)) for one in graphs)
        keys = {*self.record["final"].get("audited", ()), *keys_of((one, np.flatnonzero(some)) for one, some in named)}
        mask[mask] = [key in keys for key in keys_of([(graph, rows[mask])])]
        return mask
