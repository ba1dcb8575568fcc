"""Refuse YAML that would exhaust the memory or the stack, or whose non-breaking spaces change its meaning."""

import re

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from ..errors import UsageError

MAX_DEPTH = 50
MAX_CHARACTERS = 5_000_000
"""With aliases and includes written out."""

_SPACE = "[\u00a0\u2007\u202f]"
_IN_LINE = re.compile(rf"(^[ -]*|: *){_SPACE}|{_SPACE} *:")
_AT_AN_END = re.compile(rf"^-?{_SPACE}|{_SPACE}$")
_AFTER_KEY = re.compile(rf"(^|\s)[\w.-]+:{_SPACE}")
_REMEDY = "has a non-breaking space, which YAML does not read as a space. Type an ordinary one in its place."


def checked_size(root: Node, where: str) -> int:
    """About how many characters the document has once its aliases are written out."""
    known: dict[int, tuple[int, int]] = {}

    def measure(node: Node, depth: int) -> tuple[int, int]:
        """Size and height. An alias is the node that it names, so each is measured once."""
        if isinstance(node, ScalarNode):
            return len(node.value) + 2, 0
        if depth > MAX_DEPTH:
            raise too_deep(where)
        if id(node) not in known:
            children = [part for pair in node.value for part in pair] if isinstance(node, MappingNode) else node.value
            sizes, heights = zip((2, 0), *(measure(child, depth + 1) for child in children), strict=True)
            known[id(node)] = sum(sizes), max(heights) + 1
            _refuse_non_breaking_spaces(node, where)
        return known[id(node)]

    _refuse_as_text(root, where)
    size, height = measure(root, 0)
    if height > MAX_DEPTH:
        raise too_deep(where)
    if size > MAX_CHARACTERS:
        raise too_large(where)
    return size


def too_deep(where: str) -> UsageError:
    return UsageError(f"{where} is nested deeper than the limit of {MAX_DEPTH} levels. Check its brackets and aliases.")


def too_large(where: str) -> UsageError:
    return UsageError(
        f"{where} is over the limit of {MAX_CHARACTERS:,} characters, with its aliases and includes written out. "
        "Check that it is the right file, and repeat less."
    )


def non_breaking_space_hint(text: str) -> str:
    """For the end of a syntax error."""
    lines = (number for number, line in enumerate(text.splitlines(), start=1) if _IN_LINE.search(line))
    return f" Line {number} {_REMEDY}" if (number := next(lines, None)) else ""


def _refuse_non_breaking_spaces(node: Node, where: str) -> None:
    if not isinstance(node, MappingNode):
        for item in node.value:
            _refuse_as_text(item, where)
        return
    for key, value in node.value:
        _refuse_as_text(key, where)
        if value.start_mark.line != key.start_mark.line:  # beside its key, it is meant as text
            _refuse_as_text(value, where)


def _refuse_as_text(node: Node, where: str) -> None:
    """Unquoted text that would be a key, or a key with its value, if its spaces were ordinary."""
    if isinstance(node, ScalarNode) and not node.style and any(p.search(node.value) for p in (_AT_AN_END, _AFTER_KEY)):
        raise UsageError(f"{where}, line {node.start_mark.line + 1}: {node.value[:60]!r} {_REMEDY}")
