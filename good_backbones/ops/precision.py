"""Dense products in bfloat16. Their results, the weights and all else stay float32."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

_is_reduced = False  # no ContextVar: on a GPU the backward pass has threads of its own


@contextmanager
def precision(name: str) -> Iterator[None]:
    """Inside, with "bf16", the factors of dense products are rounded to bfloat16."""
    global _is_reduced
    before, _is_reduced = _is_reduced, name == "bf16"
    try:
        yield
    finally:
        _is_reduced = before


def is_reduced(factor: Tensor) -> bool:
    return _is_reduced and factor.dtype == torch.float32


def reaching_linear_layers() -> AbstractContextManager:
    """Around a network, for torch's and PyG's linear layers. Autocast would also sum the messages in bfloat16."""
    return _ReducedLinear() if _is_reduced else nullcontext()


class _ReducedLinear(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is not F.linear or kwargs or not is_reduced(args[0]):
            return function(*args, **(kwargs or {}))
        product, bias = F.linear(args[0].bfloat16(), args[1].bfloat16()).float(), args[2] if len(args) > 2 else None
        return product if bias is None else product + bias
