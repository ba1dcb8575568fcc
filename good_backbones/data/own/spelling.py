"""What the training table showed about its decimal marks or its dates, for later tables that leave it open."""

from collections.abc import Callable, Mapping
from typing import Any

from .names import bare_key
from .table import Column, Table


class Spelling:
    """One choice for each column, which is empty where the column does not show it."""

    def __init__(self, trained: Mapping[str, Any] | None = None) -> None:
        self._trained: Mapping[str, str] = trained["columns"] if trained else {}
        self.trained_separator = trained["separator"] if trained else None
        self._found: dict[str, str] = {}
        self._separator: str | None = None

    def keep(self, table: Table, column: Column, choice: str) -> None:
        self._found[bare_key(column.name)], self._separator = choice, table.separator

    def saved(self) -> dict[str, Any] | None:
        return {"columns": self._found, "separator": self._separator} if any(self._found.values()) else None

    def recall(self, table: Table, column: Column, shown: Callable[[Column], str]) -> str | None:
        """As in training, unless another of the run's columns plainly shows that this table differs."""

        def expected(key: str) -> set[str]:
            return {self._trained[key]} if self._trained.get(key) else set(self._trained.values()) - {""}

        now = {key: shown(other) for key in self._trained if (other := table.find(key))}
        changed = {choice for key, choice in now.items() if choice and choice not in expected(key)}
        choices = changed or expected(bare_key(column.name))
        return min(choices) if len(choices) == 1 else None
