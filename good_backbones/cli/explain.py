"""`goodb explain`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from .options import MODEL_FLAGS, Command, check_page, json_flag, with_flags


@click.command("explain", cls=Command)
@click.argument("run_dir", type=click.Path(path_type=Path))
@click.option("--id", required=True, metavar="ID", help="The node, molecule or graph.")
@click.option("--about", metavar="NAME", help="A class or label. Default: the positive class, or the likeliest.")
@click.option(
    "--method", type=click.Choice(["occlusion", "gnnexplainer"]), default="occlusion", help="Default: the first."
)
@click.option("--to", type=click.Path(path_type=Path), metavar="F.html", help="Also write a page with a picture.")
@with_flags([flag for flag in MODEL_FLAGS if flag[0][0] != "adapt"])
@json_flag
def command(run_dir: Path, to: Path | None, as_json: bool, **flags: Any) -> None:
    """Tell which columns and neighbours, or atoms and bonds, most moved one prediction.

    RUN_DIR is a folder of `run` or `fit`. The id is one of its own data, or of what --dataset names.
    """
    check_page(to)
    from ..models.prediction import explain
    from .output import show_page

    with redirect_stdout(sys.stderr):
        explanation = explain(run_dir, **flags)
    show_page(explanation, explanation.to_html, to, as_json)
