"""What `fit` tries, how it weighs the results and when it adapts, as data. `policy-1.yaml` explains each value."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field

from ..config import IN_MEMORY, Config, layer_from_flags, load_yaml, resolve
from ..config.schema import Section
from ..evaluation.diagnosis.estimate import Coefficients

VERSION = 1
"""Of the policy that new fits follow."""


class Candidate(Section):
    name: str
    purpose: str = ""
    backbone: str
    settings: dict[str, Any] = Field(default_factory=dict)

    def config(self, base: Config) -> Config:
        """On the data of `base`. It is resolved without that data set's name, so that none of its presets applies."""
        settings = {"train.test_curves": False, **self.settings}
        own = resolve(layer_from_flags({"dataset": IN_MEMORY, "backbone": self.backbone, "set": settings}))
        data = {name: getattr(base, name) for name in ("dataset_name", "data", "dataset", "metric", "task", "general")}
        return replace(own, **data)

    def with_epochs(self, count: int) -> "Candidate":
        return self.model_copy(update={"settings": {**self.settings, "train.max_epoch": count}})


class Invariance(Section):
    candidate: Candidate
    ood_validation_drop: float
    simulated_drop: float
    trials: tuple[Candidate, Candidate]
    id_loss_allowed: float


class Weighting(Section):
    prior_nodes: float
    id_against_ood: float
    smallest_weight: float
    gain_per_balance: float


class WayToAdapt(Section):
    lost_confidence: float
    candidates: list[str]
    steps: dict[str, dict[str, Any]]
    """The adaptations in order, with all their options."""


class Adapting(Section):
    fewest_nodes: int
    priors_hold: float
    within_reach: float
    largest_lag: float
    rebalancing: float
    ways: dict[str, WayToAdapt]


class Policy(Section):
    version: int
    candidates: list[Candidate]
    invariance: Invariance
    weighting: Weighting
    adapting: Adapting
    estimate: Coefficients

    @classmethod
    def current(cls) -> "Policy":
        return _shipped(VERSION)

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> "Policy":
        """The one that a stored fit was made with."""
        return cls(**record["policy"]) if "policy" in record else _shipped(1)


@cache
def _shipped(version: int) -> Policy:
    return Policy(**load_yaml(Path(__file__).with_name(f"policy-{version}.yaml")))
