"""`predict --coverage`: what the conformal sets are calibrated on, and what they then promise."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from torch import Tensor

from ..api.task import Task
from ..errors import UsageError
from ..evaluation.labels.conformal import Conformal
from .labelled import Labelled


def check_coverage(coverage: float | None, by_class: bool) -> None:
    if coverage is None and by_class:
        raise UsageError("--by_class applies to --coverage. Give that too, as in --coverage 0.9.")
    if coverage is not None and not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise UsageError(f"--coverage must be a share between 0 and 1, such as 0.9, and is {coverage!r}.")


def conformal_of(
    task: Task,
    labelled: Labelled | None,
    validation: Callable[[], tuple[Tensor, np.ndarray]],
    coverage: float,
    by_class: bool,
) -> tuple[Conformal, dict[str, Any]]:
    """With the facts that `predict` reports. `validation` gives the stored logits and labels."""
    if labelled is None:
        logits, y = validation()
        weights, doubt = np.ones(len(y)), "it holds less under a shift. `goodb audit` and --labels give a guarantee"
    else:
        # The labels that the model has not learnt from are a sample of the nodes that it has not learnt from.
        used = labelled.is_learnt.all() | ~labelled.is_learnt
        rows, y, weights = (one[used] for one in labelled.labels[:-1])
        logits, doubt = labelled.logits[rows], ""
        if not labelled.is_sample:
            doubt = "the labelled nodes are plainly no sample of the rest. `goodb audit` draws one"
        elif labelled.labels.empty:
            doubt = "some drawn rows have no label, and those may be the hard ones"
        elif labelled.is_learnt.all():
            doubt = "the model has learnt from these labels. They are cross-fitted, so it should come close"
    conformal = Conformal.calibrated(task, task.decode(logits.double()).numpy(), y, weights, coverage, by_class)
    basis = "labels" if labelled else "validation nodes"
    words = [
        f"A coverage of {100 * coverage:g}%{' of each class' * by_class}, calibrated on {len(y):,} {basis}, is "
        + (f"not guaranteed: {doubt}." if doubt else "guaranteed on average for the nodes that they were drawn from.")
    ]
    if labelled and not labelled.is_learnt.all():
        words.append("The labels serve the coverage alone, and do not also recalibrate the model.")
    if np.isinf(conformal.thresholds).any():
        effect = "some classes are in every set" if conformal.thresholds.ndim > 1 else "intervals are infinite"
        least = math.ceil(coverage / (1 - coverage) - 1e-9)
        words.append(
            f"There are too few {basis} for it, so {effect}. It takes at least {least}{' a class' * by_class}."
        )
    facts = {"coverage": float(coverage), "by_class": by_class, "guaranteed": not doubt, "notes": words}
    return conformal, facts
