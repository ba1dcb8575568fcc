"""The settings that apply to training by gradients only, and so not to a learner such as boosted trees."""

import logging
from collections.abc import Sequence

from ..errors import NeedsGradients
from .schema import Training
from .yaml_files import Layer

log = logging.getLogger(__name__)

FOR_ANY_MODEL = ("class_weight", "test_curves")


def without_gradients(name: str, algorithm: str, user: Layer, presets: Sequence[Layer]) -> None:
    """Refuses what would change the method. An optimiser's settings are given to many at once, and only warn."""
    train = user["train"]
    asked = {
        f"--ood_alg {algorithm}": algorithm != "ERM",
        **{f"--regularizer {one}": options is not False for one, options in user["regularizer"].items()},
        "--norm": str(user["model"].get("norm")).lower() != "none",
        f"--sampler {train.get('sampler')}": str(train.get("sampler") or "full").lower() != "full",
        "model.readout": user["model"].get("readout"),
        "--energies": train.get("energies"),
    }
    for what in (what for what, is_asked in asked.items() if is_asked):
        raise NeedsGradients(f"{name} is not trained by gradients, so it cannot use {what}. Leave that out.")
    for key in [key for key in train if key in Training.model_fields and key not in FOR_ANY_MODEL]:
        if train.pop(key) != Training.model_fields[key].default:
            log.warning("%s is not trained by gradients, so train.%s does not apply to it.", name, key)
    for preset in presets:
        preset.update(regularizer={}, train={k: v for k, v in preset["train"].items() if k in FOR_ANY_MODEL})
        preset["model"] = {key: value for key, value in preset["model"].items() if key not in ("norm", "readout")}
