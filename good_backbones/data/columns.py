"""From features back to the columns and values of the table that they were made from."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..api.dataset import Dataset

Feature = Mapping[str, Any]
"""How one column is encoded, as JSON."""

ABOUT_CODES = "The whole numbers in"
"""How the note on codes begins."""

FILLED = "filled_columns"
"""In the `info` of a table: the columns of numbers in which `--fill_missing` filled a gap."""

SUMMARY = "summary"
"""Marks the features of an encoding that were computed from a whole graph, and are no columns of its table."""

_AS_GIVEN: Feature = {"kind": "number", "log": False, "centre": 0.0, "scale": 1.0}


class Columns:
    """The features of a data set by their source. Those that no table made go by their index and value."""

    def __init__(self, encoding: Mapping[str, Any], width: int) -> None:
        features = encoding.get("features")
        if not isinstance(features, list) or not all(isinstance(one, Mapping) and "column" in one for one in features):
            features = []
        numeric = [feature for feature in features if "categories" not in feature and "width" not in feature]
        plain = len(numeric)
        numeric += [
            {"column": feature["column"], "part": part}
            for feature in features
            for part in feature.get("words", range(feature.get("width", 0)))
        ]
        sources = numeric + [feature for feature in features for _ in feature.get("categories", ())]
        self._sources = sources if len(sources) == width else []
        self.names: list[str] = [feature["column"] for feature in self._sources]
        """For each feature, or empty without a table."""
        self.numeric = len(numeric) if self._sources else width
        """So many features are numbers, dates or made from text. They come first."""
        self.plain = plain if self._sources else 0
        """So many of those are each a column of the table."""
        self.computed = {one["column"] for one in self._sources if one.get(SUMMARY)}
        self.categories: dict[str, slice] = {}
        """The one-hot features of each column of categories."""
        for index, name in enumerate(self.names[self.numeric :], self.numeric):
            self.categories[name] = slice(self.categories[name].start if name in self.categories else index, index + 1)

    @classmethod
    def of(cls, dataset: Dataset) -> "Columns":
        return cls(dataset.encoding, dataset.num_features)

    def name(self, index: int) -> str:
        return f"'{self.names[index]}'" if self.names else str(index)

    def column(self, index: int) -> str:
        return self.names[index] if self.names else str(index)

    def features_of(self, column: str) -> np.ndarray:
        return np.flatnonzero(np.array(self.names) == column) if self.names else np.array([int(column)])

    def label(self, index: int) -> str:
        """As `name`, and with the category that a one-hot feature stands for, or the word."""
        if index < self.numeric:
            part = self._source(index).get("part")
            return self.name(index) if part is None else f"'{self.names[index]}: {part}'"
        category = self._sources[index]["categories"][index - self.categories[self.names[index]].start]
        return f"'{self.names[index]} = {category}'"

    def unscaled(self, values: np.ndarray) -> np.ndarray:
        """`[rows, numeric]` in the table's units, up to rounding."""
        if not self._sources or not self.numeric:
            return values.astype(np.float64)
        return np.column_stack([_unscaled(values[:, index], self._source(index)) for index in range(self.numeric)])

    def text(self, index: int, value: float) -> str:
        """The date, or the shortest number, that is encoded as `value`."""
        feature = self._source(index)
        near = float(_unscaled(np.array(value), feature))
        if feature["kind"] == "date":
            return str(np.datetime64(round(near), "D"))
        candidates = np.array([0, *(float(f"{near:.{digits}g}") for digits in range(1, 16))])
        with np.errstate(over="ignore"):
            errors = np.abs(rescale(candidates, feature).astype(np.float32) - value)
        return f"{candidates[errors.argmin()]:.15g}"

    def fills(self, index: int) -> np.ndarray:
        """The values that `--fill_missing` may give this feature."""
        feature = self._source(index)
        return rescale(np.array(list(feature.get("fills", {}).values())), feature).astype(np.float32)

    def _source(self, index: int) -> Feature:
        return {**_AS_GIVEN, **self._sources[index]} if self._sources else _AS_GIVEN


def source_columns(dataset: Dataset) -> list[str]:
    """The column that each feature was made from. Empty for a data set that was not read from tables."""
    return Columns.of(dataset).names


def feature_sources(features: Sequence[Feature]) -> list[str]:
    """Each column's name, once for each feature that it becomes."""
    return [one["column"] for one in features for _ in one.get("categories", range(one.get("width", 1)))]


def unseen_categories(x: np.ndarray | sp.csr_matrix, encoding: Mapping[str, Any]) -> dict[str, int]:
    """For each column of categories, the nodes with none that the encoding knows. Empty cells count too."""
    ones = np.asarray(x.sum(axis=0, dtype=np.float64) if isinstance(x, np.ndarray) else x.getnnz(axis=0))
    return {
        name: x.shape[0] - int(ones[block].sum()) for name, block in Columns(encoding, x.shape[1]).categories.items()
    }


def rescale(values: np.ndarray, feature: Feature) -> np.ndarray:
    return ((signed_log(values) if feature["log"] else values) - feature["centre"]) / feature["scale"]


def signed_log(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values))


def _unscaled(values: np.ndarray, feature: Feature) -> np.ndarray:
    values = values.astype(np.float64) * feature["scale"] + feature["centre"]
    return np.sign(values) * np.expm1(np.abs(values)) if feature["log"] else values
