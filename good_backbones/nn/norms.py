"""Norms over nodes, and how to keep Mixup's extra nodes out of their statistics."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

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
    norms = [module for module in network.modules() if isinstance(module, NodeNorm)]
    torch_norms = [module for module in network.modules() if type(module) is nn.BatchNorm1d]
    for norm in norms:
        norm.statistics_rows = rows
    for torch_norm in torch_norms:
        torch_norm.forward = partial(_torch_batch_norm, torch_norm, rows)  # type: ignore[method-assign]
    try:
        yield
    finally:
        for norm in norms:
            norm.statistics_rows = None
        for torch_norm in torch_norms:
            del torch_norm.forward


def _torch_batch_norm(norm: nn.BatchNorm1d, rows: int, x: Tensor) -> Tensor:
    if x.dim() != 2 or len(x) < rows:
        return nn.BatchNorm1d.forward(norm, x)
    return ops.batch_norm(x, norm, statistics_rows=rows)
