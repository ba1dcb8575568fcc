"""A result in words and tables."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from ..display import Block, Grid
from ..files import from_here
from .results import SAW, SCORE_NAMES, MetricFacts, Result, Scores, noun_of, regularizers_in

_GROUPS_SHOWN = 12


def run_blocks(result: Result) -> list[Block]:
    config, first = result.config, result.runs[0]
    parts = [
        config["model"]["model_name"],
        *regularizers_in(config),
        config["ood"]["ood_alg"],
        *config.get("adapt", {}),
    ]
    rule = f"{'lowest loss on' if config['train'].get('select_by') == 'loss' else 'best'} {result.selection}"
    return [
        f"{' + '.join(parts)} on {data_title(result)}",
        *score_blocks(result, f"each row at its epoch with the {rule}"),
        *(_energies(first.seed, first.energies) if first.energies else ()),
        saved_in(result),
    ]


def score_blocks(result: Result, what_rows_are: str) -> Iterator[Block]:
    metric, several = MetricFacts(**result.metric_facts), len(result.runs) > 1
    columns, noun = [name for name in SCORE_NAMES if result.mean[name] is not None], noun_of(result.dataset)

    def texts(scores: Scores) -> list[str]:
        return [metric.text(scores[name]) for name in columns]

    rows = [[str(run.seed), f"{run.epoch}/{run.epochs_trained}", *texts(run.scores)] for run in result.runs]
    if several:
        rows += [["mean", "", *texts(result.mean)], ["± std", "", *texts(result.std)]]
    if result.unadapted:
        rows.append(["unadapted", "", *texts(result.unadapted["mean"])])
    yield f"{metric.heading}, {what_rows_are}."
    yield Grid(
        ["Seed", "Epoch", *map(SCORE_NAMES.__getitem__, columns)], rows, 0, len(result.runs) if several else None
    )
    if result.intervals:
        ranges = (
            f"{SCORE_NAMES[name]} {' to '.join(map(metric.text, ends))}" for name, ends in result.intervals.items()
        )
        yield f"95% intervals over the test {noun}s: {', '.join(ranges)}"
    for split, by_graph in result.runs[0].graphs.items():
        means = {name: fmean(run.graphs[split][name] for run in result.runs) for name in by_graph}
        yield f"{SCORE_NAMES[split]} by graph: " + ", ".join(f"{n} {metric.text(mean)}" for n, mean in means.items())
    groups = result.runs[0].groups
    known = [name for name, group in groups.items() if group["score"] is not None]
    if means := {name: fmean(run.groups[name]["score"] for run in result.runs) for name in known}:
        if "ood_test" not in result.runs[0].graphs and len(means) <= _GROUPS_SHOWN:
            yield "OOD test by group: " + ", ".join(f"{name}: {metric.text(mean)}" for name, mean in means.items())
        worst = metric.worst(means, groups)
        yield f"Worst group: {worst}, with {metric.text(means[worst])} on {groups[worst]['nodes']:,} {noun}s"
    if result.saw != "source":
        yield f"The method saw {SAW[result.saw]}."


def data_title(result: Result) -> str:
    config, info = result.config, result.dataset
    shift = " ".join(filter(None, (config["dataset"]["domain"], config["dataset"]["shift_type"])))
    facts = [
        "synthetic" if info["synthetic"] else None,
        shift,
        f"{info['split']} split" if "split" in info else None,
        "inductive" if config["dataset"].get("inductive") else None,
        f"target {config['dataset']['target']}" if config["dataset"].get("target") else None,
        f"{info['edges']} edges" if "edges" in info else None,
        "sparse features" if info["sparse_features"] else None,
    ]
    return info["name"] + (f" ({', '.join(filter(None, facts))})" if any(facts) else "")


def saved_in(result: Result) -> str:
    return f"Saved in {from_here(Path(result.runs[0].dir).parent)}"


def _energies(seed: int, layers: list[dict[str, Any]]) -> Iterator[Block]:
    names = [f"{name}{form}" for name in ("dirichlet", "mahalanobis") for form in ("", "_scale_free")]
    rows = [
        [
            "output" if layer["kind"] == "output" else str(layer["layer"]),
            *(f"{layer[name]:.4g}" for name in names),
            f"{layer['spectrum'][0]:.3g} to {layer['spectrum'][-1]:.3g}",
        ]
        for layer in layers
    ]
    yield f"Energies of seed {seed} at that epoch:"
    yield Grid(("Layer", "Dirichlet", "scale-free", "Mahalanobis", "scale-free", "Eigenvalues of M"), rows)
