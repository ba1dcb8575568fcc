"""From the options of the user's own graph to a split recipe."""

from dataclasses import replace
from typing import Literal

import numpy as np

from ...api.dataset import Dataset, NodeData, is_labelled, without_labels
from ...errors import UsageError, first_few, suggestion
from ..splits.shifts import BUILT_IN_DOMAINS, domain_values, is_structural, recipe_for
from ..splits.splitting import ABOUT_THE_SPLIT, split_dataset
from .cells import PLAIN_NUMBER, matching
from .options import Shift, listed

Order = Literal["alphabet", "calendar", "time", "declared"]
"""The calendar's is that of months or weekdays without a full year."""

_VALUES_SHOWN = 10
_ORDER_NOTES = {
    "alphabet": "If another order is meant, give them as numbers or dates",
    "calendar": "If that is not their order in time, give whole dates",
}


def check_shift(shift: Shift, has_own_split: bool) -> None:
    held_out = [name for name in ("val_domains", "test_domains") if getattr(shift, name) is not None]
    given = held_out + ["train_on"] * (shift.train_on is not None)
    if given and (shift.shift_type != "covariate" or shift.domain is None):
        raise UsageError(f"dataset.{given[0]} applies to a covariate shift. Give --domain, or leave it out.")
    if shift.skip_missing_domain and shift.domain is None:
        raise UsageError("dataset.skip_missing_domain applies to a domain. Give --domain, or leave it out.")
    if len(held_out) == 1:
        raise UsageError("Give both dataset.val_domains and dataset.test_domains. A value in both is shared by halves.")
    if held_out and shift.train_on is not None:
        raise UsageError("dataset.train_on does not apply once dataset.test_domains says what is held out.")
    if has_own_split and shift.shift_type is None and shift.split_seed:
        raise UsageError("This graph has a split of its own, which --split_seed cannot change. Add --shift_type.")


def chosen_split(count: int, seed: int, notes: list[str]) -> int:
    """Which of the `count` splits that a graph brings to use."""
    if count == 1:
        return 0
    if seed >= count:
        raise UsageError(f"This graph has {count} splits of its own, so --split_seed must be 0 to {count - 1}.")
    notes.append(f"The split is number {seed} of the graph's own {count}. --split_seed chooses among 0 to {count - 1}.")
    return seed


def without_missing_domain(dataset: Dataset, missing: np.ndarray, shift: Shift) -> Dataset:
    graph, *others = dataset.graphs
    if not (count := int((missing & is_labelled(graph.y)).sum())):
        return dataset
    note = f"{count:,} labelled nodes have no '{shift.domain}' and are left out of every split."
    note += " They still pass messages." * (graph.packed is None)
    graph = replace(graph, y=without_labels(graph.y, missing))
    return replace(dataset, graphs=(graph, *others), notes=(*dataset.notes, note))


def split_by_options(
    dataset: Dataset, shift: Shift, where: str, names: tuple[str, ...] = (), order: Order = "alphabet"
) -> Dataset:
    """`names` are those of the domain's categories, if its values are indices of categories, which are in `order`."""
    graph, domain = dataset.graphs[0], shift.domain
    recipe = recipe_for(graph, domain)
    if graph.packed is None:
        recipe = replace(recipe, train_on_high=domain in ("degree", "word") or is_structural(graph, domain))
    held_out = None
    if domain is not None and shift.test_domains is not None:
        held_out = _held_out(graph, domain_values(graph, domain), shift, where, names)
    on_high = recipe.train_on_high if shift.train_on is None else shift.train_on == "high"
    recipe = replace(recipe, train_on_high=on_high, held_out=held_out)
    try:
        dataset = split_dataset(
            dataset, domain, shift.shift_type, shift.split_seed, recipe, names, order in ("calendar", "time")
        )
    except UsageError as error:
        is_known = domain in (*BUILT_IN_DOMAINS, *graph.columns)
        may_choose = shift.shift_type == "covariate" and is_known and held_out is None and len(dataset.graphs) == 1
        hint = " Or choose the held-out values with --set dataset.val_domains=A --set dataset.test_domains=B,C."
        if names:
            hint += f" The values are {first_few(names, _VALUES_SHOWN)}."
        raise UsageError(f"{where}: {error}{hint * may_choose}") from error
    if (
        shift.shift_type != "covariate"
        or held_out is not None
        or order not in _ORDER_NOTES
        or domain not in graph.columns
    ):
        return dataset
    values = graph.columns[str(domain)]
    names = names or (tuple(np.unique(values[values != ""])) if values.dtype.kind in "UO" else ())
    if not names or all(map(PLAIN_NUMBER.fullmatch, names)):
        return dataset
    note = (
        f"{ABOUT_THE_SPLIT}along '{domain}' takes the values in the order of the {order}: "
        f"{first_few(names, _VALUES_SHOWN)}. {_ORDER_NOTES[order]}, or name the held-out values with "
        "dataset.val_domains and dataset.test_domains."
    )
    return replace(dataset, notes=(*dataset.notes, note))


def _held_out(
    graph: NodeData, values: np.ndarray, shift: Shift, where: str, names: tuple[str, ...]
) -> tuple[np.ndarray, np.ndarray]:
    labelled = is_labelled(graph.y)
    if not names and values.dtype.kind not in "iufM":
        distinct, values = np.unique(values, return_inverse=True)
        names = tuple(map(str, distinct))
    masks = []
    for option in ("val_domains", "test_domains"):
        mask = np.zeros(graph.num_nodes, bool)
        for text in listed(getattr(shift, option)):
            chosen = values == matching([text], names)[0] if names else _in_range(values, text)
            if not (chosen & labelled).any():
                hint = suggestion(text, names)[:300] if names else "Write as in 2020, 2020..2022 or 2020-06.."
                raise UsageError(f"{where}: no labelled node has '{text}', which dataset.{option} names. {hint}")
            mask |= chosen & labelled
        masks.append(mask)
    val, test = masks
    shared = np.random.default_rng(shift.split_seed).permutation(np.flatnonzero(val & test))
    val[shared[len(shared) // 2 :]] = test[shared[: len(shared) // 2]] = False
    return val, test


def _in_range(values: np.ndarray, text: str) -> np.ndarray:
    """A value or `first..last`, where either end may be left out. Among dates, 2020 and 2020-06 stand for all of it."""
    first, is_range, last = text.partition("..")
    chosen = np.full(len(values), bool(first or last))
    for end, compare in ((first, np.greater_equal), (last if is_range else first, np.less_equal)):
        if not end:
            continue
        try:
            bound = np.datetime64(end.strip()) if values.dtype.kind == "M" else np.float64(end)
        except ValueError:
            return np.zeros(len(values), bool)
        chosen &= compare(values.astype(bound.dtype), bound)
    return chosen


def split_by_recipe(graph: NodeData, shift: Shift, where: str, names: tuple[str, ...] = ()) -> NodeData:
    """Kept for released programs."""
    return split_by_options(Dataset.of(replace(graph, masks={})), shift, where, names).graphs[0]
