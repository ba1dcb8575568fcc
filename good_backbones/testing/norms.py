"""The checks of a norm."""

import torch
from torch import Tensor, nn

from ..config import Config
from ..devices import seed_all
from ..nn.norms import statistics_from
from .common import close, jitter, reordering, require, require_gradients, unchanged

_WIDTH = 7


def shapes(config: Config) -> None:
    """The shape is kept and the output is finite, also where all rows are equal."""
    norm = _norm(config)
    for training in (True, False):
        for x in (_state(), _state(53), torch.ones(5, _WIDTH)):
            out = norm.train(training)(x.clone())
            require(out.shape == x.shape, f"It turns shape {list(x.shape)} into {list(out.shape)}.")
            require(out.isfinite().all(), "Its output is NaN or infinite. One of the inputs has equal rows.")


def gradients(config: Config) -> None:
    """Its input and its parameters get gradients."""
    norm, x = _norm(config), nn.Parameter(_state())
    for training in (True, False):
        out = norm.train(training)(x.clone())
        require(out.requires_grad, "Its output has no gradient.")
        (out * torch.randn_like(out)).sum().backward()
    require_gradients([("the input", x), *norm.named_parameters()])


def permutation_equivariance(config: Config) -> None:
    """Reordering the rows only reorders the output."""
    x = _state()
    order = reordering(len(x))
    for training in (True, False):
        got, expected = (_norm(config).train(training)(rows) for rows in (x[order], x.clone()))
        require(close(got, expected[order]), "Its output depends on the order of the nodes.")


def inputs_unmodified(config: Config) -> None:
    """Its input stays as it was."""
    x = _state()
    with unchanged({"its input": x}):
        for training in (True, False):
            _norm(config).train(training)(x)


def mixup_rows(config: Config) -> None:
    """Mixup's extra rows do not change the others."""
    x = _state()
    for training in (True, False):
        norm = _norm(config).train(training)
        with statistics_from(norm, len(x)):
            got = norm(torch.cat([x, 3 * _state() + 5]))[: len(x)]
        require(
            close(got, _norm(config).train(training)(x.clone())),
            "Mixup's extra rows change the other nodes. Derive from good_backbones.nn.NodeNorm, and take statistics "
            "from x[: self.statistics_rows].",
        )


def _norm(config: Config) -> nn.Module:
    assert config.norm is not None
    seed_all(0, "norm")
    norm = config.norm.build(_WIDTH)
    require(isinstance(norm, nn.Module), f"Its factory must give a torch module, not a {type(norm).__name__}.")
    jitter(norm)
    return norm


def _state(rows: int = 40) -> Tensor:
    return 2 * torch.randn(rows, _WIDTH) + 1
