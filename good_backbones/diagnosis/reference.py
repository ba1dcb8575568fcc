"""What a model did on its validation nodes, and what its training data was like. A run stores it."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..api.dataset import Dataset
from ..api.inference import Predictor
from ..api.task import Task
from ..inference.parts import Part
from ..inference.problem import Problem
from ..inference.stage import Outputs, outputs
from ..storage.checkpoints import load_state, save_state
from .profile import Nodes, Profile, edges_into

_MOST_NODES = 20_000
_SMOOTHING_STEPS = 2


@dataclass(frozen=True)
class Behaviour:
    """An unadapted model on some nodes."""

    logits: np.ndarray
    """`[nodes, classes]`."""
    energy: np.ndarray
    """High for a node unlike those of training (Wu, Chen, Yang and Yan: GNNSafe. ICLR 2023)."""
    homophily: float | None
    """The share of their edges whose ends get the same class."""
    isolation: float
    """The mean of 1 / (1 + degree): how much of what the nodes have to go on is their own features."""

    @classmethod
    def of(cls, dataset: Dataset, task: Task, found: Outputs, parts: Sequence[Part]) -> "Behaviour":
        """`found` holds every node of the graphs that `parts` lie in."""
        logits, energies, alike, degrees = [], [], [], []
        for part in parts:
            data = part.data_in(dataset)
            whole = np.zeros((data.num_nodes, task.num_classes), np.float32)
            for other in (other for other in found if other.index == part.index):
                whole[other.rows] = task.class_logits(found[other].logits).cpu().numpy()
            logits.append(whole[part.rows])
            energies.append(_energy(whole, data.edge_index)[part.rows])
            edges = edges_into(data, part.rows)
            alike.append(np.equal(*whole.argmax(axis=1)[edges]))
            degrees.append(np.bincount(edges[1], minlength=data.num_nodes)[part.rows])
        same, isolation = np.concatenate(alike), float((1 / (1 + np.concatenate(degrees))).mean())
        return cls(
            np.concatenate(logits), np.concatenate(energies), float(same.mean()) if len(same) else None, isolation
        )


@dataclass(frozen=True)
class Validation:
    behaviour: Behaviour
    y: np.ndarray


@dataclass(frozen=True)
class Reference:
    profile: Profile
    validation: dict[str, Validation]
    """ID validation or the only set there is, and after it OOD validation if that chose the epoch."""
    without_edges: np.ndarray | None
    """A simulated shift: the logits of the first of those sets once every edge is gone, if the model can run so."""

    @classmethod
    def of(cls, problem: Problem, model: Predictor, found: Outputs, rule: str) -> "Reference":
        validation = {}
        for split in dict.fromkeys((problem.rules[0], rule)):
            parts = problem.parts_in(split)
            one = Behaviour.of(problem.dataset, problem.task, found, parts)
            y = torch.cat([part.y for part in parts]).cpu().numpy()
            validation[split] = Validation(
                replace(one, logits=_thinned(one.logits), energy=_thinned(one.energy)), _thinned(y)
            )
        return cls(source_profile(problem), validation, _without_edges(problem, model))

    def save(self, path: Path) -> None:
        save_state(path, _converted(asdict(self), np.ndarray, torch.tensor))

    @classmethod
    def load(cls, path: Path) -> "Reference":
        stored = _converted(
            load_state(path, "Delete it, and it is made from the training data."), torch.Tensor, torch.Tensor.numpy
        )
        validation = {
            split: Validation(Behaviour(**one["behaviour"]), one["y"]) for split, one in stored["validation"].items()
        }
        return cls(Profile(**stored["profile"]), validation, stored["without_edges"])


def source_profile(problem: Problem) -> Profile:
    training = nodes_of(problem.dataset, problem.parts_in("train"))
    return problem.batch.graph.cached("profile", lambda: Profile.of(training, problem.dataset.encoding))


def nodes_of(dataset: Dataset, parts: Sequence[Part]) -> Nodes:
    return [(part.data_in(dataset), part.rows) for part in parts]


def _thinned(values: np.ndarray) -> np.ndarray:
    return values[:: math.ceil(len(values) / _MOST_NODES)]


def _without_edges(problem: Problem, model: Predictor) -> np.ndarray | None:
    parts = [replace(part, graph=part.graph.keep_edges(part.nodes[:0])) for part in problem.parts_in(problem.rules[0])]
    try:
        logits = torch.cat([output.logits for output in outputs(model, parts).values()])
    except Exception:  # such as a layer that caches its graph, or divides by the degree
        return None
    return _thinned(problem.task.class_logits(logits).cpu().numpy())


def _energy(logits: np.ndarray, edge_index: np.ndarray) -> np.ndarray:
    """Minus the logsumexp of the centred logits, averaged twice with the neighbours' mean."""
    energy = -np.logaddexp.reduce(logits - logits.mean(axis=1, keepdims=True), axis=1)
    source, target = edge_index
    degree = np.bincount(target, minlength=len(logits))
    for _ in range(_SMOOTHING_STEPS):
        around = np.bincount(target, energy[source], len(logits)) / degree.clip(1)
        energy = np.where(degree > 0, (energy + around) / 2, energy)
    return energy.astype(np.float32)


def _converted(value: Any, kind: type, convert: Any) -> Any:
    if isinstance(value, dict):
        return {key: _converted(item, kind, convert) for key, item in value.items()}
    return convert(value) if isinstance(value, kind) else value
