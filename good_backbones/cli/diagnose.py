"""`goodb diagnose`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from .options import MODEL_FLAGS, Command, check_page, json_flag, labels_flag, with_flags


@click.command("diagnose", cls=Command)
@click.argument("run_dir", type=click.Path(path_type=Path))
@click.option("--to", type=click.Path(path_type=Path), metavar="F.html", help="Also write a page with plots.")
@click.option("--by", metavar="COLUMN", help="A verdict for each value of a column, or each month, week or year.")
@labels_flag
@with_flags(MODEL_FLAGS)
@json_flag
def command(run_dir: Path, to: Path | None, as_json: bool, **flags: Any) -> None:
    """Tell what moved, and how accurate a finished model is likely to be, with a few labels or none.

    RUN_DIR is a folder of `run` or `fit`. It is diagnosed on its test nodes, or on the graph that --dataset names.
    """
    check_page(to)
    from ..models.prediction import diagnose
    from .output import show_page

    with redirect_stdout(sys.stderr):
        diagnosis = diagnose(run_dir, **flags)
    show_page(
        diagnosis, lambda: diagnosis.to_html(f"{run_dir} on {flags['dataset'] or 'its own test set'}"), to, as_json
    )
