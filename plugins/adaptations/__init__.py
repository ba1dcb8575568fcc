"""The built-in adaptations."""

from good_backbones import hookimpl
from good_backbones.api.hooks import Register

_MODULES = {
    "SelfTraining": "self_training",
    "InfoMax": "info_max",
    "PriorShift": "prior_shift",
    "Tent": "tent",
    "T3A": "t3a",
    "LAME": "lame",
    "GTrans": "gtrans",
    "Matcha": "matcha",
    "A2GNN": "a2gnn",
}


@hookimpl
def register_adaptations(register: Register) -> None:
    for name, module in _MODULES.items():
        register(name, f"{__name__}.{module}:{name}")
