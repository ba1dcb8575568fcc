"""Large tables are parsed once. Later reads come from the cache, with the messages of the first."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ... import memory
from ...api.dataset import Dataset
from ...errors import UsageError
from ..cache import Arrays, code_digest, content_digest, derived
from ..formats.packing import layout_of, pack, unpack
from ..linking import KNOWN_NODES
from . import texts
from .folder import find_table
from .options import TableOptions

LARGE_BYTES = 2**24
_LIBRARIES = ("numpy", "pandas", "pyarrow", "scipy", "scikit-learn")

Message = tuple[str, int, str]


def parsed_once(source: Any, options: TableOptions, settings: object, parse: Callable[[], Dataset]) -> Dataset:
    """`settings` is all else that `parse` depends on."""
    if not (files := _large_files(source)):
        return parse()
    fresh: list[Dataset | None] = []

    def build() -> Arrays:
        with _recording() as messages:
            dataset = parse()
        # New nodes come joined to a graph that these files say nothing of.
        fresh.append(dataset if KNOWN_NODES in dataset.info else None)
        return {} if fresh[0] is not None else pack(dataset, messages=messages)

    beside = [one.name for one in sorted(source.iterdir())] if source.is_dir() else []  # a note names some
    reader = [code_digest(), *map(version, _LIBRARIES)]
    given = {**vars(options), "offline": None, "text_model": texts.model_identity(options)}
    arrays = derived(files, (str(source), beside, given, settings, reader), build, content_digest)
    if fresh and fresh[0] is not None:
        return fresh[0]
    layout = layout_of(arrays)
    for name, level, text in () if fresh else layout["messages"]:
        logging.getLogger(name).log(level, text)
    return unpack(layout, arrays)


def _large_files(source: Any) -> list[Path]:
    if not isinstance(source, Path):
        return []
    try:
        files = [find_table(source, stem) for stem in ("nodes", "edges")] if source.is_dir() else [source]
        files = [part for one in files for part in (sorted(one.rglob("*")) or [one]) if not part.is_dir()]  # Parquet's
        for file in files:
            file.open("rb").close()
    except (OSError, UsageError):  # the parser says what is wrong
        return []
    size = sum(file.stat().st_size for file in files)
    return files if size > LARGE_BYTES or memory.is_large(size) else []


@contextmanager
def _recording() -> Iterator[list[Message]]:
    """Also what the present level hides, since a later reader may want it."""
    logger, messages = logging.getLogger(__package__), list[Message]()
    above = logger.parent or logging.root

    class Recorder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.name != texts.log.name:  # progress, and not a finding
                messages.append((record.name, record.levelno, record.getMessage()))
            if above.isEnabledFor(record.levelno):
                above.handle(record)

    before, level = (logger.handlers, logger.propagate), logger.level
    logger.handlers, logger.propagate = [Recorder()], False
    logger.setLevel(logging.INFO)
    try:
        yield messages
    finally:
        logger.handlers, logger.propagate = before
        logger.setLevel(level)
