"""Run a probe on two sides, and measure the difference."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from good_backbones.errors import RunFailed

from .probes import Numbers

Probe = Callable[[int], Numbers]
"""Takes a seed."""

KINDS = {
    "exact": "Both sides have the same weights and random draws, and may differ by rounding only. The difference is "
    "the largest in any one quantity, as a share of that quantity's largest value.",
    "reduced": "As exact, with bf16 on the device and float32 on the CPU. No difference at all fails too.",
    "statistical": "Each side trains with its own random draws. The difference is that of the ID test scores.",
}
_SMALL_GRADIENT = 1e-2


def compare(reference: Probe, tested: Probe, kind: str, tolerance: float) -> dict[str, Any]:
    """Rounding can flip a ReLU or a tie by chance, and a fault shows under any seed. So a miss is tried again."""
    misses: list[float] = []
    for seed in (1, 2, 3):
        differences = _differences(reference(seed), tested(seed), relative=kind != "statistical")
        where = max(differences, key=differences.__getitem__)
        if passed := (1e-5 if kind == "reduced" else 0) <= differences[where] <= tolerance:
            break
        misses.append(differences[where])
    found = {"passed": passed, "kind": kind, "difference": differences[where], "in": where, "tolerance": tolerance}
    return {**found, "misses": misses} if misses else found


def _differences(reference: Numbers, tested: Numbers, relative: bool) -> dict[str, float]:
    expected, found = _tensors(reference, "the CPU"), _tensors(tested, "the device")
    if odd := {(name, one.shape) for name, one in expected.items()} ^ {
        (name, one.shape) for name, one in found.items()
    }:
        raise RunFailed(f"Only one side gives {min(odd)[0]} of shape {list(min(odd)[1])}.")
    scales = {name: float(one.abs().max()) if relative else 1.0 for name, one in expected.items()}
    # A gradient that is zero in theory holds only rounding error, so it is measured against the larger ones.
    gradients = [name for name in scales if name.startswith("gradient")]
    floor = _SMALL_GRADIENT * max(map(scales.__getitem__, gradients), default=0)
    scales.update({name: max(scales[name], floor) for name in gradients})
    return {name: float((found[name] - one).abs().max()) / max(scales[name], 1e-6) for name, one in expected.items()}


def _tensors(numbers: Numbers, side: str) -> dict[str, Tensor]:
    tensors = {name: torch.as_tensor(values).detach().cpu().double() for name, values in numbers.items()}
    if bad := [name for name, one in tensors.items() if not one.isfinite().all()]:
        raise RunFailed(f"On {side}, {bad[0]} is not finite.")
    return tensors
