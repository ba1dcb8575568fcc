"""The models that `fit` trains, in the order in which a time limit lets it."""

from dataclasses import dataclass, replace
from typing import Any

from ..config import IN_MEMORY, Config, layer_from_flags, resolve

_QUICK = {"train.test_curves": False}
_REGULARISED = {
    **_QUICK,
    "model.norm": "none",
    "train.weight_decay": 5e-4,
    "train.select_by": "loss",
    "train.patience": 40,
}


@dataclass(frozen=True)
class Candidate:
    name: str
    purpose: str
    backbone: str
    settings: dict[str, Any]

    def config(self, base: Config) -> Config:
        """On the data of `base`. It is resolved without that data set's name, so that none of its presets applies."""
        own = resolve(layer_from_flags({"dataset": IN_MEMORY, "backbone": self.backbone, "set": self.settings}))
        data = {name: getattr(base, name) for name in ("dataset_name", "data", "dataset", "metric", "general")}
        return replace(own, **data)


def _propagating(hops: int, restart: float, input_dropout: float) -> dict[str, Any]:
    shape = {"model.model_layer": hops, "model.beta": restart, "model.input_dropout": input_dropout, "model.gamma": 1}
    return {**_REGULARISED, **shape}


DEEP = Candidate("Deep DGAT", "takes ten hops, for nodes far from any label", "DGAT", _propagating(10, 0.1, 0.5))
NEAR = Candidate("Near DGAT", "leans on a node's own features", "DGAT", _propagating(4, 0.4, 0.3))
CANDIDATES = (
    DEEP,
    Candidate("GraphSAGE", "is for graphs whose neighbours differ in class", "GraphSAGE", _QUICK),
    NEAR,
    Candidate("DGAT", "is the default, with attention", "DGAT", _QUICK),
    Candidate("MLP", "is for graphs whose edges do not help", "MLP", {**_REGULARISED, "model.input_dropout": 0.2}),
)

_VREX = {"ood.ood_alg": "VREx", "ood.ood_param": 100, "ood.warmup": 0.1}
INVARIANT = Candidate("DGAT + VREx", "is for features that mislead in some environments", "DGAT", {**_QUICK, **_VREX})
_SMALL = {**_QUICK, "train.max_epoch": 100, "model.dim_hidden": 32}
TRIAL = (
    Candidate("ERM on a simulated shift", "", "DGAT", _SMALL),
    Candidate("VREx on a simulated shift", "", "DGAT", {**_SMALL, **_VREX, "ood.ood_param": 1000}),
)
"""Two cheap models that meet a simulated shift, to tell whether `INVARIANT` is worth training."""
