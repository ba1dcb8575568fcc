"""Recipes for splitting a graph: GOOD's three, and the structural shift of Bazhenov et al. (2023)."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...api.dataset import NodeData, is_labelled
from ...api.packed import PackedGraphs
from ...errors import UsageError, suggestion
from ..edges import degrees
from ..whole.molecules import scaffolds
from .structure import STRUCTURAL_DOMAINS

log = logging.getLogger(__name__)

Parts = dict[str, np.ndarray]
"""Node positions by split name."""

BUILT_IN_DOMAINS = ("degree", "word", *STRUCTURAL_DOMAINS)
MAX_ENVIRONMENTS = 10
NO_SHIFT_ENVIRONMENTS = 9
STRUCTURAL_CUTS = (0.5, 0.6)
MIN_DOMAINS = 3
"""A covariate shift along fewer distinct values needs them to be named in `Recipe.held_out`."""


@dataclass(frozen=True)
class Recipe:
    """The numbers in which GOOD's data sets differ."""

    train_on_high: bool = True
    """Under covariate shift, whether the high domain values train or the low ones."""
    cuts: tuple[float, float] = (0.6, 0.8)
    no_shift_cuts: tuple[float, float] = (0.6, 0.8)
    biases: tuple[float, float, float, float] = (0.95, 0.95, 0.9, 0.85)
    held_out: tuple[np.ndarray, np.ndarray] | None = None
    """Node masks for OOD validation and OOD test, in place of the covariate cuts."""
    masks: Mapping[str, np.ndarray] | None = None
    """The five node masks of a published structural split, in place of drawing them."""
    rates: tuple[float, float, float, float] = (0.4, 0.6, 0.5, 1.0)
    test_round: int = 1
    by_median: bool = False
    """Under concept shift, each of four rounds takes rows by its bias and its rate, and one of them is for testing."""
    no_shift_environments: int = NO_SHIFT_ENVIRONMENTS
    shuffle_pool: Callable[[np.ndarray], np.ndarray] | None = None
    """Under covariate shift, in place of the seed's draw of the ID sets."""


class Split(NamedTuple):
    graph: NodeData
    values: np.ndarray
    """Each node's value in the domain."""
    moved_cuts: bool
    """Whether ties in the domain ruled out the recipe's cuts."""


BASE_RECIPE = Recipe()


def recipe_for(graph: NodeData, domain: str | None) -> Recipe:
    """GOOD's. Large molecules train and small ones test. Along any other domain of whole graphs, the low end trains."""
    if graph.packed is None:
        return BASE_RECIPE
    on_high = domain == "size" and domain not in graph.columns and graph.packed.smiles is not None
    at_random = BASE_RECIPE.no_shift_cuts if domain else (0.8, 0.9)  # the second is usual in chemistry
    return Recipe(on_high, (0.8, 0.9), at_random, rates=(0.3, 0.5, 0.6, 1.0), no_shift_environments=MAX_ENVIRONMENTS)


def domain_values(graph: NodeData, domain: str) -> np.ndarray:
    if domain in graph.columns:
        return graph.columns[domain]
    if graph.packed is not None:
        return _of_whole_graphs(graph.packed, domain, list(graph.columns))
    if domain == "degree":
        return degrees(graph.edge_index[0], graph.num_nodes)
    if domain == "word":
        return np.asarray(graph.x.sum(axis=1, dtype=np.float64)).ravel()
    if domain in STRUCTURAL_DOMAINS:
        return STRUCTURAL_DOMAINS[domain](graph)
    raise UsageError(f"Unknown domain '{domain}'. {suggestion(domain, [*BUILT_IN_DOMAINS, *graph.columns])}")


def _of_whole_graphs(packed: PackedGraphs, domain: str, columns: list[str]) -> np.ndarray:
    """A scaffold comes as its place in the alphabet."""
    if domain == "size":
        return packed.sizes
    if domain != "scaffold":
        raise UsageError(f"Unknown domain '{domain}'. {suggestion(domain, ['size', 'scaffold', *columns])}")
    if packed.smiles is None:
        raise UsageError("Only molecules that come with their SMILES have a scaffold. Use --domain size, or a column.")
    return np.unique(scaffolds(packed.smiles), return_inverse=True)[1]


def is_structural(graph: NodeData, domain: str | None) -> bool:
    return domain in STRUCTURAL_DOMAINS and domain not in graph.columns


def is_missing(values: np.ndarray) -> np.ndarray:
    return values == "" if values.dtype.kind == "U" else values != values


def apply_shift(
    graph: NodeData, domain: str | None, shift_type: str, seed: int, recipe: Recipe = BASE_RECIPE
) -> NodeData:
    """`graph` with its labelled nodes split by the recipe. `split_dataset` adds test groups and notes to this."""
    split = split_graph(graph, domain, shift_type, seed, recipe)
    if split.moved_cuts:
        log.warning("Many nodes share a value of '%s', so OOD validation and test break ties at random.", domain)
    return split.graph


def split_graph(graph: NodeData, domain: str | None, shift_type: str, seed: int, recipe: Recipe) -> Split:
    """Only `seed` decides the random parts."""
    if domain is None and shift_type != "no_shift":
        raise UsageError(f"A {shift_type} shift needs a domain to shift along, for instance --domain degree.")
    rng = np.random.default_rng(seed)
    labelled = np.flatnonzero(is_labelled(graph.y))
    values = np.zeros(graph.num_nodes) if domain is None else domain_values(graph, domain)
    if missing := int((values[labelled] != values[labelled]).sum()):  # NaN and NaT would sort as the highest
        raise UsageError(f"{missing} labelled nodes have no value in the domain '{domain}'. Fill or unlabel them.")
    domains = np.unique(values[labelled], return_inverse=True)[1].ravel()
    distinct, moved_cuts = domains.max(initial=-1) + 1, False
    if shift_type == "no_shift":
        parts, envs = _no_shift(len(labelled), recipe, rng)
    elif shift_type != "covariate":
        if graph.y.size > graph.num_nodes and graph.packed is None:
            raise UsageError(
                f"A concept shift ties the domain to one label, and there are {graph.y.shape[1]}. "
                "Choose one, or give --shift_type covariate."
            )
        parts, envs = _concept(domains, np.nanmean(graph.y[labelled].reshape(len(labelled), -1), axis=1), recipe, rng)
    elif is_structural(graph, domain) and recipe.held_out is None:
        if distinct < 2:
            raise UsageError(f"All labelled nodes have the same {domain}, so it gives no shift. Use another domain.")
        parts, envs = _structural(domains, labelled, recipe, rng)
    else:
        held_out = None if recipe.held_out is None else [mask[labelled] for mask in recipe.held_out]
        parts, envs = _covariate(domains, held_out, recipe, rng)
        if moved_cuts := held_out is None and not len(parts["ood_test"]) and bool(distinct >= MIN_DOMAINS):
            parts, envs = _covariate_with_ties(domains, recipe, rng)

    if empty := [split for split, positions in parts.items() if not len(positions)]:
        along = f" along '{domain}', which has {distinct} distinct values," if domain else ""
        raise UsageError(
            f"The {shift_type} split of {len(labelled)} labelled nodes{along} leaves {' and '.join(empty)} empty. "
            "Use a domain with more, and more evenly spread, values, or more labelled nodes."
        )
    env_id, domain_id = np.full((2, graph.num_nodes), -1)
    env_id[labelled[parts["train"]]] = envs[parts["train"]]
    domain_id[labelled] = domains
    masks = {split: mask_of(labelled[positions], graph.num_nodes) for split, positions in parts.items()}
    graph = replace(graph, masks=masks, env_id=env_id, domain_id=domain_id, arrival=None, group=None)
    return Split(graph, values, moved_cuts)


def mask_of(nodes: np.ndarray, num_nodes: int) -> np.ndarray:
    mask = np.zeros(num_nodes, bool)
    mask[nodes] = True
    return mask


def cut_id_sets(pool: np.ndarray, size: int, rng: np.random.Generator) -> Parts:
    """Shuffle the training pool, and cut ID validation and ID test, `size` nodes each, from its end."""
    return _cut_shuffled(rng.permutation(pool), size)


def _cut_shuffled(pool: np.ndarray, size: int) -> Parts:
    train, id_val, id_test = np.split(pool, [max(len(pool) - 2 * size, 0), max(len(pool) - size, 0)])
    return {"train": train, "id_val": id_val, "id_test": id_test}


def _no_shift(count: int, recipe: Recipe, rng: np.random.Generator) -> tuple[Parts, np.ndarray]:
    train, val, test = np.split(rng.permutation(count), [int(count * cut) for cut in recipe.no_shift_cuts])
    return {"train": train, "id_val": val, "id_test": test}, rng.integers(recipe.no_shift_environments, size=count)


def _covariate(
    domains: np.ndarray, held_out: list[np.ndarray] | None, recipe: Recipe, rng: np.random.Generator
) -> tuple[Parts, np.ndarray]:
    count = len(domains)
    order = np.argsort(domains, kind="stable")
    if recipe.train_on_high:
        order = order[::-1]
    if held_out is None:
        pool, val, test = np.split(order, _boundaries(domains[order], [int(count * cut) for cut in recipe.cuts]))
    else:
        pool = order[~(held_out[0] | held_out[1])[order]]
        val, test = map(np.flatnonzero, held_out)
    id_sets = _cut_shuffled((recipe.shuffle_pool or rng.permutation)(pool), int(count * 0.1))
    return {**id_sets, "ood_val": val, "ood_test": test}, _environments(domains, pool)


def _covariate_with_ties(domains: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> tuple[Parts, np.ndarray]:
    """The pool ends at the change of value nearest to its cut, so no value is on both sides of the shift."""
    count, (first_cut, second_cut) = len(domains), recipe.cuts
    order = _order_with_random_ties(domains, recipe, rng)
    changes = np.flatnonzero(np.diff(domains[order])) + 1
    end = changes[np.abs(changes - count * first_cut).argmin()]
    pool, val, test = np.split(order, [end, end + round((count - end) * (second_cut - first_cut) / (1 - first_cut))])
    id_sets = cut_id_sets(pool, int(0.1 * min(count, end / first_cut)), rng)
    return {**id_sets, "ood_val": val, "ood_test": test}, _environments(domains, pool)


def _structural(
    domains: np.ndarray, labelled: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> tuple[Parts, np.ndarray]:
    """The cuts fall at fixed shares of the nodes, and the environments are equal bins of the training nodes."""
    count, order = len(domains), _order_with_random_ties(domains, recipe, rng)
    if recipe.masks is None:
        pool, val, test = np.split(order, [int(count * cut) for cut in STRUCTURAL_CUTS])
        parts = {**cut_id_sets(pool, int(count * 0.1), rng), "ood_val": val, "ood_test": test}
    else:
        parts = {split: np.flatnonzero(mask[labelled]) for split, mask in recipe.masks.items()}
    train, envs = order[mask_of(parts["train"], count)[order]], np.full(count, -1)
    envs[train] = np.arange(len(train)) * min(MAX_ENVIRONMENTS, len(train)) // max(len(train), 1)
    return parts, envs


def _order_with_random_ties(domains: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> np.ndarray:
    return np.lexsort((rng.permutation(len(domains)), -domains if recipe.train_on_high else domains))


def _environments(domains: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Up to `MAX_ENVIRONMENTS` runs of whole domains along the sorted `pool`, and -1 elsewhere."""
    quota = len(pool) // MAX_ENVIRONMENTS
    starts = _boundaries(domains[pool], [quota * env for env in range(1, MAX_ENVIRONMENTS)])
    envs = np.full(len(domains), -1)
    envs[pool] = np.searchsorted(starts, np.arange(len(pool)), side="right")
    return envs


def _boundaries(ordered_domains: np.ndarray, targets: list[int]) -> list[int]:
    """For each target, the first position at or past it that begins a domain and lies beyond the previous boundary."""
    starts = np.append(np.flatnonzero(np.diff(ordered_domains)) + 1, len(ordered_domains))
    boundaries = [0]
    for target in targets:
        index = int(np.searchsorted(starts, max(target, boundaries[-1] + 1)))
        boundaries.append(int(starts[min(index, len(starts) - 1)]))
    return boundaries[1:]


def aligned_nodes(domains: np.ndarray, y: np.ndarray, flipped: bool = False, by_median: bool = False) -> np.ndarray:
    """The nodes whose label agrees with the sign of their domain, in the sense of the concept recipe."""
    sizes = np.bincount(domains)
    sign = np.where(np.cumsum(sizes) - sizes < len(domains) / 2, 1, -1) * (-1 if flipped else 1)
    return sign[domains] * (y - (np.median(y) if by_median else y.mean())) > 0


def _concept(domains: np.ndarray, y: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> tuple[Parts, np.ndarray]:
    test, remaining = -2, -1
    passes = zip(np.insert([0, 1, 2], recipe.test_round, test), recipe.biases, recipe.rates, strict=True)
    goes_to = np.full(len(domains), remaining)
    for destination, bias, rate in passes:
        offered = np.flatnonzero(goes_to == remaining)
        aligned = aligned_nodes(domains, y, destination == test, recipe.by_median)[offered]
        taken = rng.random(len(offered)) < rate * np.where(aligned, bias, 1 - bias)
        taken[_missing_kinds(domains[offered], aligned, taken)] = True
        goes_to[offered[taken]] = destination
    pool = np.flatnonzero(goes_to >= 0)
    ood = {"ood_val": np.flatnonzero(goes_to == remaining), "ood_test": np.flatnonzero(goes_to == test)}
    return {**cut_id_sets(pool, int(len(pool) * 0.15), rng), **ood}, goes_to


def _missing_kinds(domains: np.ndarray, aligned: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Where a domain offered both kinds of node and only one kind was taken: the last node of the other kind."""
    shape = (domains.max(initial=0) + 1, 2)
    cell = (domains, aligned.astype(np.int64))
    last, any_taken = np.full(shape, -1), np.zeros(shape, bool)
    np.maximum.at(last, cell, np.arange(len(domains)))
    any_taken[cell[0][taken], cell[1][taken]] = True
    return last[(last >= 0) & ~any_taken & any_taken[:, ::-1]]
