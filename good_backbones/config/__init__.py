"""Configuration: YAML files, flags and presets, merged and checked into one `Config`."""

from .flags import layer_from_flags
from .resolve import resolve, resolve_flags
from .schema import IN_MEMORY, OWN_GRAPH, Choice, Config, Training
from .yaml_files import dump_yaml, load_yaml, merge, read_yaml

__all__ = [
    "IN_MEMORY",
    "OWN_GRAPH",
    "Choice",
    "Config",
    "Training",
    "dump_yaml",
    "layer_from_flags",
    "load_yaml",
    "merge",
    "read_yaml",
    "resolve",
    "resolve_flags",
]
