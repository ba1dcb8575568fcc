"""What a model has learnt from labels of its target, and how that is applied to any graph."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..api.dataset import NodeData
from ..api.task import Task
from ..data.given_labels import GivenLabels, Population, ids_of
from ..data.rows import Rows, dense
from ..errors import UsageError
from ..evaluation.inference import Outputs
from ..evaluation.labels.correction import Correction, folds_of
from ..evaluation.subsets import Subset
from ..storage.checkpoints import load_state, save_state
from .diagnosing import held_out_subsets
from .members import InferenceData
from .weighted import WeightedMembers

_WIDEST = 64
"""A few labels can weigh no more features than this."""


@dataclass(frozen=True, eq=False)
class Learnt:
    """A labelled node is known again by its id and its features, and is predicted by a fold that never saw it."""

    correction: Correction
    folds: dict[str, int]
    """By the key of each labelled node."""
    labels: GivenLabels
    digest: str
    """Of the population that they were drawn from."""

    @classmethod
    def of(
        cls, task: Task, data: InferenceData, found: Outputs, labels: GivenLabels, members: WeightedMembers | None
    ) -> "Learnt":
        """Without `members`, it only recalibrates."""
        population = population_of(data)
        keys = list(keys_of(population.rows.take(labels.rows).parts))
        folds = dict(zip(distinct := dict.fromkeys(keys), folds_of(len(distinct)).tolist(), strict=True))
        inputs = correction_inputs(data, held_out_subsets(data), found, members)
        correction = Correction.learnt(task, *inputs, labels, np.array([folds[key] for key in keys]))
        return cls(correction, folds, labels, population.digest)

    def applied(
        self, data: InferenceData, found: Outputs, members: WeightedMembers | None, earlier: "Learnt | None" = None
    ) -> Outputs:
        """To the targets. The training side keeps its outputs, and so do the nodes that `earlier` has learnt from."""
        corrected = dict(found)
        for subset in (one for one in data.subsets if one.is_target or one in held_out_subsets(data)):
            logits, features = correction_inputs(data, [subset], found, members)
            changed = self.correction.applied(logits, features, self.folds_in(data, [subset]))
            if earlier:
                kept = torch.from_numpy(earlier.folds_in(data, [subset]) >= 0)
                changed[kept] = logits[..., 0][kept]
            corrected[subset] = found[subset]._replace(logits=changed.to(subset.graph.device))
        return corrected

    def folds_in(self, data: InferenceData, subsets: Sequence[Subset]) -> np.ndarray:
        """For each node, or -1."""
        ids, each = [key.partition(" ")[2] for key in self.folds], []
        for subset in subsets:
            graph, folds = data.data.graphs[subset.index], np.full(len(subset.rows), -1)
            named = pd.Index(ids_of(graph)[subset.rows].astype(str)).isin(ids)
            folds[named] = [self.folds.get(key, -1) for key in keys_of([(graph, subset.rows[named])])]
            each.append(folds)
        return np.concatenate(each)

    def save(self, path: Path) -> None:
        labels = [*map(torch.tensor, self.labels[:-1]), self.labels.empty]
        state = {"correction": astuple(self.correction), "folds": self.folds, "labels": labels, "digest": self.digest}
        save_state(path, state)

    @classmethod
    def load(cls, path: Path) -> "Learnt":
        state = load_state(path, "Repeat the `goodb fit` command, with its --labels.")
        *arrays, empty = state["labels"]
        labels = GivenLabels._make([*(one.numpy() for one in arrays), empty])
        return cls(Correction(*state["correction"]), state["folds"], labels, state["digest"])


def population_of(data: InferenceData) -> Population:
    """The nodes that a diagnosis is about."""
    if not (subsets := held_out_subsets(data)):
        raise UsageError("The run has no test nodes to label. Give another graph with --dataset.")
    rows = Rows((data.data.graphs[subset.index], subset.rows) for subset in subsets)
    return Population(data.data, rows, [subset.name for subset in subsets])


def correction_inputs(
    data: InferenceData, subsets: Sequence[Subset], found: Outputs, members: WeightedMembers | None
) -> tuple[Tensor, Tensor]:
    """The logits and the features, as `Correction` takes them."""

    def joined(of: Callable[[Subset], Tensor]) -> Tensor:
        return torch.cat([of(subset).cpu() for subset in subsets])

    models = [found, *(member.unadapted(data) for member in members.each)] if members else [found]
    logits = joined(lambda subset: torch.stack([one[subset].logits.double() for one in models], dim=2))
    return logits, joined(_features) if members else logits[:, :0, 0]


def _features(subset: Subset) -> Tensor:
    """A node's degree and features, and the mean of each among its neighbours."""
    graph = subset.graph
    own = graph.edge_index[1].bincount(minlength=graph.num_nodes).log1p()[:, None]
    own = torch.cat([own, graph.x], dim=1) if graph.features.shape[1] <= _WIDEST else own
    return torch.cat([own, graph.mean_adjacency @ own], dim=1)[subset.nodes]


def keys_of(parts: Iterable[tuple[NodeData, np.ndarray]]) -> Iterable[str]:
    for graph, nodes in parts:
        for name, node in zip(ids_of(graph)[nodes].astype(str), nodes, strict=True):
            yield f"{zlib.crc32(dense(graph.x[node : node + 1]).astype(np.float32).tobytes()):08x} {name}"
