"""The contracts of every kind of component, as checks that a plugin's own tests can run."""

from .running import Check, checks_for, parametrize_with_checks

__all__ = ["Check", "checks_for", "parametrize_with_checks"]
