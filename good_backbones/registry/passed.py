"""A backbone passed in Python. It is saved as a plugin file, so that workers and later processes have it too."""

import json
import logging
import pickle
import re
import sys
import uuid
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import UsageError, explained
from ..files import atomic_path
from .component import SAVED_BACKBONE, Component, definition_of
from .snapshots import Snapshot

log = logging.getLogger(__name__)

Factory = Callable[..., Any]

REMEDY = "In Python, give the class again: good_backbones.load(folder, backbone=TheClass)."

_originals: dict[str, Factory] = {}
"""What was passed in this process, by digest."""


@dataclass(frozen=True, eq=False)
class PassedBackbone(Component):
    digest: str = ""
    python: str = ""
    pickled: bytes = b""

    @classmethod
    def read(cls, path: Path, content: bytes) -> "PassedBackbone":
        line, _, pickled = content.partition(b"\n")
        try:
            return cls("backbone", target=str(path), package="Python", pickled=pickled, **json.loads(line))
        except (ValueError, TypeError) as error:
            raise UsageError(f"{path} is damaged. {REMEDY}") from error

    @property
    def factory(self) -> Factory:
        """The user's own object, or a copy as it was if that or anything it refers to has since been redefined."""
        if (original := _originals.get(self.digest)) is not None:
            with suppress(Exception):
                if not self.pickled or Snapshot.of(original).pickled == self.pickled:
                    return original
        if not self.pickled:
            raise UsageError(
                f"{self.name} could not be saved, so only the process that it was passed in has it. {REMEDY} "
                "For a comparison, register it in a plugin file."
            )
        if self.python != sys.implementation.cache_tag:
            raise UsageError(f"{self.name} was saved by {self.python}, whose code this Python cannot run. {REMEDY}")
        try:
            return pickle.loads(self.pickled)
        except Exception as error:
            raise UsageError(
                f"{self.name} cannot be loaded from {self.target}: {explained(error)}\n{REMEDY}"
            ) from error

    @property
    def source_digest(self) -> str:
        return self.digest


def name_for(factory: Factory, is_taken: Callable[[str], Any], others: Container[str] = ()) -> str:
    """Its own name. A class named as a registered backbone, such as GCN, becomes MyGCN."""
    factory = definition_of(factory)
    own = re.sub(r"\W", "", getattr(factory, "__name__", type(factory).__name__).replace("<lambda>", "Backbone"))
    name = stem = f"My{own}" if is_taken(own) else own
    number = 1
    while is_taken(name) or name.lower() in others:
        name = f"{stem}{(number := number + 1)}"
    return name


def save_backbone(factory: Factory, name: str, folder: Path) -> Path:
    """A file named by its content. What cannot be saved cannot be recognised either, and gets a new name each time."""
    try:
        snapshot = Snapshot.of(factory)
        pickle.loads(pickled := snapshot.pickled)
    except Exception as error:
        log.warning("%s cannot be saved (%s). Each call trains it anew, and only this process has it.", name, error)
        pickled, digest = b"", uuid.uuid4().hex[:16]
    else:
        digest = snapshot.digest(getattr(definition_of(factory), "__module__", None) or "__main__")
    _originals[digest] = factory
    header = json.dumps({"name": name, "digest": digest, "python": sys.implementation.cache_tag})
    path = folder / f"{name}_{digest}{SAVED_BACKBONE}"
    try:
        with atomic_path(path) as temporary:
            temporary.write_bytes(header.encode() + b"\n" + pickled)
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from error
    return path
