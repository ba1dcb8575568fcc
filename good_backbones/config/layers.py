"""Bring one layer of configuration into the standard form, before it is merged."""

from collections.abc import Mapping
from typing import Any

from ..errors import UsageError, suggestion
from ..registry import Catalogue, Kind
from .flags import FLAG_KEYS, NO_ADAPTATION, adapt_section, regularizer_section
from .schema import SIZE_KEYS, General
from .yaml_files import Layer, merge

SECTIONS = ("dataset", "model", "norm", "regularizer", "train", "ood", "adapt")
BY_COMPONENT = ("norm", "regularizer", "adapt")
"""The sections that hold options under the name of each component."""
SEED_KEYS = ("runs", "exp_round", "random_seed")

# Keys of GOOD's files that mean nothing here or only name places, by section.
_GOOD_ONLY = {
    "": {"task", "log_file", "ckpt_root", "ckpt_dir", "save_tag", "clean_save", "pytest", "pipeline", "num_workers"},
    "train": {"save_gap", "tr_ctn", "ctn_epoch", "epoch", "alpha", "stage_stones", "val_bs", "test_bs"},
    "model": {"dim_ffn"},
    "dataset": {"dataloader_name", "dim_node", "dim_edge", "num_classes", "num_envs"},
}


def standardise(layer: Mapping[str, Any], plugins: Catalogue) -> Layer:
    """Every section present, keys and component names in their one spelling, and GOOD's own keys gone."""
    if layer.get("task") not in (None, "train", "test"):
        raise UsageError(f"'task' is GOOD's key for train or test. Did you mean dataset.task={layer['task']}?")
    top = _clean(layer, "")
    for key in top:
        if key not in SECTIONS and key not in General.model_fields:
            hint = f"Did you mean '{FLAG_KEYS[key]}'?" if key in FLAG_KEYS else None
            raise UsageError(f"Unknown key '{key}'. {hint or suggestion(key, [*SECTIONS, *General.model_fields])}")
    top["regularizer"] = regularizer_section(top.get("regularizer") or {})
    top["adapt"] = adapt_section(top.get("adapt") or {})
    for section in SECTIONS:
        content = top.get(section) or {}
        if not isinstance(content, Mapping):
            hint = f" Did you mean '{FLAG_KEYS[section]}'?" if section in FLAG_KEYS else ""
            raise UsageError(f"'{section}' must hold keys and values, and is {content!r}.{hint}")
        top[section] = content if section in BY_COMPONENT else _clean(content, section)
    if isinstance(labels := top["dataset"].get("label_column"), list | tuple) and len(labels) < 2:
        top["dataset"]["label_column"] = labels[0] if labels else None
    top["model"] = {SIZE_KEYS.get(key, key): value for key, value in top["model"].items()}
    top["norm"] = _by_component(top["norm"], "norm", plugins)
    top["regularizer"] = _by_component(top["regularizer"], "regularizer", plugins)
    top["adapt"] = _by_component(top["adapt"], "adaptation", plugins)
    if top["ood"].get("ood_param") in (None, -1):
        top["ood"].pop("ood_param", None)
    if top["ood"].get("extra_param") is None:
        top["ood"].pop("extra_param", None)
    _keep_one_seed_key(top)
    return top


def plugin_files(layer: Mapping[str, Any]) -> list[str]:
    """Its `plugin`, which is one file or a list."""
    given = layer.get("plugin") or []
    return [str(file) for file in (given if isinstance(given, list | tuple) else [given])]


def _clean(content: Mapping[str, Any], section: str) -> Layer:
    spelt = {str(key).replace("-", "_"): value for key, value in content.items()}
    return {key: value for key, value in spelt.items() if key not in _GOOD_ONLY.get(section, ())}


def _by_component(section: Mapping[str, Any], kind: Kind, plugins: Catalogue) -> Layer:
    """Options by component name. `false` switches off a regularizer or adaptation that an earlier layer brought."""
    named: Layer = {}
    key = "adapt" if kind == "adaptation" else kind
    for name, options in section.items():
        is_none = kind == "adaptation" and str(name).lower() == NO_ADAPTATION
        name = NO_ADAPTATION if is_none else plugins.get(kind, str(name)).name
        if options is None or options is True:
            options = {}
        if not (isinstance(options, Mapping) or (options is False and kind != "norm")):
            raise UsageError(f"'{key}.{name}' must hold options, as in {key}.{name}.KEY=VALUE, and is {options!r}.")
        named = merge(named, {name: False if options is False else _clean(options, kind)})
    return named


def _keep_one_seed_key(layer: Layer) -> None:
    """A layer that chooses seeds in any way replaces the choice of earlier ones. As in GOOD, a round beats a seed."""
    given = [key for key in SEED_KEYS if layer.get(key) is not None]
    if given[:2] == ["runs", "exp_round"]:
        raise UsageError("'runs' and 'exp_round' set the same thing. Give only one.")
    chosen = {key: layer[key] for key in given[:1]}
    for key in SEED_KEYS:
        layer.pop(key, None)
    if chosen:
        layer.update(dict.fromkeys(SEED_KEYS), **chosen)
