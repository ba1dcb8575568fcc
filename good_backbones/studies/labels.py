"""What a cell is called in files, flags and reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import UsageError, suggestion
from .settings import as_text, dotted, short

METHOD_AXES = ("backbone", "algorithm", "regularizer", "adaptation")
AXES = ("dataset", *METHOD_AXES)
METHOD = "method"
"""The axis of a study that lists named methods in place of the METHOD_AXES."""
NONE = "none"
"""The label of no regularizer, and of no adaptation."""
_AXIS_OF_FLAG = {"ood_alg": "algorithm", "adapt": "adaptation"}
BEST = "best"
"""The baseline that stands for each table's first rank."""


@dataclass(frozen=True)
class Labels:
    dataset: str
    backbone: str
    algorithm: str
    regularizer: str = NONE
    options: Mapping[str, Any] = field(default_factory=dict)
    """The cell's value on each further axis, by dotted key."""
    adaptation: str = NONE
    name: str = ""
    """The label of a named method, which stands for its four components."""

    @property
    def table(self) -> str:
        """Cells are compared only with those that share this."""
        return ", ".join([self.dataset, *(_option(k, v) for k, v in self.options.items() if k.startswith("dataset."))])

    @property
    def parts(self) -> dict[str, str]:
        """The label on each axis that tells the cells of one table apart."""
        options = {key: _option(key, value) for key, value in self.options.items() if not key.startswith("dataset.")}
        return {**self.method_axes, **options}

    @property
    def method_axes(self) -> dict[str, str]:
        return {METHOD: self.name} if self.name else {axis: getattr(self, axis) for axis in METHOD_AXES}

    @property
    def method(self) -> str:
        return join_parts(self.parts)

    def matches(self, conditions: Mapping[str, Any]) -> bool:
        """Each condition names an axis, and gives a label or a list of them."""
        own = {**{axis: getattr(self, axis) for axis in AXES}, **self.method_axes, **self.options}
        for key, wanted in conditions.items():
            axis = _AXIS_OF_FLAG.get(key) or (key if key in (*AXES, METHOD) else dotted(str(key)))
            choices = [wanted, *wanted] if isinstance(wanted, list) else [wanted]
            if axis not in own or not any(_same(own[axis], choice) for choice in choices):
                return False
        return True


def join_parts(parts: Mapping[str, str]) -> str:
    named = [parts[axis] for axis in ("backbone", "regularizer", "algorithm", "adaptation") if axis in parts]
    others = [label for axis, label in parts.items() if axis not in METHOD_AXES]
    return ", ".join(filter(None, [" + ".join(label for label in named if label != NONE), *others]))


def meanings(cells: Sequence[Mapping[str, str]]) -> dict[str, dict[str, str]]:
    """The axis and label that each name, in lower case, stands for.

    `none` stands for every axis that has it, and `adaptation=none` for one.
    """
    pairs = dict.fromkeys(pair for cell in cells for pair in cell.items())
    found = {
        name.lower(): {axis: label} for axis, label in pairs for name in (f"{axis}={label}", f"{axis}: {label}", label)
    }
    if without := {axis: label for axis, label in pairs if label == NONE}:
        found[NONE] = without
    return found


def parse_baseline(name: str | None, cells: list[Labels]) -> dict[str, str]:
    """The labels that `name` fixes, by axis. It is one label, several joined by +, or a whole row's name."""
    if not name or name == BEST:
        return {}
    known = meanings([cell.parts for cell in cells])
    if name.lower() in known:
        return known[name.lower()]
    if row := next((cell for cell in cells if cell.method.lower() == name.lower()), None):
        return row.parts
    words, named = [word.strip() for word in name.split("+")], []
    while words:
        # The longest first, since a label such as Tent+LAME has a + of its own.
        count = next((n for n in range(len(words), 0, -1) if "+".join(words[:n]).lower() in known), 0)
        if not count:
            labels = {label for meaning in known.values() for label in meaning.values()}
            raise UsageError(f"The baseline '{words[0]}' is not in this study. {suggestion(words[0], labels)}")
        named.append("+".join(words[:count]).lower())
        del words[:count]
    fixed: dict[str, str] = {}
    for word in sorted(named, key=lambda word: word == NONE):
        if known[word].keys() <= fixed.keys():
            raise UsageError(f"The baseline '{name}' has two labels of one axis. Give one backbone, one algorithm.")
        fixed = {**known[word], **fixed}
    return fixed


def _option(key: str, value: Any) -> str:
    return f"{short(key)}={as_text(value)}"


def _same(own: Any, wanted: Any) -> bool:
    return own == wanted or as_text(own).lower() == as_text(wanted).lower()
