"""`goodb audit`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from ..spreadsheets import separator_for
from .options import MODEL_FLAGS, Command, json_flag, with_flags


@click.command("audit", cls=Command)
@click.argument("run_dir", type=click.Path(path_type=Path))
@click.option("--budget", required=True, type=click.IntRange(1), metavar="N", help="How many nodes you will label.")
@click.option("--to", required=True, type=click.Path(path_type=Path), metavar="FILE", help="A .csv or .tsv to write.")
@click.option("--random_seed", type=click.IntRange(0), default=0, help="Fixes the draw. Default: 0.")
@with_flags(MODEL_FLAGS)
@json_flag
def command(run_dir: Path, to: Path, as_json: bool, **flags: Any) -> None:
    """Draw a few nodes to label, for the --labels of diagnose, predict and fit.

    RUN_DIR is a folder of `run` or `fit`. The nodes are of its test set, or of the graph that --dataset names.
    """
    separator_for(to)  # refuses a wrong name before torch is loaded
    from ..models.prediction import audit
    from ..storage.results import FORMAT
    from .output import show, show_json

    with redirect_stdout(sys.stderr):
        facts = audit(run_dir, to=to, **flags).attrs
    if as_json:
        show_json({"format": FORMAT, "to": str(to.expanduser().resolve()), **facts})
        return
    show(
        f"Wrote {facts['drawn']:,} of the {facts['nodes']:,} {facts.get('noun', 'node')}s to {to}. Fill in the labels "
        "from the top, keep the other columns, and give the file to diagnose, predict or fit as --labels."
    )
