"""The built-in samplers."""

from good_backbones import hookimpl
from good_backbones.api.hooks import Register


@hookimpl
def register_samplers(register: Register) -> None:
    register("full", f"{__name__}.full:FullBatch")
    register("saint", f"{__name__}.saint:Saint")
    register("neighbor", f"{__name__}.neighbor:Neighbor")
    register("graphs", f"{__name__}.graphs:Graphs")
