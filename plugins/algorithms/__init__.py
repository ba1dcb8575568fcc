"""The built-in algorithms."""

from good_backbones import hookimpl
from good_backbones.api.hooks import Register

_MODULES = {
    "ERM": "erm",
    "IRM": "irm",
    "VREx": "vrex",
    "GroupDRO": "group_dro",
    "Coral": "coral",
    "DANN": "dann",
    "Mixup": "mixup",
    "EERM": "eerm",
    "SRGNN": "srgnn",
    "CIA": "cia",
    "GSAT": "gsat",
    "DIR": "causal_parts",
    "CIGA": "causal_parts",
}


@hookimpl
def register_algorithms(register: Register) -> None:
    for name, module in _MODULES.items():
        register(name, f"{__name__}.{module}:{name}")
    register("CIA-LRA", f"{__name__}.cia_lra:LocalizedCIA")
