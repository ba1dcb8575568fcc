"""Name the groups of test nodes that are scored apart."""

import numpy as np

MAX_GROUPS = 12
RANGES = 5
"""How many quantile ranges stand for more than `MAX_GROUPS` numbers or dates."""


def is_ordered(values: np.ndarray) -> bool:
    return values.dtype.kind in "iufM"


def group_names(values: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The group of each node in the mask `test`, from its domain value. The other nodes have the empty text."""
    values = in_fitting_unit(values[test]) if values.dtype.kind == "M" else values[test]
    distinct, index, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= MAX_GROUPS:
        names = np.array(as_texts(distinct))
    elif is_ordered(values):
        middles = np.cumsum(sizes) - sizes / 2
        _, firsts, counts = np.unique(middles * RANGES // len(values), return_index=True, return_counts=True)
        ends = as_texts(distinct[np.concatenate([firsts, firsts + counts - 1])])
        ranges = zip(ends[: len(firsts)], ends[len(firsts) :], strict=True)
        names = np.repeat([low if low == high else f"{low} to {high}" for low, high in ranges], counts)
    else:
        largest = np.argsort(-sizes, kind="stable")[: MAX_GROUPS - 1]
        others = f"{len(distinct) - len(largest)} others"
        names = np.where(np.isin(np.arange(len(distinct)), largest), distinct.astype(str), others)
    group = np.zeros(len(test), names.dtype)
    group[test] = names[index]
    return group


def as_texts(values: np.ndarray) -> list[str]:
    """Whole numbers in full, and fractions with as few digits as tell them apart."""
    if values.dtype.kind == "M":
        return list(map(str, values))
    if values.dtype.kind != "f":
        return values.astype(str).tolist()
    for digits in range(3, 18):
        texts = [f"{value:.0f}" if value.is_integer() else f"{value:.{digits}g}" for value in values.tolist()]
        if len(set(texts)) == len(np.unique(values)):
            break
    return texts


def in_fitting_unit(dates: np.ndarray) -> np.ndarray:
    """The coarsest unit that gives three groups, or that loses nothing."""
    for unit in "YMDs":
        rounded = dates.astype(f"datetime64[{unit}]")
        if len(np.unique(rounded)) >= 3 or (rounded == dates).all():
            return rounded
    return dates
