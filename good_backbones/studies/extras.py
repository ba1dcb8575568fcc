"""The optional libraries of studies."""

from importlib import import_module
from types import ModuleType

from ..errors import UsageError


def import_extra(module: str, extra: str, needed_for: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise UsageError(
            f"{needed_for} needs {module}, which cannot be imported ({error}). "
            f"Install the extra '{extra}' of good-backbones, or run: pip install {module}"
        ) from error
