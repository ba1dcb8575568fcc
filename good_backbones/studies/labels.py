"""What a cell is called in files, flags and reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import UsageError, suggestion
from .settings import as_text, dotted, short

METHOD_AXES = ("backbone", "algorithm", "regularizer")
AXES = ("dataset", *METHOD_AXES)
NO_REGULARIZER = "none"
BEST = "best"
"""The baseline that stands for each table's first rank."""


@dataclass(frozen=True)
class Labels:
    dataset: str
    backbone: str
    algorithm: str
    regularizer: str = NO_REGULARIZER
    options: Mapping[str, Any] = field(default_factory=dict)
    """The cell's value on each further axis, by dotted key."""

    @property
    def table(self) -> str:
        """Cells are compared only with those that share this."""
        return ", ".join([self.dataset, *(_option(k, v) for k, v in self.options.items() if k.startswith("dataset."))])

    @property
    def parts(self) -> dict[str, str]:
        """The label on each axis that tells the cells of one table apart."""
        options = {key: _option(key, value) for key, value in self.options.items() if not key.startswith("dataset.")}
        return {**{axis: getattr(self, axis) for axis in METHOD_AXES}, **options}

    @property
    def method(self) -> str:
        return join_parts(self.parts)

    def matches(self, conditions: Mapping[str, Any]) -> bool:
        """Each condition names an axis, and gives a label or a list of them."""
        own = {**{axis: getattr(self, axis) for axis in AXES}, **self.options}
        for key, wanted in conditions.items():
            axis = "algorithm" if key == "ood_alg" else key if key in AXES else dotted(str(key))
            choices = [wanted, *wanted] if isinstance(wanted, list) else [wanted]
            if axis not in own or not any(_same(own[axis], choice) for choice in choices):
                return False
        return True


def join_parts(parts: Mapping[str, str]) -> str:
    named = [parts[axis] for axis in ("backbone", "regularizer", "algorithm") if axis in parts]
    options = [label for axis, label in parts.items() if axis not in METHOD_AXES]
    return ", ".join(filter(None, [" + ".join(label for label in named if label != NO_REGULARIZER), *options]))


def parse_baseline(name: str | None, cells: list[Labels]) -> dict[str, str]:
    """The labels that `name` fixes, by axis. It is one label, several joined by +, or a whole row's name."""
    if not name or name == BEST:
        return {}
    axis_of = {label.lower(): (axis, label) for cell in cells for axis, label in cell.parts.items()}
    if name.lower() in axis_of:
        return dict([axis_of[name.lower()]])
    if row := next((cell for cell in cells if cell.method.lower() == name.lower()), None):
        return row.parts
    words = [word.strip() for word in name.split("+")]
    for word in words:
        if word.lower() not in axis_of:
            known = [label for _, label in axis_of.values()]
            raise UsageError(f"The baseline '{word}' is not in this study. {suggestion(word, known)}")
    fixed = dict(axis_of[word.lower()] for word in words)
    if len(fixed) < len(words):
        raise UsageError(f"The baseline '{name}' has two labels of one axis. Give one backbone, one algorithm.")
    return fixed


def _option(key: str, value: Any) -> str:
    return f"{short(key)}={as_text(value)}"


def _same(own: Any, wanted: Any) -> bool:
    return own == wanted or as_text(own).lower() == as_text(wanted).lower()
