"""The built-in norms."""

from good_backbones import hookimpl
from good_backbones.api.hooks import Register


@hookimpl
def register_norms(register: Register) -> None:
    register("BatchNorm", "good_backbones.nn:BatchNorm", aliases=["batch_norm"])
    register("PairNorm", f"{__name__}.pair_norm:PairNorm")
    register("DGN", f"{__name__}.group_norm:DifferentiableGroupNorm")
    register("none", "good_backbones.nn:NoNorm")
