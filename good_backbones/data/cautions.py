"""What a reader of any score on a data set should know."""

from ..api.dataset import Dataset
from .columns import ABOUT_CODES
from .degenerate import class_notes, constant_features, size_notes
from .duplicates import duplicate_notes
from .leaks import label_leak, near_copies
from .outliers import outlier_notes
from .rows import Rows


def cautions(dataset: Dataset) -> list[str]:
    """The one list that runs, reports and `describe` show. Its cost is a few passes over the features."""
    training, leak = Rows.of_split(dataset, "train"), label_leak(dataset)
    # How a copy of the label is encoded does not matter.
    known = [note for note in dataset.notes if not (leak and note.startswith(ABOUT_CODES))]
    if not training:
        return [*known, *filter(None, [leak])]
    return [
        *known,
        *([leak] if leak else near_copies(dataset)),
        *class_notes(dataset, training),
        *size_notes(dataset),
        *constant_features(dataset, training),
        *outlier_notes(dataset, training),
        *duplicate_notes(dataset, training),
    ]
