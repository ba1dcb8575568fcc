"""Merge defaults, presets, the user's file and flags into one checked configuration."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..api.options import Count, DropRate
from ..errors import UsageError
from ..registry import Catalogue, Component, catalogue
from ..registry.component import REQUIRED
from . import presets
from .flags import layer_from_flags
from .layers import SECTIONS, plugin_files, standardise
from .schema import IN_MEMORY, OWN_GRAPH, SIZE_KEYS, Choice, Config, Data, General, Section, Training
from .validation import checked_choice, checked_section, named_extra_params, option_keys
from .yaml_files import Layer, load_yaml, merge

log = logging.getLogger(__name__)

_NAME_KEYS = {"dataset": "dataset_name", "model": "model_name", "ood": "ood_alg"}
_COMMON_KEYS = {"dataset": {"dataset_name", *Data.model_fields}, "model": {"model_name", "norm"}, "ood": {"ood_alg"}}
_SAMPLER_KEYS = ("train_bs", "num_steps", "walk_length", "sample_coverage")


class _Sizes(Section):
    """Checked for every backbone, since a plain module's signature gives no ranges."""

    model_layer: Count | None = None
    dim_hidden: Count | None = None
    dropout_rate: DropRate | None = None


def resolve_flags(flags: Mapping[str, Any]) -> Config:
    """The configuration that the flags of `run` describe, `config_path` among them."""
    rest = dict(flags)
    path = rest.pop("config_path", None)
    return resolve(load_yaml(Path(path)) if path else {}, layer_from_flags(rest))


def resolve(*user_layers: Mapping[str, Any]) -> Config:
    """The configuration that the layers describe. Later ones win, and all win over defaults and presets."""
    given = (file for layer in user_layers for file in plugin_files(layer))
    files = list(dict.fromkeys(str(Path(file).expanduser().resolve()) for file in given))
    plugins = catalogue(files)
    layers = [standardise(layer, plugins) for layer in user_layers]
    defaults = presets.defaults()
    names = {section: str(merge(defaults, *layers)[section][key]) for section, key in _NAME_KEYS.items()}
    dataset_name, dataset = _find_dataset(names["dataset"], plugins)
    backbone, algorithm = plugins.get("backbone", names["model"]), plugins.get("algorithm", names["ood"])
    components = {"dataset": dataset, "model": backbone, "ood": algorithm}

    for layer in layers:
        _drop_options_of_replaced(layer, components, plugins)
        _name_extra_params(layer["ood"], algorithm)
        _choose_sampler(layer["train"], algorithm)
    user = merge(standardise({}, plugins), *layers)
    _drop_sizes_not_taken(user["model"], backbone)

    data = _data(user["dataset"], dataset, plugins)
    facts = {"dataset": dataset.name, "backbone": backbone.name, "ood_alg": algorithm.name, **data.model_dump()}
    shipped = [standardise(preset, plugins) for preset in presets.matching(facts, backbone.preset)]
    for preset in shipped:
        _choose_sampler(preset["train"], algorithm)
        _keep_what_applies(preset, components)
    merged = merge({"model": _default_sizes(defaults["model"], backbone)}, *shipped, user)
    checked_section(_Sizes, {key: merged["model"].get(key) for key in _Sizes.model_fields}, "model.")

    general = {key: value for key, value in merged.items() if key not in SECTIONS and value is not None}
    merged["dataset"].update(data.model_dump())
    brought = {name for preset in shipped for name in preset["regularizer"]}
    return Config(
        dataset_name=dataset_name,
        data=data,
        dataset=_choice(merged, "dataset", dataset),
        backbone=_choice(merged, "model", backbone),
        norm=_norm(merged, user, backbone, plugins),
        regularizers=tuple(
            checked_choice(plugins.get("regularizer", name), options, f"regularizer.{name}.")
            for name, options in sorted(merged["regularizer"].items())
            if options is not False
        ),
        algorithm=_choice(merged, "ood", algorithm),
        train=_training(merged, layers[-1]["train"] if layers else {}, algorithm),
        general=checked_section(General, {**general, "plugin": files}, ""),
        switched_off=tuple(sorted(name for name in brought if merged["regularizer"][name] is False)),
    )


def _find_dataset(name: str, plugins: Catalogue) -> tuple[str, Component]:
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
    return component.name, component


def _drop_options_of_replaced(layer: Layer, components: Mapping[str, Component], plugins: Catalogue) -> None:
    """A file written for one component still serves when a flag names another, less the options that do not carry."""
    for section, component in components.items():
        name = layer[section].get(_NAME_KEYS[section])
        earlier = plugins.find(component.kind, str(name))
        if earlier is None or earlier is component:
            continue
        for key in [*option_keys(earlier), "extra_param"]:
            carries = key in _COMMON_KEYS[section] or key in option_keys(component)
            if key in layer[section] and not carries:
                log.warning("%s.%s was set for %s and does not apply to %s.", section, key, name, component.name)
                del layer[section][key]


def _name_extra_params(ood: Layer, algorithm: Component) -> None:
    if getattr(algorithm.factory, "extra_params", ()) and "extra_param" in ood:
        for name, value in named_extra_params(algorithm, ood.pop("extra_param")).items():
            ood.setdefault(name, value)


def _choose_sampler(train: Layer, algorithm: Component) -> None:
    if train.get("train_bs") is not None and not getattr(algorithm.factory, "full_batch_only", False):
        train.setdefault("sampler", "saint")


def _drop_sizes_not_taken(model: Layer, backbone: Component) -> None:
    """These three are given to many backbones at once, in GOOD's files and in studies, so this only warns."""
    for argument, key in SIZE_KEYS.items():
        if argument not in backbone.options and model.pop(key, None) is not None:
            log.warning("%s has no argument '%s', so %s does not apply to it.", backbone.name, argument, key)


def _default_sizes(defaults: Layer, backbone: Component) -> Layer:
    return {
        key: defaults[key] if option.default in (REQUIRED, None) else option.default
        for key, option in option_keys(backbone).items()
        if key in SIZE_KEYS.values()
    }


def _keep_what_applies(preset: Layer, components: Mapping[str, Component]) -> None:
    """A data set's preset is written for many backbones, and each takes the options that it has."""
    for section, component in components.items():
        valid = _COMMON_KEYS[section] | option_keys(component).keys()
        preset[section] = {key: value for key, value in preset[section].items() if key in valid}


def _data(section: Layer, dataset: Component, plugins: Catalogue) -> Data:
    values = {key: option.default for key, option in dataset.options.items() if option.default is not REQUIRED}
    values.update({key: value for key, value in section.items() if value is not None})
    values = {key: value for key, value in values.items() if key in Data.model_fields}
    if values.get("domain") is not None:
        values["domain"] = str(values["domain"])
        values["shift_type"] = values.get("shift_type") or "covariate"
    if values.get("target") is not None:
        values["target"] = str(values["target"])
        # A data set with an option of this name, as ArnetMiner has, reads it itself.
        if not dataset.declares("target") and values["target"] != IN_MEMORY:
            values["target"] = _find_dataset(values["target"], plugins)[0]
    data = checked_section(Data, values, "dataset.")
    if data.generate and not dataset.declares("generate"):
        raise UsageError(f"--generate rebuilds a GOOD data set from its raw files; {dataset.name} has no such choice.")
    return data


def _choice(merged: Layer, section: str, component: Component) -> Choice:
    common = _COMMON_KEYS[section]
    values = {key: value for key, value in merged[section].items() if key not in common or key in component.options}
    return checked_choice(component, values, f"{section}.", common)


def _norm(merged: Layer, user: Layer, backbone: Component, plugins: Catalogue) -> Choice | None:
    """The norm that was asked for, or else the default in the backbone's signature if that is a registered one."""
    name = merged["model"].get("norm")
    if not name and callable(default := backbone.default_of("norm")):
        name = next((norm.name for norm in plugins.components("norm") if norm.factory is default), None)
    component = plugins.get("norm", str(name)) if name else None
    for other, options in user["norm"].items():
        if options and (component is None or other != component.name):
            raise UsageError(f"norm.{other} has options, but that norm is not in use. Add --norm {other}.")
    if component is None:
        return None
    return checked_choice(component, merged["norm"].get(component.name, {}), f"norm.{component.name}.")


def _training(merged: Layer, last_layer: Layer, algorithm: Component) -> Training:
    train = checked_section(Training, merged["train"], "train.")
    if train.sampler == "saint":
        if getattr(algorithm.factory, "full_batch_only", False):
            raise UsageError(f"{algorithm.name} trains on the whole graph and cannot use --sampler saint.")
        depth = merged["model"].get("model_layer") or 2
        return train.model_copy(update={"train_bs": train.train_bs or 4096, "walk_length": train.walk_length or depth})
    unused = {key: Training.model_fields[key].default for key in _SAMPLER_KEYS}
    for key, default in unused.items():
        if last_layer.get(key, default) != default:
            log.warning("Training is full batch, so train.%s does not apply.", key)
    return train.model_copy(update=unused)
