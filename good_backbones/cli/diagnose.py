"""`goodb diagnose`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from ..errors import UsageError
from ..files import write_text
from .options import MODEL_FLAGS, Command, json_flag, labels_flag, with_flags


@click.command("diagnose", cls=Command)
@click.argument("run_dir", type=click.Path(path_type=Path))
@click.option("--to", type=click.Path(path_type=Path), metavar="F.html", help="Also write a page with plots.")
@labels_flag
@with_flags(MODEL_FLAGS)
@json_flag
def command(run_dir: Path, to: Path | None, as_json: bool, **flags: Any) -> None:
    """Tell what moved, and how accurate a finished model is likely to be, with a few labels or none.

    RUN_DIR is a folder of `run` or `fit`. It is diagnosed on its test nodes, or on the graph that --dataset names.
    """
    if to and (to.suffix.lower() not in (".html", ".htm") or to.is_dir()):
        raise UsageError(f"--to takes a file whose name ends in .html, and got {to}.")
    from ..models.prediction import diagnose
    from .output import show, show_json

    with redirect_stdout(sys.stderr):
        diagnosis = diagnose(run_dir, **flags)
    if to:
        try:
            write_text(to.expanduser(), diagnosis.to_html(f"{run_dir} on {flags['dataset'] or 'its own test set'}"))
        except OSError as error:
            raise UsageError(f"Cannot write {to}: {error.strerror}. Choose another --to.") from error
    if as_json:
        show_json(diagnosis.to_dict())
        return
    show(*diagnosis.blocks(), *([f"Wrote {to}"] if to else []))
