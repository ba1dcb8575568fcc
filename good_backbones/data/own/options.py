"""The options of the user's own graph, as its readers see them."""

from dataclasses import dataclass, fields
from typing import Literal

from ...api.dataset import CLASSIFICATION
from ...errors import UsageError

Names = list[str | int | float] | str | int | float | None
"""A list, one value, or several in one text with commas between them."""
ALL_COLUMNS = "all"
Fill = Literal["mean", "median", "zero"]
DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy", "ymd"]
SimilarValues = Literal["merge", "keep"]


@dataclass(frozen=True)
class TableOptions:
    """What applies to tables only. None means that it was not given."""

    label_column: str | list[str] | None = None
    id_column: str | None = None
    fill_missing: Fill | None = None
    ignore_columns: Names = None
    category_columns: Names = None
    max_categories: int | None = None
    scale_features: bool | None = None
    unlabelled: Names = None
    similar_values: SimilarValues | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    text_encoding: str | None = None
    edge_columns: Names = None
    weight_column: str | None = None
    edge_features: Names = None
    text_columns: Names = None
    text_model: str | None = None
    max_words: int | None = None
    smiles_column: str | None = None
    feature_columns: Names = None
    offline: bool = False
    earlier_rules: bool = False
    """For the tables of a run whose encoding has no `READING`."""
    task: str = CLASSIFICATION

    @property
    def label_columns(self) -> list[str]:
        return list(filter(None, self.label_column if isinstance(self.label_column, list) else [self.label_column]))

    def refuse_for(self, source: str) -> None:
        for option in fields(self):
            if getattr(self, option.name) is not None and option.default is None:
                raise UsageError(f"dataset.{option.name} applies to a folder of tables, not to {source}. Leave it out.")


@dataclass(frozen=True)
class Shift:
    domain: str | None = None
    shift_type: str | None = None
    split_seed: int = 0
    train_on: Literal["low", "high"] | None = None
    val_domains: Names = None
    test_domains: Names = None
    skip_missing_domain: bool = False


def listed(given: Names) -> list[str]:
    if given is None:
        return []
    items = given if isinstance(given, list) else str(given).split(",")
    return [str(item).strip() for item in items]
