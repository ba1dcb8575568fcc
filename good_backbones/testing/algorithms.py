"""The checks of an algorithm."""

from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor

from ..api.batch import Batch
from ..config import Config
from ..training.trainer import Trainer
from .common import NotApplicable, require, require_gradients, small_trainer, tensors_of, unchanged


def named_scalars(config: Config) -> None:
    """`losses` gives finite scalars, with one logit and with several."""
    for one_logit in (False, True):
        trainer = small_trainer(config, one_logit)
        for progress in (0.0, 0.99):
            _total(trainer, trainer.batch, progress)


def gradients(config: Config) -> None:
    """The backbone and the algorithm's optimised parameters get gradients."""
    trainer = small_trainer(config)
    for progress in (0.5, 0.99):
        _total(trainer, trainer.batch, progress).backward()
    require(
        any(parameter.grad is not None and parameter.grad.any() for parameter in trainer.model.parameters()),
        "No gradient reaches the backbone.",
    )
    optimised = {parameter for group in trainer.algorithm.parameter_groups() for parameter in group["params"]}
    require_gradients((name, one) for name, one in trainer.algorithm.named_parameters() if one in optimised)


def sampled_batch(config: Config) -> None:
    """It uses the sampler's weights, and copes with one environment, few nodes and no validation node."""
    trainer = small_trainer(config)
    if trainer.algorithm.full_batch_only:
        raise NotApplicable("It trains on the whole graph only.")
    whole = trainer.batch
    for kept in (whole.env == 2, whole.env != 1, torch.arange(len(whole.env)) < 4):
        count = int(kept.sum())
        parts = (whole.nodes[kept], whole.y[kept], whole.env[kept], torch.full((count,), 1 / count))
        _total(trainer, Batch(whole.graph, whole.task, *parts), 0.99, " on a sampled batch with few environments")
    totals = []
    for scale in (1.0, 0.5):
        trainer = small_trainer(config)
        weight = torch.full((len(whole.nodes),), scale / len(whole.nodes))
        totals.append(_total(trainer, replace(trainer.batch, weight=weight), 0.99))
    require(totals[0] != totals[1], "It ignores the sampler's weights. Use batch.losses or batch.weighted.")


def inputs_unmodified(config: Config) -> None:
    """The batch stays as it was."""
    trainer = small_trainer(config)
    batch = trainer.batch
    with unchanged({**tensors_of(batch.graph), "nodes": batch.nodes, "y": batch.y, "env": batch.env}):
        trainer.step(batch, 0.99)


def resumes(config: Config) -> None:
    """A run restored from its saved state goes on exactly as one that never stopped."""
    whole = small_trainer(config)
    for _ in range(2):
        whole.run_epoch()
    saved = deepcopy(whole.state_dict())
    expected = [whole.run_epoch()["losses"] for _ in range(2)]
    resumed = small_trainer(config)
    resumed.load_state_dict(saved)
    require(
        [resumed.run_epoch()["losses"] for _ in range(2)] == expected,
        "A resumed run differs from one that never stopped. Keep what lasts between steps in parameters or buffers.",
    )


def _total(trainer: Trainer, batch: Batch, progress: float, where: str = "") -> Tensor:
    terms = trainer.algorithm.losses(trainer.model, batch, progress)
    require(isinstance(terms, dict) and bool(terms), "losses must return a dict with one named scalar or more.")
    for name, term in terms.items():
        require(isinstance(name, str) and name != "total", f"A term cannot be named {name!r}.")
        require(isinstance(term, Tensor) and term.dim() == 0, f"The term '{name}' is not a scalar tensor.")
        require(term.isfinite(), f"The term '{name}' is NaN or infinite{where}.")
    return torch.stack(list(terms.values())).sum()
