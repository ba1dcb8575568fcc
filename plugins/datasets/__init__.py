"""The built-in data sets."""

from good_backbones import hookimpl
from good_backbones.api.hooks import Register


@hookimpl
def register_datasets(register: Register) -> None:
    register("SpuriousSBM", f"{__name__}.spurious_sbm:spurious_sbm")
