"""Messages call a row a node. Where the rows are molecules or other whole graphs, they say that instead."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from .errors import UsageError

NODE = "node"
_QUOTED_OR_NODE = re.compile(r"((?<!\w)'[^']*'(?!\w))|(?<![\w/\\.-])([Nn])ode(?=s?(?![\w/\\]|\.\w))")


def reworded(text: str, noun: str) -> str:
    """The user's own names, which are quoted or part of a path, stay as they are."""
    if noun == NODE:
        return text
    return _QUOTED_OR_NODE.sub(lambda found: found[1] or (noun if found[2] == "n" else noun.capitalize()), text)


@contextmanager
def rewording_errors(noun: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        error.args = (reworded(str(error), noun),)
        raise
