"""`goodb compare`."""

import sys
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from ..errors import UsageError
from .options import Command, json_flag, with_flags
from .sweep import RUN_FLAGS_KEPT, STUDY_FLAGS, Launch, carry_out

_LISTS = {
    "dataset": "datasets",
    "backbone": "backbones",
    "ood_alg": "algorithms",
    "regularizer": "regularizers",
    "adapt": "adaptations",
}
_OPTIONS = (
    *("domain", "shift_type", "split_seed", "norm", "ood_param", "extra_param", "model_layer", "dim_hidden"),
    *("dropout_rate", "max_epoch", "lr", "weight_decay", "patience", "sampler", "train_bs", "num_steps"),
    *("metric", "target"),
)


@click.command("compare", cls=Command)
@with_flags([*RUN_FLAGS_KEPT, *STUDY_FLAGS], several=(*_LISTS, *_OPTIONS, "exp_round", "random_seed"))
@json_flag
def command(**flags: Any) -> None:
    """Run every combination of the values given, and test the differences.

    Repeat a flag to compare its values: --backbone GCN --backbone DGAT. Regularizers and adaptations are alternatives
    too, as in --adapt none --adapt InfoMax --adapt Tent+LAME, and so are values of --set for one key.
    """
    from ..studies.plan import make_plan
    from ..studies.spec import checked_study

    launch = Launch.take_from(flags)
    with redirect_stdout(sys.stderr):
        plan = make_plan(checked_study(_study(flags)), Path.cwd())
    carry_out(plan, launch, "compare")


def _study(flags: dict[str, Any]) -> dict[str, Any]:
    """The study file that says the same as the flags."""
    from ..config import layer_from_flags
    from ..studies.settings import dotted, flatten

    study = {"title": "Comparison", "baseline": flags.pop("baseline"), **_seeds(flags)}
    study.update({axis: list(flags.pop(flag)) for flag, axis in _LISTS.items()})
    values: dict[str, list[Any]] = defaultdict(list)
    for assignment in flags.pop("set"):
        for key, value in flatten(layer_from_flags({"set": assignment})).items():
            values[key].append(value)
    for flag, given in flags.items():
        if given not in (None, ()):
            values[dotted(flag)] += given if flag in _OPTIONS else [given]
    study["settings"] = {key: listed[0] for key, listed in values.items() if len(listed) == 1}
    study["options"] = {key: listed for key, listed in values.items() if len(listed) > 1}
    return study


def _seeds(flags: dict[str, Any]) -> dict[str, Any]:
    from ..config import load_yaml
    from ..config.schema import seed_of_round

    runs, rounds, seeds = (flags.pop(name) for name in ("runs", "exp_round", "random_seed"))
    if (runs is not None) + bool(rounds) + bool(seeds) > 1:
        raise UsageError("--runs, --exp_round and --random_seed set the same thing. Give only one.")
    if any(number < 1 for number in rounds):
        raise UsageError("Rounds start at 1.")
    if rounds or seeds:
        return {"seeds": [*seeds, *map(seed_of_round, rounds)]}
    if runs is None and flags["config_path"]:
        runs = load_yaml(Path(flags["config_path"])).get("runs")
    return {"runs": runs}
