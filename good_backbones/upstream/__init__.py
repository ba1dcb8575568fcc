"""Run the registered backbones inside GOOD's own pipeline. GOOD is imported only when `install` is called."""

from .installation import install

__all__ = ["install"]
