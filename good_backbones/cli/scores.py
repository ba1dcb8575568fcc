"""A result's scores, as `run` and `fit` print them."""

from statistics import fmean
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..storage.results import Result

_GROUPS_SHOWN = 12


def show_scores(result: "Result", rows: str) -> None:
    from ..storage.results import SAW, SCORE_NAMES, MetricFacts, Scores
    from .output import plain_table, show

    metric, several = MetricFacts(**result.metric_facts), len(result.runs) > 1
    columns = [name for name in SCORE_NAMES if result.mean[name] is not None]

    def texts(scores: Scores) -> list[str]:
        return [metric.text(scores[name]) for name in columns]

    table = plain_table("Seed", "Epoch", *(SCORE_NAMES[name] for name in columns))
    for run in result.runs:
        table.add_row(str(run.seed), f"{run.epoch}/{run.epochs_trained}", *texts(run.scores))
    if several:
        table.add_row("mean", "", *texts(result.mean), style="bold")
        table.add_row("± std", "", *texts(result.std))
    if result.unadapted:
        table.add_row("unadapted", "", *texts(result.unadapted["mean"]))
    show(f"{metric.heading}, {rows}.", table)
    if result.intervals:
        ranges = (
            f"{SCORE_NAMES[name]} {' to '.join(map(metric.text, ends))}" for name, ends in result.intervals.items()
        )
        show(f"95% intervals over the test nodes: {', '.join(ranges)}")
    for split, by_graph in result.runs[0].graphs.items():
        means = {name: fmean(run.graphs[split][name] for run in result.runs) for name in by_graph}
        show(f"{SCORE_NAMES[split]} by graph: " + ", ".join(f"{n} {metric.text(mean)}" for n, mean in means.items()))
    known = [name for name, group in result.runs[0].groups.items() if group["score"] is not None]
    if means := {name: fmean(run.groups[name]["score"] for run in result.runs) for name in known}:
        if "ood_test" not in result.runs[0].graphs and len(means) <= _GROUPS_SHOWN:
            show("OOD test by group: " + ", ".join(f"{name}: {metric.text(mean)}" for name, mean in means.items()))
        worst = metric.worst(means, result.runs[0].groups)
        show(
            f"Worst group: {worst}, with {metric.text(means[worst])} on {result.runs[0].groups[worst]['nodes']:,} nodes"
        )
    if result.saw != "source":
        show(f"The method saw {SAW[result.saw]}.")


def data_title(result: "Result") -> str:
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
