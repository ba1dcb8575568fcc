"""`goodb export`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from .options import MODEL_FLAGS, Command, json_flag, with_flags

_FLAGS = ("trained_on", "select", "no_plugins", "plugin", "dataset_root", "offline", "device", "threads")


@click.command("export", cls=Command)
@click.argument("run_dir", type=click.Path(path_type=Path))
@click.option("--to", required=True, type=click.Path(path_type=Path), metavar="DIR", help="A new folder to write.")
@with_flags([flag for flag in MODEL_FLAGS if flag[0][0] in _FLAGS])
@json_flag
def command(run_dir: Path, to: Path, as_json: bool, **flags: Any) -> None:
    """Copy a model for others, without any row of its training data.

    RUN_DIR is a folder of `run` or `fit`. `predict`, `diagnose` and `explain` open the copy for other graphs.
    """
    from ..models.prediction import export
    from ..storage.results import FORMAT
    from .output import show, show_json

    with redirect_stdout(sys.stderr):
        facts = export(run_dir, to=to, **flags)
    if as_json:
        show_json({"format": FORMAT, **facts})
        return
    keeps, cannot = ([f"  {line}" for line in facts[key]] for key in ("keeps", "cannot"))
    show(f"Wrote {to}, without the training rows. It keeps:", *keeps, "Without those rows, it cannot:", *cannot)
