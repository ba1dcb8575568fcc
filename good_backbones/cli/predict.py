"""`goodb predict`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from ..spreadsheets import separator_for
from .options import MODEL_FLAGS, Command, json_flag, labels_flag, with_flags


@click.command("predict", cls=Command)
@click.argument("run_dir", type=click.Path(path_type=Path))
@click.option("--to", required=True, type=click.Path(path_type=Path), metavar="FILE", help="A .csv or .tsv to write.")
@click.option("--unfamiliarity", is_flag=True, help="Add a column for how unlike the validation nodes each node is.")
@labels_flag
@click.option("--coverage", type=float, metavar="SHARE", help="Add conformal sets or intervals that hold so often.")
@click.option("--by_class", is_flag=True, help="Reach that coverage for each class.")
@click.option(
    "--alerts", type=int, metavar="N", help="Add the column alert, for the N likeliest of the positive class."
)
@click.option("--min_precision", type=float, metavar="SHARE", help="Or for as many as keep this expected precision.")
@click.option("--min_recall", type=float, metavar="SHARE", help="Or for as few as reach this expected recall.")
@with_flags(MODEL_FLAGS)
@json_flag
def command(run_dir: Path, to: Path, dataset: str | None, as_json: bool, **flags: Any) -> None:
    """Write each node's prediction.

    RUN_DIR is one seed's folder, or the folder above it. With several seeds, their predictions are averaged.
    --labels recalibrate them, or else calibrate the --coverage.
    """
    separator_for(to)  # refuses a wrong name before torch is loaded
    from ..evaluation.diagnosis.estimate import Estimate
    from ..models.trained import load
    from ..nouns import reworded
    from ..storage.results import FORMAT, MetricFacts
    from .output import show, show_json

    own = ("unfamiliarity", "labels", "coverage", "by_class", "alerts", "min_precision", "min_recall")
    asked = {name: flags.pop(name) for name in own}
    with redirect_stdout(sys.stderr):
        facts = (model := load(run_dir, **flags)).write_predictions(to, dataset, **asked)
    if as_json:
        show_json({"format": FORMAT, **facts})
        return
    seeds, selection = ", ".join(map(str, facts["seeds"])), facts["selection"]
    if len(facts["seeds"]) == 1:
        source = f"seed {seeds} at epoch {facts['epochs'][0]}, its best by {selection}"
    else:
        source = f"the mean of seeds {seeds}, each at its best epoch by {selection}"
    if facts.get("fitted"):
        source = f"the fit of seed{'s' * (len(facts['seeds']) > 1)} {seeds}"
    source += f", adapted by {' and '.join(facts['adapted_by'])}" * bool(facts["adapted_by"])
    source += ", recalibrated with the labels" * facts.get("labels", {}).get("recalibrated", False)
    show(f"Wrote {facts['nodes']:,} {'synthetic ' * facts['synthetic']}{model.noun}s to {to}, from {source}.")
    if estimate := facts.get("estimates", {}).get(model.task.metric):
        metric = MetricFacts.of(model.record)
        show(f"Estimated {metric.noun}: {Estimate(**estimate).text(metric)}. Verdict: {facts['verdict']}.")
    for note in (note for part in ("labels", "conformal", "alerts") for note in facts.get(part, {}).get("notes", ())):
        show(reworded(note, model.noun))
    if labelled := facts.get("labelled"):
        assert model.task.scorer is not None
        about = f" of '{facts['positive_class']}'" * bool(model.task.scorer.is_binary and facts["positive_class"])
        scores = (
            f"{name} {value:.1%}"
            if name == "accuracy"
            else f"{name}{about} {MetricFacts(name, is_share=False).text(value)}"
            for name, value in facts["scores"].items()
        )
        show(f"On its {labelled:,} labelled {model.noun}s: {', '.join(scores)}.")
