"""`goodb data describe`, `download` and `export`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import UsageError
from .options import CONFIG_FLAGS, DATA_FLAGS, Command, json_flag, with_flags

if TYPE_CHECKING:
    from ..api.dataset import Dataset
    from ..config import Config

data_flags = with_flags([*DATA_FLAGS, *CONFIG_FLAGS])


@click.group("data")
def command() -> None:
    """Inspect, fetch or write out a data set with its split."""


@command.command(cls=Command)
@data_flags
@json_flag
def describe(as_json: bool, **flags: Any) -> None:
    """Show sizes, environments, class balance, degree and homophily per split."""
    from ..data.description import describe
    from .output import show_result

    with redirect_stdout(sys.stderr):
        description = describe(**flags)
    show_result(description, as_json)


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
    from ..data.formats.export import export_npz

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
