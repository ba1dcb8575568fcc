"""The built-in regularizers."""

from good_backbones import hookimpl
from good_backbones.api.hooks import Register


@hookimpl
def register_regularizers(register: Register) -> None:
    register("Mahalanobis", f"{__name__}.energies:Mahalanobis")
    register("Dirichlet", f"{__name__}.energies:Dirichlet")
    register("DropEdge", f"{__name__}.drop_edge:DropEdge")
    register("Consistency", f"{__name__}.consistency:Consistency")
    register("SWAD", f"{__name__}.swad:SWAD")
