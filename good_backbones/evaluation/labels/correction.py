"""A linear correction of a model's logits, learnt from a few labels of the target."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...api.task import Task
from ...data.given_labels import GivenLabels

FOLDS = 10
_INNER_FOLDS = 5
_PRIORS = ((0, 0, 0), (0.2, 1, 0), (0.2, 1, 0.5), (0.2, 1, 1.5), (0.2, 1, 5))
"""The standard deviations of the mixing, of the bias and of the features' effect on a logit. The first is none."""
_TRUST = 0.5
"""In the held-out loss, which is noisy with few labels. Each freer prior must also gain 1 over the one before."""
_STEPS = 50
_QUANTILES = 33
_MOST_RANKED = 20_000


@dataclass(frozen=True, eq=False)
class Correction:
    """One model for each fold of the labels. A labelled node gets the one that never saw it, and others their mean.

    `logits` are `[nodes, outputs, models]`: first those that are corrected, then any of an ensemble's members.
    `features` are `[nodes, any]`, and count by their ranks among the target's.
    """

    quantiles: Tensor
    """`[features, quantiles]`, of the target."""
    mixing: Tensor
    """`[folds, models]`. The first is a change of temperature."""
    coefficients: Tensor
    """`[folds, 1 + features, outputs]`. The first is a bias."""

    @classmethod
    def learnt(
        cls, task: Task, logits: Tensor, features: Tensor, labels: GivenLabels, folds: np.ndarray
    ) -> "Correction":
        """From all of the target's nodes, and the fold of each label."""
        rows, y, weights = labels.rows, torch.from_numpy(labels.y), labels.weights
        some = features[:: len(features) // _MOST_RANKED + 1].double().numpy()
        quantiles = torch.from_numpy(np.quantile(some, np.linspace(0, 1, _QUANTILES), axis=0).T.copy())
        models, inputs = _inputs(logits[rows], features[rows], quantiles)
        scaled = torch.from_numpy(weights / weights.mean())
        others = (folds != fold for fold in range(folds.max() + 1))
        each = [_cross_validated(task, models[some], inputs[some], y[some], scaled[some]) for some in others]
        return cls(quantiles, *map(torch.stack, zip(*each, strict=True)))

    def applied(self, logits: Tensor, features: Tensor, folds: np.ndarray) -> Tensor:
        """`folds` is -1 for a node that was not learnt from."""
        models, inputs = _inputs(logits, features, self.quantiles)
        corrected = _corrected(models, inputs, self.mixing.mean(dim=0), self.coefficients.mean(dim=0))
        for fold, own in enumerate(zip(self.mixing, self.coefficients, strict=True)):
            corrected[folds == fold] = _corrected(models[folds == fold], inputs[folds == fold], *own)
        return corrected


def folds_of(count: int, folds: int = FOLDS) -> np.ndarray:
    return np.random.default_rng(0).permutation(count) % folds


def _inputs(logits: Tensor, features: Tensor, quantiles: Tensor) -> tuple[Tensor, Tensor]:
    """The members' logits become their differences from the model's. Ranks have a mean of 0 and a length of about 1."""
    logits, inputs = logits.double(), torch.ones(len(features), 1 + len(quantiles), dtype=torch.float64)
    for at, known in enumerate(quantiles.numpy()):
        levels, which = np.unique(known, return_inverse=True)
        ranks = np.bincount(which, np.linspace(-1, 1, len(known))) / np.bincount(which)
        inputs[:, 1 + at] = torch.from_numpy(np.interp(features[:, at], levels, ranks) * (3 / len(quantiles)) ** 0.5)
    return torch.cat([logits[..., :1], logits[..., 1:] - logits[..., :1]], dim=2), inputs


def _corrected(models: Tensor, inputs: Tensor, mixing: Tensor, coefficients: Tensor) -> Tensor:
    """Of one correction, or of a batch of them."""
    return models[..., 0] + torch.einsum("nom,...m->...no", models, mixing) + inputs @ coefficients


def _cross_validated(task: Task, models: Tensor, inputs: Tensor, y: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of the fits under each prior, by how likely each makes labels that it has not seen."""
    held_out = torch.from_numpy(folds_of(len(y), _INNER_FOLDS) == np.arange(_INNER_FOLDS + 1)[:, None])
    priors = torch.tensor(_PRIORS, dtype=torch.float64)
    scales = priors[:, 0, None, None], priors[:, None, [1] + [2] * (inputs.shape[1] - 1), None]
    batch = (len(priors), len(held_out))  # the last of each row holds nothing out
    shapes = (*batch, models.shape[2]), (*batch, inputs.shape[1], models.shape[1])
    free = [torch.zeros(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    labels = torch.cat([y] * (batch[0] * batch[1]))
    optimizer = torch.optim.LBFGS(
        free, max_iter=_STEPS, tolerance_change=1e-3, history_size=5, line_search_fn="strong_wolfe"
    )

    def parameters() -> list[Tensor]:
        return [one * scale for one, scale in zip(free, scales, strict=True)]

    def losses() -> Tensor:
        return task.losses(_corrected(models, inputs, *parameters()).flatten(0, 2), labels).view(*batch, -1) * weights

    def objective() -> Tensor:
        optimizer.zero_grad()
        total = (losses() * ~held_out).sum() + sum(one.square().sum() for one in free) / 2
        total.backward()
        return total

    optimizer.step(objective)
    with torch.no_grad():
        shares = (-_TRUST * (losses() * held_out).sum(dim=(1, 2)) - torch.arange(len(priors))).softmax(dim=0)
        mixing, coefficients = (torch.tensordot(shares, one[:, -1], 1) for one in parameters())
    return mixing, coefficients
