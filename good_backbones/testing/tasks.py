"""The checks of a task."""

import json

import torch

from ..config import Config
from .common import close, require, small_problem


def one_loss_per_node(config: Config) -> None:
    """`losses` gives one finite value for each node."""
    batch = small_problem(config).batch
    logits = torch.randn(len(batch.y), batch.task.out_channels, requires_grad=True)
    losses = batch.task.losses(logits, batch.y)
    require(losses.shape == batch.nodes.shape, f"losses has shape {list(losses.shape)}, and needs one value a node.")
    (gradient,) = torch.autograd.grad(losses.sum(), logits)
    require(losses.isfinite().all() and gradient.isfinite().all(), "A loss or its gradient is NaN or infinite.")


def encode_undoes_decode(config: Config) -> None:
    """`encode` is the inverse of `decode`."""
    task = small_problem(config).task
    values = task.decode(torch.randn(50, task.out_channels, dtype=torch.float64))
    require(close(task.decode(task.encode(values)), values), "encode is not the inverse of decode.")


def can_be_stored(config: Config) -> None:
    """Its fields can be written as JSON."""
    try:
        json.dumps(small_problem(config).task.state, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise AssertionError(f"Its fields must be numbers, text or lists of those: {error}") from error
