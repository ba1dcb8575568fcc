"""Norms over nodes, and how to keep Mixup's extra nodes out of their statistics."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from .. import ops


class NodeNorm(nn.Module):
    """A norm that takes its statistics from `x[: self.statistics_rows]`."""

    statistics_rows: int | None = None


class BatchNorm(nn.BatchNorm1d, NodeNorm):
    """Batch normalisation over the nodes."""

    def __init__(self, width: int) -> None:
        super().__init__(width)

    def forward(self, x: Tensor, relu: bool = False, rate: float = 0.0) -> Tensor:
        return ops.batch_norm(x, self, relu=relu, rate=rate, statistics_rows=self.statistics_rows)


class NoNorm(nn.Identity):
    """No normalisation."""

    def __init__(self, width: int) -> None:
        super().__init__()


@contextmanager
def statistics_from(network: nn.Module, rows: int) -> Iterator[None]:
    """Inside, each `NodeNorm` and each of torch's `BatchNorm1d` looks at the first `rows` nodes only."""
    with ExitStack() as undo:
        for module in network.modules():
            if isinstance(module, NodeNorm):
                module.statistics_rows = rows
                undo.callback(setattr, module, "statistics_rows", None)
            elif type(module) is nn.BatchNorm1d and (module.training or module.running_mean is None):
                hooks = _FirstRows(rows)
                undo.enter_context(module.register_forward_pre_hook(hooks.before))
                undo.enter_context(module.register_forward_hook(hooks.after, prepend=True))
        yield


class _FirstRows:
    """Hooks that hide the further rows from torch's batch norm, and then give them the same statistics."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.further: Tensor | None = None

    def before(self, _norm: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        (x,) = inputs
        self.further = x[self.rows :] if x.dim() == 2 and len(x) > self.rows else None
        return x if self.further is None else x[: self.rows]

    def after(self, norm: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        if self.further is None:
            return output
        variance, mean = torch.var_mean(inputs[0], dim=0, correction=0)
        further = (self.further - mean) * (variance + norm.eps).rsqrt()
        return torch.cat([output, further * norm.weight + norm.bias if norm.affine else further])
