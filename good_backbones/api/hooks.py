"""The plugin hooks, where plugins import them."""

from ..registry.hooks import *  # noqa: F403
