"""`goodb predict`."""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import UsageError
from ..files import atomic_path
from ..spreadsheets import inert
from .options import MODEL_FLAGS, Command, json_flag, with_flags

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


@click.command("predict", cls=Command)
@click.argument("run_dir", type=click.Path(path_type=Path))
@click.option("--to", required=True, type=click.Path(path_type=Path), metavar="FILE", help="A .csv or .tsv to write.")
@click.option("--unfamiliarity", is_flag=True, help="Add a column for how unlike the validation nodes each node is.")
@with_flags(MODEL_FLAGS)
@json_flag
def command(run_dir: Path, to: Path, as_json: bool, **flags: Any) -> None:
    """Write each node's class and probabilities.

    RUN_DIR is one seed's folder, or the folder above it. With several seeds, their probabilities are averaged.
    """
    _check_target(to)
    from ..diagnosis.estimate import Estimate
    from ..serving.prediction import predict
    from ..storage.results import FORMAT
    from .output import show, show_json

    with redirect_stdout(sys.stderr):
        table = predict(run_dir, **flags)
    _write(table, to)
    facts = table.attrs
    if as_json:
        show_json({"format": FORMAT, "to": str(to.resolve()), "nodes": len(table), **facts})
        return
    seeds, rule = ", ".join(map(str, facts["seeds"])), facts["selection"]
    if len(facts["seeds"]) == 1:
        source = f"seed {seeds} at epoch {facts['epochs'][0]}, its best by {rule}"
    else:
        source = f"the mean probabilities of seeds {seeds}, each at its best epoch by {rule}"
    if facts.get("fitted"):
        source = f"the fit of seed{'s' * (len(facts['seeds']) > 1)} {seeds}"
    source += f", adapted by {' and '.join(facts['adapted_by'])}" * bool(facts["adapted_by"])
    show(f"Wrote {len(table):,} {'synthetic ' * facts['synthetic']}nodes to {to}, from {source}.")
    if estimate := facts.get("estimate"):
        show(f"Estimated accuracy: {Estimate(**estimate)}. Verdict: {facts['verdict']}.")
    if labelled := facts.get("labelled"):
        scores = (
            f"{name} {value:.1%}" if name == "accuracy" else f"{name} {value:.4f}"
            for name, value in facts["scores"].items()
        )
        show(f"On its {labelled:,} labelled nodes: {', '.join(scores)}.")


def _check_target(path: Path) -> None:
    if path.suffix.lower() not in _SEPARATORS or path.is_dir():
        raise UsageError(f"--to takes a file whose name ends in .csv or .tsv, and got {path}.")
    if path.stem.lower() in ("nodes", "edges") and path.exists():
        raise UsageError(f"{path} looks like one of a graph's own tables and is not overwritten. Choose another --to.")


def _write(table: "pd.DataFrame", path: Path) -> None:
    guarded = {}
    for name in table.columns.intersection(["graph", "id", "prediction", "label"]):
        cells = table[name].astype(str).tolist()
        if (safe := list(map(inert, cells))) != cells:
            guarded[name] = safe
            log.warning("In the column '%s', text that a spreadsheet would run as a formula has a ' before it.", name)
    try:
        with atomic_path(path) as temporary:
            table.assign(**guarded).to_csv(temporary, sep=_SEPARATORS[path.suffix.lower()], index=False)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another --to.") from error
