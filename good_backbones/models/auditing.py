"""Draw the nodes to label, and write the file to fill in."""

import logging
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd

from ..api.task import Task
from ..data.given_labels import DIGEST_COLUMN, label_table
from ..errors import UsageError
from ..evaluation.diagnosis.similarity import smiles_of
from ..evaluation.inference import Outputs
from ..evaluation.labels.sampling import Design
from ..spreadsheets import separator_for
from .diagnosing import held_out_subsets
from .labelled import held_out_logits
from .learnt import population_of
from .members import InferenceData
from .table import typed_ids
from .writing import write_table

log = logging.getLogger(__name__)


def check_audit(budget: int, random_seed: int, to: Path | None) -> None:
    for name, value, least in (("budget", budget, 1), ("random_seed", random_seed, 0)):
        if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
            raise UsageError(f"--{name} must be a whole number of {least} or more, and is {value!r}.")
    if to and separator_for(to) and to.exists() and to.stat().st_size and not _is_untouched(to):
        raise UsageError(f"{to} holds labels or other work, and is not overwritten. Choose another --to.")


def audit_table(
    task: Task, data: InferenceData, found: Outputs, budget: int, random_seed: int, to: Path | None
) -> pd.DataFrame:
    """Without the predictions, which would sway whoever labels."""
    population, names = population_of(data), data.data.class_names
    logits = held_out_logits(data, found)
    if budget > len(logits):
        log.warning("The budget is %d, and there are %d %ss, so all are listed.", budget, len(logits), data.data.noun)
    rows, weights = Design(task, logits, budget).draw(np.random.default_rng(random_seed))
    is_one = task.has_classes or len(names) == 1
    ids = {name: column[rows] for name, column in population.names.items()}
    if (smiles := smiles_of(population.rows)) is not None:
        ids["smiles"] = smiles[rows]
    labels = ["label"] if is_one else [f"label_{name}" for name in names]
    table = pd.DataFrame(
        {**ids, **dict.fromkeys(labels, ""), "weight": weights.round(6), DIGEST_COLUMN: population.digest}
    )
    if to:
        write_table([table], to)
    table = table.assign(id=typed_ids(data, held_out_subsets(data))[rows], **dict.fromkeys(labels))
    table.attrs = {"drawn": len(rows), "nodes": len(logits), "random_seed": int(random_seed)}
    table.attrs |= {} if data.data.packed is None else {"noun": data.data.noun}
    return table


def _is_untouched(path: Path) -> bool:
    """An audit's file in which nothing has been filled in."""
    try:
        columns = label_table(path).columns
    except UsageError:
        return False
    return {name for name, column in columns.items() if not column.is_empty()} - {"graph", "smiles"} == {
        "id",
        "weight",
        DIGEST_COLUMN,
    }
