"""Second derivatives. The kernels give first ones only, so a backward pass that is itself recorded uses torch."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def is_recorded() -> bool:
    """Inside a backward pass: whether it was asked for with `create_graph=True`."""
    return torch.is_grad_enabled()


def gradients_of(
    formula: Callable[..., Tensor], inputs: Sequence[Any], grad: Tensor, needed: Sequence[bool]
) -> list[Tensor | None]:
    """The gradients of `formula(*inputs)`, as tensors that can be differentiated again."""
    # Through views, since one input may have been computed from another, and that path is not the formula's.
    inputs = [one.view_as(one) if need else one for one, need in zip(inputs, needed, strict=False)]
    wanted = [one for one, need in zip(inputs, needed, strict=False) if need]
    found = iter(torch.autograd.grad(formula(*inputs), wanted, grad, create_graph=True))
    return [next(found) if need else None for need in needed[: len(inputs)]]
