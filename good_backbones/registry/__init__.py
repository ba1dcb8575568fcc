"""Discovery of plugins, and the catalogue of what they register."""

from .catalogue import Catalogue, catalogue
from .component import KINDS, Component, Kind, Option

__all__ = ["KINDS", "Catalogue", "Component", "Kind", "Option", "catalogue"]
