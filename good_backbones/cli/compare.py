"""`goodb compare`."""

from functools import partial
from typing import Any

import click

from .options import Command, json_flag, with_flags
from .sweep import RUN_FLAGS_KEPT, STUDY_FLAGS, Launch

_AXES = (
    *("dataset", "backbone", "ood_alg", "regularizer", "adapt", "exp_round", "random_seed"),
    *("domain", "shift_type", "split_seed", "norm", "ood_param", "extra_param", "model_layer", "dim_hidden"),
    *("dropout_rate", "max_epoch", "lr", "weight_decay", "patience", "sampler", "train_bs", "num_steps"),
    *("metric", "target", "precision"),
)


@click.command("compare", cls=Command)
@with_flags([*RUN_FLAGS_KEPT, *STUDY_FLAGS], several=_AXES)
@json_flag
def command(**flags: Any) -> None:
    """Run every combination of the values given, and test the differences.

    Repeat a flag to compare its values: --backbone GCN --backbone DGAT. Regularizers and adaptations are alternatives
    too, as in --adapt none --adapt InfoMax --adapt Tent+LAME, and so are values of --set for one key.
    """
    from ..studies.comparison import compare

    if len(flags["label_column"]) > 1:  # they are predicted together, and are no axis
        flags["label_column"] = [flags["label_column"]]
    launch = Launch.take_from(flags)
    launch.show(partial(compare, **flags))
