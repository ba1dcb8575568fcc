"""Find the split that a node table brings, whichever way it is written."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import UsageError, first_few
from ..splits.inductive import SPLIT_COLUMN
from .names import SPLIT_NAMES, as_mask, bare_key, name_key
from .nodes import Nodes
from .splitting import chosen_split
from .table import Column

_SAMPLE = 1000
_SUSPECTS = ("splits", "set", "subset", "fold", "partition", "mask")


def find_split(nodes: Nodes, columns: list[Column], seed: int | None) -> tuple[Column | None, list[Column], bool]:
    """A column of split names, all `columns` that are about splits, and whether `seed` has chosen among several.

    Without a seed, the split is not wanted.
    """
    named = [column for column in columns if bare_key(column.name) == SPLIT_COLUMN or _holds_split_names(column)]
    masks = _masks(nodes, [column for column in columns if column not in named])
    about, notes = [*named, *masks], nodes.table.notes
    named = sorted((one for one in named if not one.is_empty()), key=lambda one: (len(one.name), one.name))
    if seed is None:
        return None, about, False
    if not named and not masks:
        suspects = [one.name for one in columns if bare_key(one.name) in _SUSPECTS or _is_lone_mask(nodes, one)]
        notes += [f"The split is random, and '{name}' a feature. A split belongs in 'split'." for name in suspects[:3]]
        return None, about, False
    numbers = {column: mask.number for column in masks if (mask := as_mask(column.name))}
    choices = [[one] for one in named] or [
        [column for column in masks if numbers[column] in (number, None)]
        for number in sorted({number for number in numbers.values() if number is not None}) or [0]
    ]
    if exact := [[one] for one in named if bare_key(one.name) == SPLIT_COLUMN]:
        choices = exact[:1]
    chosen = choices[chosen_split(len(choices), seed, notes)]
    if unused := [one.name for one in about if not any(one in choice for choice in choices) and not one.is_empty()]:
        notes.append(f"The split is that of '{chosen[0].name}'. Not used: {first_few(unused, 8)}.")
    return (
        chosen[0] if named else _as_names(nodes, {column: masks[column] for column in chosen}),
        about,
        len(choices) > 1,
    )


def _holds_split_names(column: Column) -> bool:
    if column.pieces is None or len(pc.unique(column.pieces[:_SAMPLE])) > 2 * len(SPLIT_NAMES):
        return False
    if len(texts := pc.unique(column.pieces)) > 2 * len(SPLIT_NAMES):
        return False
    names = [SPLIT_NAMES.get(name_key(text)) for text in texts.to_pylist() if text]
    return "train" in names and len(set(names) - {None}) >= max(2, names.count(None))


def _masks(nodes: Nodes, columns: list[Column]) -> dict[Column, np.ndarray]:
    """A column called train may be about railways, so it takes a second one, or the word mask."""
    found, splits = {}, set()
    for column in columns:
        if mask := as_mask(column.name):
            if (flags := _flags(nodes, column)) is not None:
                found[column] = flags
                splits |= {mask.split, *["train", "mask"] * mask.is_certain}
            elif mask.is_certain:
                raise UsageError(
                    f"{nodes.table.path}, column '{column.name}': a mask must be true or false in each row."
                )
    return found if "train" in splits and len(splits) > 1 else {}


def _flags(nodes: Nodes, column: Column) -> np.ndarray | None:
    with suppress(UsageError):
        values = np.nan_to_num(nodes.read(column, "number").values)
        return values > 0 if np.isin(values, (0, 1)).all() else None
    return None


def _is_lone_mask(nodes: Nodes, column: Column) -> bool:
    return as_mask(column.name) is not None and _flags(nodes, column) is not None


def _as_names(nodes: Nodes, masks: dict[Column, np.ndarray]) -> Column:
    title, names = ", ".join(column.name for column in masks), np.full(len(nodes.table), "", object)
    if (shared := np.sum(list(masks.values()), axis=0) > 1).any():
        raise nodes.error(shared, None, f"the node is in more than one of {title}. Keep it in one.")
    for column, flags in masks.items():
        names[nodes.positions[flags]] = getattr(as_mask(column.name), "split", "")
    return Column(title, pa.chunked_array([names], pa.string()))
