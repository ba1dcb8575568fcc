"""`goodb data describe`, `download` and `export`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import UsageError, first_few
from .options import CONFIG_FLAGS, DATA_FLAGS, Command, json_flag, with_flags

if TYPE_CHECKING:
    from ..api.dataset import Dataset
    from ..config import Config

_CLASSES_SHOWN = 10
_COLUMNS_SHOWN = 20

data_flags = with_flags([*DATA_FLAGS, *CONFIG_FLAGS])


@click.group("data")
def command() -> None:
    """Inspect, fetch or write out a data set with its split."""


@command.command(cls=Command)
@data_flags
@json_flag
def describe(as_json: bool, **flags: Any) -> None:
    """Show sizes, environments, class balance, degree and homophily per split."""
    from ..data.describe import describe
    from .output import show_json

    config, dataset = _load(flags)
    shift = {"domain": config.data.domain, "shift_type": config.data.shift_type}
    description = {"name": config.dataset_name, **shift, **describe(dataset, config.data.domain)}
    if as_json:
        show_json(description)
    else:
        _show(description)


@command.command(cls=Command)
@data_flags
def download(**flags: Any) -> None:
    """Fetch the files that a data set lacks, and check that it loads."""
    from ..data.loading import dataset_root

    config, _ = _load(flags)
    where = f"is ready in {dataset_root(config)}" if config.dataset.component.declares("root") else "needs no download"
    click.echo(f"{config.dataset_name} {where}.")


@command.command(cls=Command)
@click.option("--to", required=True, type=click.Path(dir_okay=False), metavar="F.npz", help="The file to write.")
@data_flags
def export(to: str, **flags: Any) -> None:
    """Write a data set with its split as plain arrays, under GOOD's field names."""
    from ..data.export import export_npz

    path = Path(to).expanduser()
    if path.suffix != ".npz":
        raise UsageError(f"--to must name an .npz file, and is {path}.")
    config, dataset = _load(flags)
    if path.resolve() == Path(config.dataset_name):
        raise UsageError(f"{path} is the data set itself. Give another file with --to.")
    export_npz(dataset, path)
    click.echo(f"Wrote {path}.")


def _load(flags: dict[str, Any]) -> tuple["Config", "Dataset"]:
    from ..config import resolve_flags
    from ..data.loading import load_dataset

    with redirect_stdout(sys.stderr):
        config = resolve_flags(flags)
        return config, load_dataset(config)


def _show(described: dict[str, Any]) -> None:
    from .output import plain_table, show

    info, names = described["info"], described["class_names"]
    facts = [
        "synthetic" if info.get("synthetic") else None,
        " ".join(filter(None, (described["domain"], described["shift_type"]))),
        *(f"{info[key]} {key}" for key in ("split", "edges") if key in info),
        "inductive" if described["inductive"] else None,
    ]
    sizes = ("nodes", "unlabelled", "edges", "features", "classes")
    show(
        described["name"] + (f" ({', '.join(filter(None, facts))})" if any(facts) else ""),
        ", ".join(f"{described[key]:,} {key}" for key in sizes if described[key])
        + f"; scored by {described['metric']}",
    )
    if columns := [name + f" ({count})" * (count > 1) for name, count in described["feature_columns"].items()]:
        show(f"Features: {first_few(columns, _COLUMNS_SHOWN)}")
    if described["inductive"]:
        seen = (
            f"{split} {one['nodes']:,} nodes and {one['edges']:,} edges"
            for split, one in described["inductive"].items()
        )
        show(f"The graph grows: {'; '.join(seen)}. Degree and homophily below are those of the whole graph.")
    show("")
    training = {f"  env {name}": one for name, one in described["environments"].items()}
    rows = {"train": described["by_split"]["train"], **training, **described["by_split"]}
    largest = sorted(sorted(range(len(names)), key=lambda index: -described["class_counts"][index])[:_CLASSES_SHOWN])
    classes = [f"% {names[index]}" for index in largest]
    texts = ["Split", *([described["domain"]] if "domain_values" in described else [])]
    table = plain_table(*texts, "Nodes", "Degree", "Homophily", "Classes", *classes, text_columns=len(texts))
    for name, one in rows.items():
        counts, homophily = one["class_counts"], "" if one["homophily"] is None else f"{one['homophily']:.2f}"
        shares = [f"{100 * counts[index] / one['nodes']:.1f}" for index in largest]
        table.add_row(
            *(name, one.get("domain_values"))[: len(texts)],
            *(f"{one['nodes']:,}", f"{one['mean_degree']:.1f}", homophily, str(sum(map(bool, counts))), *shares),
        )
    show(table)
    if len(names) > _CLASSES_SHOWN:
        show(f"These are the {_CLASSES_SHOWN} largest classes; --json has all.")
    if len(described["graphs"]) > 1:
        table = plain_table("Graph", "Nodes", "Edges", "Scored", text_columns=1)
        for graph in described["graphs"]:
            scored = ", ".join(f"{size:,} {split}" for split, size in graph["splits"].items())
            name = graph["name"] + " (target)" * graph["is_target"]
            table.add_row(name, f"{graph['nodes']:,}", f"{graph['edges']:,}", scored or "none")
        show("", table)
    show(*(f"Warning: {warning}" for warning in described["notes"]))
