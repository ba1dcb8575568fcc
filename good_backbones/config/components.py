"""Which data set, backbone and algorithm a configuration names, and the presets that they bring."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..errors import UsageError
from ..registry import Catalogue, Component
from . import presets
from .layers import standardise
from .schema import IN_MEMORY, OWN_GRAPH
from .yaml_files import Layer, merge

log = logging.getLogger(__name__)

NAME_KEYS = {"dataset": "dataset_name", "model": "model_name", "ood": "ood_alg"}
_WITH_PRESETS = ("dataset", "backbone", "algorithm")


def chosen_components(layers: Sequence[Layer], plugins: Catalogue) -> tuple[str, dict[str, Component]]:
    """The data set's name, and the component of each section. Where the user names none, another's preset may."""
    user = merge(*layers)
    names = {section: user[section][key] for section, key in NAME_KEYS.items() if key in user.get(section, {})}
    found: dict[str, Component] = {}
    while len(found) < len(NAME_KEYS):
        # Named components go first, since their presets may name the others.
        section = min(
            (one for one in ("model", "ood", "dataset") if one not in found), key=lambda one: one not in names
        )
        name = str(names.get(section, presets.defaults()[section][NAME_KEYS[section]]))
        if section == "dataset":
            dataset_name, found[section] = find_dataset(name, plugins)
        else:
            found[section] = plugins.get("backbone" if section == "model" else "algorithm", name)
        preset = _standard_preset(found[section], plugins)
        names = {**{other: preset[other][key] for other, key in NAME_KEYS.items() if key in preset[other]}, **names}
    return dataset_name, {section: found[section] for section in NAME_KEYS}


def own_preset(component: Component, components: Mapping[str, Component], plugins: Catalogue) -> Layer:
    preset = _standard_preset(component, plugins)
    section = next(section for section, one in components.items() if one is component)
    if plugins.find(component.kind, str(preset[section].get(NAME_KEYS[section], component.name))) is not component:
        raise UsageError(f"The preset of {component.name} names another {component.kind}. Remove that key.")
    if refused := [key for key in ("plugin", "adapt") if preset.get(key)]:
        raise UsageError(f"The preset of {component.name} sets '{refused[0]}', which only the user can. Remove it.")
    return preset


def refuse_other_presets(components: Iterable[Component]) -> None:
    for component in components:
        if component.preset and component.kind not in _WITH_PRESETS:
            raise UsageError(
                f"The {component.kind} {component.name} is registered with a preset, which only a backbone, an "
                "algorithm or a data set can have. Give its options defaults, or pin them with fixed=."
            )


def find_dataset(name: str, plugins: Catalogue) -> tuple[str, Component]:
    if name == IN_MEMORY:
        return name, plugins.get("dataset", OWN_GRAPH)
    path = Path(name).expanduser()
    if plugins.find("dataset", name) is None:
        if path.exists():
            return str(path.resolve()), plugins.get("dataset", OWN_GRAPH)
        if path.suffix or path.name != name:
            raise UsageError(f"The data set {path} does not exist.")
    try:
        component = plugins.get("dataset", name)
    except UsageError as error:
        raise UsageError(f"{error} No folder of that name is in {Path.cwd()} either.") from None
    if component.name == OWN_GRAPH:
        raise UsageError("To use your own graph, give its path: --dataset PATH.")
    if path.is_file() or any(path.glob("[nN][oO][dD][eE][sS].*")):
        message = "'%s' is taken as the data set %s. A graph of that name is in this folder too: ./%s selects it."
        log.warning(message, name, component.name, name)
    return component.name, component


def _standard_preset(component: Component, plugins: Catalogue) -> Layer:
    try:
        return standardise(component.preset, plugins)
    except UsageError as error:
        raise UsageError(f"In the preset of {component.name}: {error}") from error
