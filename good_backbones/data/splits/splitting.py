"""Give a data set its split, with the test groups and with notes on what the split lets training see."""

import re
from dataclasses import replace

import numpy as np

from ...api.dataset import Dataset, NodeData, is_labelled
from ...api.mapped import edge_blocks
from ...errors import UsageError
from .groups import as_texts, group_names, is_ordered
from .inductive import OPTION, arrivals
from .shifts import BASE_RECIPE, Recipe, is_structural, recipe_for, split_graph

ABOUT_THE_SPLIT = "The split "
"""How every note on a split begins, so that it can be dropped with that split."""
_NAMES_A_TIME = re.compile(r"(?<![a-z])(year|month|week|day|date|time|timestamp|period)s?(?![a-z])", re.IGNORECASE)
_BEGINS_WITH_YEAR = re.compile(r"(19|20)\d\d(?!\d)")


def split_dataset(
    dataset: Dataset,
    domain: str | None,
    shift_type: str | None,
    seed: int,
    recipe: Recipe = BASE_RECIPE,
    categories: tuple[str, ...] = (),
    are_times: bool = False,
) -> Dataset:
    """A data set keeps its own split unless a shift type is given, and gets a random one if it has none.

    With `categories`, the domain's column holds indices into them, which give the order. It comes back as text.
    """
    if shift_type is None and any(graph.masks for graph in dataset.graphs):
        return dataset
    if len(dataset.graphs) > 1:
        raise UsageError("The data set is several graphs, which need masks of their own and take no shift.")
    recipe = recipe_for(dataset.graphs[0], domain) if recipe is BASE_RECIPE else recipe
    graph, values, moved_cuts = split_graph(dataset.graphs[0], domain, shift_type or "no_shift", seed, recipe)
    notes: list[str | None] = []
    ranks = values
    if categories:
        values = np.array([*categories, ""])[values]
        graph = replace(graph, columns={**graph.columns, str(domain): values})
    if "ood_test" in graph.masks and (graph.packed is None or domain != "scaffold"):  # most are one molecule's
        graph = replace(graph, group=group_names(values, graph.masks["ood_test"]))
    if domain is not None and shift_type == "covariate":
        if moved_cuts:
            notes.append(_moved_cuts(graph, values))
        elif is_structural(graph, domain):
            notes.append(_tie_across_the_shift(graph, values))
        if domain in graph.columns and domain != "word":
            notes += [
                _future_in_training(graph, values, ranks)
                if are_times or _may_be_time(graph, domain, values, recipe)
                else None,
                _held_out_nodes_in_graph(graph, values),
            ]
    added = [f"{ABOUT_THE_SPLIT}along '{domain}' {note}" for note in notes if note]
    info = {**dataset.info, "split": "generated"}
    return replace(dataset, graphs=(graph,), info=info, notes=(*notes_without_split(dataset), *added))


def notes_without_split(dataset: Dataset) -> list[str]:
    return [note for note in dataset.notes if not note.startswith(ABOUT_THE_SPLIT)]


def _moved_cuts(graph: NodeData, values: np.ndarray) -> str:
    labelled = is_labelled(graph.y)
    distinct, sizes = np.unique(values[labelled], return_counts=True)
    ood = graph.masks["ood_val"] | graph.masks["ood_test"]
    return (
        f"cannot use the usual cuts, because of ties: {sizes.max() / sizes.sum():.0%} of the labelled nodes share the "
        f"value {as_texts(distinct[[sizes.argmax()]])[0]}. OOD validation and OOD test divide "
        f"{ood[labelled].mean():.0%} of them, with ties broken at random. Training has none of their values."
    )


def _tie_across_the_shift(graph: NodeData, values: np.ndarray) -> str | None:
    test = values[graph.masks["ood_test"]]
    if not len(tied := test[np.isin(test, values[graph.masks["train"]])]):
        return None
    return (
        f"breaks ties at random: {len(tied) / len(test):.0%} of the OOD test nodes share the value "
        f"{as_texts(tied[:1])[0]} with training nodes, which weakens the shift."
    )


def _may_be_time(graph: NodeData, domain: str, values: np.ndarray, recipe: Recipe) -> bool:
    """Holding out the low end of a quantity is a shift like any other. For a time, it is a look into the future."""
    if is_ordered(values):
        return bool(values.dtype.kind == "M" or _NAMES_A_TIME.search(domain) or recipe.held_out is not None)
    return all(map(_BEGINS_WITH_YEAR.match, np.unique(values[is_labelled(graph.y)]).astype(str)))


def _future_in_training(graph: NodeData, values: np.ndarray, ranks: np.ndarray) -> str | None:
    def span(nodes: np.ndarray) -> str:
        order = ranks[nodes].argsort()
        ends = values[nodes][order[[0, -1]]]
        return " to ".join(
            dict.fromkeys(np.datetime_as_string(ends, "auto") if ends.dtype.kind == "M" else as_texts(ends))
        )

    test = graph.masks["ood_test"]
    tested = np.unique(ranks[test])
    found = []
    for split, name in (("train", "training"), ("ood_val", "OOD validation")):
        if (later := graph.masks[split] & (ranks > tested[0]) & ~np.isin(ranks, tested)).any():
            found.append(f"{later.sum():,} {name} nodes ({span(later)})")
    if not found:
        return None
    return (
        f"has {' and '.join(found)} that are later than test nodes ({span(test)}). If this is a time, the model "
        "sees the future, and the score is not that of a forecast. Test on the last values to avoid that."
    )


def _held_out_nodes_in_graph(graph: NodeData, values: np.ndarray) -> str | None:
    held_out = arrivals(graph, values) > 0
    if not any((held_out[source] != held_out[target]).any() for source, target in edge_blocks(graph.edge_index)):
        return None
    return (
        "keeps the OOD nodes, with their features and edges, in the training graph: only their labels are held out. "
        f"If they would not exist yet at training time, give --set {OPTION}."
    )
