"""Cells that list several categories, as in red|round and ['red', 'round']. Each tag is one feature."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import pyarrow.compute as pc

from .cells import in_order, is_missing, loose_key
from .table import Column, Table
from .texts import is_prose

_SEPARATORS = "|;,"
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


def find_tags(texts: Sequence[str], limit: int) -> list[str] | None:
    """The tags of a column's distinct texts, if it has such."""
    for separator in (one for one in _SEPARATORS if any(one in text for text in texts)):
        lists = [_split(text, separator) for text in texts]
        tags = in_order(list({tag for found in lists for tag in found}))
        # Unlike the parts of 'Lyon, France', tags come in any number or at any place.
        is_free = len({(at, tag) for found in lists for at, tag in enumerate(found)}) >= 1.5 * len(tags)
        if is_free and 1 < len(tags) <= min(limit, len(texts) - 1) and not is_prose(tags):
            return tags
    return None


def tags_of(texts: Sequence[str], known: Sequence[str]) -> list[list[str]]:
    """Split in the way that leaves the fewest unknown."""
    ways, names = ([_split(text, separator) for text in texts] for separator in _SEPARATORS), set(known)
    return min(ways, key=lambda lists: sum(len(tag) for found in lists for tag in found if tag not in names))


def with_tag_lists(table: Table, names: Sequence[str]) -> Table:
    """Lists that happen to be equally long were taken apart as vectors."""
    columns = dict(table.columns)
    for name in names:
        if parts := table.parts_of(name):
            columns = {key: column for key, column in columns.items() if column not in parts}
            columns[name] = Column(
                name, pc.binary_join_element_wise(*(part.texts.cast("string") for part in parts), "|")
            )
    return replace(table, columns=columns)


def _split(text: str, separator: str) -> list[str]:
    items = text.split(separator)
    if text[:1] + text[-1:] in ("[]", "()", "{}"):
        items = text[1:-1].split(separator)
        with suppress(SyntaxError, ValueError):
            items = [ast.literal_eval(item) for item in _QUOTED.findall(text)] or items
    return [loose_key(item) for item in items if not is_missing(item.strip())]
