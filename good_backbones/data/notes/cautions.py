"""What a reader of any score on a data set should know."""

import hashlib
import json

import numpy as np

from ...api.dataset import CLASSIFICATION, Dataset
from ...api.mapped import is_mapped
from ...nouns import reworded
from ..cache import cached_arrays, code_digest
from ..checks import fingerprint
from ..columns import ABOUT_CODES
from ..rows import Rows
from ..splits.structure import PROFILE_NOTE
from .degenerate import class_notes, constant_features, label_notes, size_notes
from .duplicates import duplicate_notes
from .leaks import label_leak, near_copies
from .outliers import outlier_notes
from .whole_graphs import duplicate_molecules, few_positives


def cautions(dataset: Dataset) -> list[str]:
    """The one list that runs, reports and `describe` show. Its cost is a few passes over the features."""
    if not any(is_mapped(graph.x) for graph in dataset.graphs):
        return _search(dataset)
    key = hashlib.sha256(
        json.dumps([code_digest(), fingerprint(dataset), dataset.notes, dict(dataset.encoding)]).encode()
    )
    for graph in dataset.graphs:
        key.update(b"none" if graph.node_ids is None else repr(graph.node_ids.tolist()).encode())
    found = cached_arrays(f"notes-{key.hexdigest()[:32]}", [], lambda: {"notes": np.array(_search(dataset), str)})
    return found["notes"].tolist()


def _search(dataset: Dataset) -> list[str]:
    training, has_classes = Rows.of_split(dataset, "train"), dataset.task == CLASSIFICATION
    leak = label_leak(dataset)
    # How a copy of the label is encoded does not matter.
    known = [note for note in dataset.notes if not (leak and note.startswith(ABOUT_CODES))]
    if not training:
        return [*known, *filter(None, [leak])]
    if dataset.packed is not None:
        found = [
            *filter(None, [leak]),
            *(class_notes if has_classes else label_notes)(dataset, training),
            *size_notes(dataset),
            *few_positives(dataset),
            *duplicate_molecules(dataset),
        ]
        return [*known, *(reworded(note, dataset.noun) for note in found)]
    return [
        *known,
        *([leak] if leak else near_copies(dataset) if has_classes else []),
        *(class_notes if has_classes else label_notes)(dataset, training),
        *size_notes(dataset),
        *constant_features(dataset, training),
        *outlier_notes(dataset, training),
        # Nodes in like positions have the same degrees, and are no copies.
        *([] if PROFILE_NOTE in known else duplicate_notes(dataset, training)),
    ]
