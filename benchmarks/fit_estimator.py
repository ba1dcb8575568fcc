"""Fit the coefficients of the estimate on real and simulated shifts, and test them on one left-out graph at a time.

    python benchmarks/fit_estimator.py --dataset_root DIR --to results/estimator.csv

It reads validation labels only. The real shifts are the OOD validation nodes of both suites' fits, which were made
with `--select id_val`. The simulated ones change a graph, or choose some nodes of it, and score its ID validation
nodes. Tables and wide data each get their own coefficients, which are printed as the policy holds them.
"""

import logging
import pickle
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.stats import t
from suites import first_suite, parser_of, regression_suite, second_suite

import good_backbones
from good_backbones import NodeData
from good_backbones.evaluation.diagnosis.estimate import Z_90, Coefficients
from good_backbones.evaluation.diagnosis.samples import NARROW
from good_backbones.evaluation.problem import Problem
from good_backbones.evaluation.subsets import subsets_of
from good_backbones.models.adapting import on_ranks
from good_backbones.models.diagnosing import diagnosis_of
from good_backbones.models.members import InferenceData
from good_backbones.models.weighted import WeightedMembers

DEGREES_OF_FREEDOM = 4
"""Of Student's t for the errors, so that a few wild shifts do not set the coefficients."""
START, PULL = np.array([0.65, 0.45, 0.4, 0.7, 0.2, 0.35, 0.2, 0.25, 0.06, 0.12, 0.2]), 0.2
"""The signals are correlated, so a weak pull towards the first policy's values settles what the data leaves open."""
T_90 = t.ppf(0.95, DEGREES_OF_FREEDOM)


def simulated(graph: NodeData, rng: np.random.Generator) -> Iterator[tuple[str, NodeData, np.ndarray]]:
    """Each shift's graph, and the validation nodes that it keeps."""
    nodes, edges, x = np.flatnonzero(graph.masks["id_val"]), graph.edge_index, graph.x
    width = x.shape[1]
    yield "fewer edges", replace(graph, edge_index=edges[:, rng.random(edges.shape[1]) < 0.5], edge_weight=None), nodes
    ends = np.where(rng.random(edges.shape[1]) < 0.3, rng.permutation(edges[0]), edges[0])
    yield "rewired", replace(graph, edge_index=np.stack([ends, edges[1]])), nodes
    swapped = (rng.random(width) < 0.3).astype(np.float32)
    mixed = x @ sp.diags(1 - swapped) + x[rng.permutation(graph.num_nodes)] @ sp.diags(swapped)
    yield "noisy features", replace(graph, x=mixed), nodes
    for name, size in (("other scales", 0.3), ("far other scales", 1.0)):
        scaled = x @ sp.diags(rng.lognormal(0, size, width).astype(np.float32))
        moved = scaled if width > NARROW or sp.issparse(x) else scaled + x.std(axis=0) * rng.normal(0, size, width)
        yield name, replace(graph, x=moved.astype(np.float32)), nodes
    along = x[nodes] @ rng.standard_normal(width)
    yield "one side", graph, nodes[along > np.median(along)]
    if graph.y.ndim == 1:
        chances = rng.uniform(0.15, 1, graph.y.max() + 1) ** 2
        yield "class priors", graph, nodes[rng.random(len(nodes)) < (chances / chances.max())[graph.y[nodes]]]


def cases_of(folder: str, flags: dict, simulate: bool) -> Iterator[dict]:
    """For the fit and for its candidate DGAT alone."""
    model = good_backbones.load(folder, threads=flags["threads"])
    (seed,), problem = model.seeds, Problem(model._data.training(), model.device)
    alone = WeightedMembers([seed.members.each[np.argmax(np.array(seed.members.names) == "DGAT")]], [1.0])

    def measured(kind: str, data: InferenceData, subset, final=None) -> Iterator[dict]:
        # A diagnosis is of the test nodes, so these stand in for them.
        as_test = replace(subset, split="ood_test")
        others = [replace(one, split="") for one in data.subsets if one is not subset]
        data = replace(data, subsets=[as_test, *others], passes={}, signals={})
        for members, policy in ((seed.members, seed.policy), (alone, None)):
            ranked = policy and on_ranks(members, data, [as_test], policy.adapting)
            found = {as_test: final.outputs[subset]} if final and policy else (ranked or members).unadapted(data)
            diagnosis = diagnosis_of(members, data, found, bool(final and policy and final.adapted_by), policy)
            paired, terms = model.task.paired(found[as_test].logits, subset.y), diagnosis.terms
            sign = 1 if model.task.scorer.higher_is_better else -1
            known = diagnosis.evidence.validated.y
            sampling = model.task.scorer.standard_error(paired) * np.sqrt(1 + len(paired) / len(known))
            case = {"kind": kind, "terms": terms, "truth": sign * model.task.scorer.score(paired)}
            yield {**case, "sampling": sampling, "unit": diagnosis.unit}

    own = InferenceData.of(problem)
    for subset in problem.subsets_in("ood_val"):
        yield from measured("real", own, subset, seed.infer(own))
    for kind, graph, nodes in simulated(problem.dataset.graphs[0], np.random.default_rng(0)) if simulate else ():
        masks = {"ood_test": np.isin(np.arange(graph.num_nodes), nodes)}
        dataset = replace(problem.dataset, graphs=(replace(graph, masks=masks, arrival=None),))
        subsets = subsets_of(dataset, model.device)
        yield from measured(kind, InferenceData(dataset, subsets, False, lambda: problem), subsets[0])


def coefficients_of(values: np.ndarray) -> Coefficients:
    confidence, homophily, *rest = values.tolist()
    return Coefficients((confidence, 0.0, homophily), tuple(rest[:3]), *rest[3:])


def errors_of(cases: pd.DataFrame, coefficients: Coefficients) -> tuple[np.ndarray, np.ndarray]:
    """The estimates' errors and their standard errors, in points."""
    scores, errors = np.array([[values[0] for values in terms.forecast(coefficients)] for terms in cases["terms"]]).T
    unit = cases["unit"].to_numpy()
    return (scores - cases["truth"].to_numpy()) / unit, np.hypot(errors, cases["sampling"].to_numpy()) / unit


def fitted(cases: pd.DataFrame, start: np.ndarray) -> np.ndarray:
    """By maximum likelihood. The real shifts together count as much as the simulated ones."""
    is_real = (cases["kind"] == "real").to_numpy()
    weights = 1 / np.where(is_real, is_real.sum(), (~is_real).sum())

    def loss(values: np.ndarray) -> float:
        errors, spread = errors_of(cases, coefficients_of(values))
        scale = spread * Z_90 / T_90  # the t whose 90% interval is the estimate's
        return -weights @ t.logpdf(errors, DEGREES_OF_FREEDOM, scale=scale) + PULL * np.square(values - START).sum()

    return minimize(loss, start, method="L-BFGS-B", bounds=[(0, 2)] * len(start), options={"ftol": 1e-4}).x


def main() -> None:
    flags = vars(parser_of(__doc__).parse_args())
    only, to, root = flags.pop("only"), flags.pop("to"), Path(flags["dataset_root"])
    logging.disable(logging.WARNING)
    rows, simulated_on = [], set()
    for name, task in {**first_suite(), **second_suite(root), **regression_suite(root)}.items():
        if not any(word in name for word in only):
            continue
        source = name.split()[0]
        is_pair = " to " in name  # a pair's OOD validation graph is another pair's target, so they count as one
        graph = task["dataset"] if is_pair else source.partition("_")[0].replace("margin", "county")
        kept = Path(flags["out"]) / "estimator" / f"{name}.pickle"
        if not kept.exists():
            folder = good_backbones.fit(select="id_val", **task, **flags).runs[0].dir
            kept.parent.mkdir(exist_ok=True)
            kept.write_bytes(pickle.dumps(list(cases_of(folder, flags, source not in simulated_on))))
        simulated_on.add(source)
        key = "estimate" if name in first_suite() or name == "blogcatalog" else "estimate_on_tables"
        rows += [{"graph": graph, "key": key, **case} for case in pickle.loads(kept.read_bytes())]
    cases = pd.DataFrame(rows).dropna()

    best = {key: fitted(some, START) for key, some in cases.groupby("key")}
    for key, values in best.items():
        print(f"{key}:", {name: np.round(value, 2).tolist() for name, value in asdict(coefficients_of(values)).items()})
    scored = []
    for (key, graph), own in cases.groupby(["key", "graph"]):
        others = cases[(cases["key"] == key) & (cases["graph"] != graph)]
        for method, coefficients in (
            ("By hand", Coefficients()),
            ("Fitted without this graph", coefficients_of(fitted(others, best[key]))),
        ):
            errors, spread = errors_of(own, coefficients)
            found = {
                "error": 100 * np.abs(errors),
                "covered": np.abs(errors) <= Z_90 * spread,
                "width": 200 * Z_90 * spread,
            }
            data = "wide data" if key == "estimate" else "tables"
            shifts = np.where(own["kind"] == "real", f"real shifts of {data}", f"simulated shifts of {data}")
            scored.append(pd.DataFrame({"graph": graph, "coefficients": method, "shifts": shifts, **found}))
    table = pd.concat(scored)
    print(table.drop(columns="graph").groupby(["shifts", "coefficients"]).mean().round(2))
    if to:
        groups = table.groupby(["graph", "shifts", "coefficients"])
        groups.mean().assign(cases=groups.size()).to_csv(to, float_format="%.3f")


if __name__ == "__main__":
    main()
