"""What a model did on its validation nodes, and what its training data was like. A run stores it."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...api.dataset import Dataset, NodeData
from ...api.inference import Predictor
from ...api.task import Task
from ...data.columns import Columns
from ...data.rows import Rows
from ...storage.checkpoints import load_state, save_state
from ..inference import Outputs, outputs
from ..problem import Problem
from ..scoring import merits
from ..subsets import Subset, to_graph
from .profile import Nodes, Profile
from .samples import EDGES, drawn, edge_sample, sample_of
from .similarity import FINGERPRINTS, smiles_of, stored_bits, with_similarity
from .statistics import NodeStatistics, Statistics

_MOST_NODES = 20_000


@dataclass(frozen=True)
class ValidationOutputs:
    profile: Profile
    statistics: dict[str, Statistics]
    """Of ID validation or the only set there is, and after it of OOD validation if that chose the epoch."""
    y: dict[str, np.ndarray]
    without_edges: np.ndarray | None
    """A simulated shift: the logits of the first of those sets once every edge is gone, if the model can run so."""
    samples: dict[str, np.ndarray] = field(default_factory=dict)
    """Of the features of those sets and of the training nodes. Earlier releases stored none."""

    @classmethod
    def of(cls, problem: Problem, model: Predictor, found: Outputs, selection: str) -> "ValidationOutputs":
        statistics, y, nodes = {}, {}, NodeStatistics(problem.dataset, problem.task, found)
        for split in dict.fromkeys((problem.validation_splits[0], selection)):
            one = nodes.of(subsets := problem.subsets_in(split))
            statistics[split] = replace(one, logits=_thinned(one.logits), energy=_thinned(one.energy))
            y[split] = _thinned(torch.cat([subset.y for subset in subsets]).cpu().numpy())
        return cls(source_profile(problem), statistics, y, _without_edges(problem, model), samples_of(problem, list(y)))

    def merit(self, task: Task, split: str) -> float:
        """The accuracy, or where the labels are no classes, minus the loss."""
        return float(merits(replace(task, one_logit=False), self.statistics[split].logits, self.y[split]).mean())

    def save(self, path: Path) -> None:
        sets = {split: {"behaviour": asdict(one), "y": self.y[split]} for split, one in self.statistics.items()}
        stored = {"profile": asdict(self.profile), "validation": sets, "without_edges": self.without_edges}
        save_state(path, _converted({**stored, "samples": self.samples}, np.ndarray, torch.tensor))

    @classmethod
    def load(cls, path: Path) -> "ValidationOutputs":
        stored = load_state(path, "Delete it, and it is made from the training data.")
        stored = _converted(stored, torch.Tensor, torch.Tensor.numpy)
        statistics = {split: Statistics(**one["behaviour"]) for split, one in stored["validation"].items()}
        y = {split: one["y"] for split, one in stored["validation"].items()}
        return cls(Profile(**stored["profile"]), statistics, y, stored["without_edges"], stored.get("samples", {}))


def source_profile(problem: Problem) -> Profile:
    training = nodes_of(problem.dataset, problem.subsets_in("train"))
    return problem.batch.graph.cached("profile", lambda: Profile.of(training, problem.dataset.encoding))


def samples_of(problem: Problem, splits: Sequence[str]) -> dict[str, np.ndarray]:
    """The rows of a validation set's sample are the `drawn` ones of its statistics."""
    data, cached = problem.dataset, problem.batch.graph.cached
    training = Rows(nodes_of(data, problem.subsets_in("train")))
    others = {EDGES: edge_sample(training)} if data.edge_dim else {}
    if (smiles := smiles_of(training)) is not None:
        others[FINGERPRINTS] = cached(FINGERPRINTS, partial(stored_bits, smiles))

    def sample(split: str) -> np.ndarray:
        rows = Rows(nodes_of(data, problem.subsets_in(split)))
        rows = rows.take(drawn(_thinned(np.arange(len(rows)))))
        return with_similarity(sample_of(rows, Columns.of(data)), rows, others, are_known=split == "train")

    return {**{split: cached(("sample", split), partial(sample, split)) for split in (*splits, "train")}, **others}


def nodes_of(dataset: Dataset, subsets: Sequence[Subset]) -> Nodes:
    return [(subset.data_in(dataset), subset.rows) for subset in subsets]


def _thinned(values: np.ndarray) -> np.ndarray:
    """A copy, which lets go of the rest."""
    return values[:: math.ceil(len(values) / _MOST_NODES)].copy()


def _without_edges(problem: Problem, model: Predictor) -> np.ndarray | None:
    if problem.dataset.packed is not None:
        return None
    subsets = _isolated(problem, problem.subsets_in(problem.validation_splits[0]))
    try:
        logits = torch.cat([output.logits for output in outputs(model, subsets).values()])
    except Exception:  # such as a layer that caches its graph, or divides by the degree
        return None
    return _thinned(problem.task.class_logits(logits).cpu().numpy())


def _isolated(problem: Problem, subsets: Sequence[Subset]) -> list[Subset]:
    """Of a large graph only the nodes that are stored: without edges, a model rarely looks at any others."""
    if not any(subset.graph.is_large for subset in subsets):
        return [replace(subset, graph=subset.graph.keep_edges(subset.nodes[:0])) for subset in subsets]
    rows, alone = Rows((problem.dataset.graphs[subset.index], subset.rows) for subset in subsets), []
    for data, some in rows.take(_thinned(np.arange(len(rows)))).parts:
        attr = None if data.edge_attr is None else data.edge_attr[:0]
        graph = to_graph(NodeData(data.x[some], np.zeros((2, 0), int), data.y[some], edge_attr=attr), problem.device)
        alone.append(replace(subsets[0], graph=graph, nodes=torch.arange(len(some), device=problem.device)))
    return alone


def _converted(value: Any, kind: type, convert: Any) -> Any:
    if isinstance(value, dict):
        return {key: _converted(item, kind, convert) for key, item in value.items()}
    return convert(value) if isinstance(value, kind) else value
