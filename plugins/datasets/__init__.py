"""The built-in data sets."""

from good_backbones import hookimpl
from good_backbones.api.hooks import Register


@hookimpl
def register_datasets(register: Register) -> None:
    register("SpuriousSBM", f"{__name__}.spurious_sbm:spurious_sbm")
    for name in ("Cora", "CiteSeer", "PubMed"):
        register(name, f"{__name__}.planetoid:planetoid", fixed={"name": name})
    register("OwnGraph", "good_backbones.data.own:read_own_graph")
