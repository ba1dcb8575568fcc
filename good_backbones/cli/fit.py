"""`goodb fit`."""

import time
from typing import Any

import click

from .options import DATA_FLAGS, PLUGIN_FLAG, RUN_FLAGS, SET_FLAG, Command, Flag, json_flag, labels_flag, with_flags
from .sweep import STUDY_FLAGS, slurm_options

_OWN: dict[str, dict[str, Any]] = {
    "select": {
        "type": click.Choice(["id_val", "ood_val"]),
        "help": "With id_val, no OOD label is used. Default: ood_val, if any.",
    },
    "time_limit": {
        "type": float,
        "metavar": "SECONDS",
        "help": "Give the best model found by then. The same command goes on.",
    },
    "jobs": {"type": click.IntRange(1), "metavar": "N", "help": "Train so many candidates at a time, in workers."},
    "executor": {"type": click.Choice(["local", "ray", "slurm"]), "help": "Where workers run. Default: none."},
}
_FLAGS: list[Flag] = [
    *DATA_FLAGS,
    *(flag for flag in RUN_FLAGS if flag[0][0] not in _OWN),
    *(((name,), settings) for name, settings in _OWN.items()),
    *(flag for flag in STUDY_FLAGS if flag[0][0] in ("address", "slurm")),
    PLUGIN_FLAG,
    SET_FLAG,
]


@click.command("fit", cls=Command)
@labels_flag
@click.option("--final", is_flag=True, help="Then train the chosen models again on every label, to deploy them.")
@with_flags(_FLAGS)
@json_flag
def command(as_json: bool, slurm: tuple[str, ...], **flags: Any) -> None:
    """Find the best model under a shift, and estimate its accuracy, with few of the target's labels or none.

    Give a graph, and either --domain or --target.
    """
    started = time.time()
    from ..models.fit import fit
    from .output import progress_bars, show_result

    with progress_bars() as bars:
        tasks: dict[str, Any] = {}

        def progress(name: str, done: int, total: int) -> None:
            if name not in tasks:
                tasks[name] = bars.add_task(name, status="")
            bars.update(tasks[name], completed=done, total=total)

        result = fit(progress=progress, started=started, slurm=slurm_options(slurm), **flags)
    show_result(result, as_json)
