"""Columns as their distinct texts, and those texts as categories."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .options import SimilarValues
from .table import Column, Table, quoted

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "?", "\\n"})
"""What stands for no value among numbers and dates. Among categories these are text like any other."""
BOOLEANS = frozenset({"true", "false"})
PLAIN_NUMBER = re.compile(r"[-+]?\d{1,30}(\.\d+)?")

_WHOLE_WITH_POINT = re.compile(r"([-+]?\d+)[.,](0{1,2}|0{4,})")  # 1.000 may be a thousand
WITH_EXPONENT = re.compile(r"-?\d\.\d{15,}e\+[01]\d")


def is_missing(text: str) -> bool:
    return text.casefold() in MISSING


def loose_key(text: str) -> str:
    """The same for texts that were probably meant to be the same."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def without_point(text: str) -> str:
    """3.0 as 3. pandas writes whole numbers so once a column has a gap, and NumPy with an exponent."""
    if WITH_EXPONENT.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    match = _WHOLE_WITH_POINT.fullmatch(text)
    return match[1] if match else text


def matching(texts: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """The index in `known` of each text, or -1. Another spelling counts where it can stand for one value only."""
    exact = {text: index for index, text in enumerate(known)}
    loose: dict[str, int] = {}
    for text, index in exact.items():
        key = loose_key(without_point(text))
        loose[key] = -1 if key in loose else index
    return np.array([exact.get(text, loose.get(loose_key(without_point(text)), -1)) for text in texts], np.int64)


def in_order(texts: list[str]) -> list[str]:
    """Numbers by value, and other texts alphabetically, with t2 before t10."""
    if all(map(PLAIN_NUMBER.fullmatch, texts)):
        return sorted(texts, key=lambda text: (float(text), text))
    return sorted(texts, key=lambda text: (re.sub(r"\d+", lambda run: run[0].zfill(30), text.casefold()), text))


@dataclass(frozen=True, eq=False)
class Distinct:
    codes: np.ndarray
    """For each row, an index into `texts`."""
    texts: list[str]

    @classmethod
    def of(cls, column: Column) -> "Distinct":
        encoded = column.texts.combine_chunks().dictionary_encode()
        return cls(encoded.indices.to_numpy(), encoded.dictionary.to_pylist())

    @cached_property
    def missing(self) -> np.ndarray:
        return np.array(list(map(is_missing, self.texts)), bool)

    def count(self, chosen: np.ndarray) -> int:
        return int(chosen[self.codes].sum())

    def where(self, chosen: np.ndarray) -> np.ndarray:
        return np.flatnonzero(chosen[self.codes])

    def first(self, chosen: np.ndarray) -> tuple[int, str]:
        """The position and the text of the first row with one of the `chosen` texts."""
        position = int(chosen[self.codes].argmax())
        return position, self.texts[self.codes[position]]

    def are_all(self, readings: np.ndarray, required: bool, table: Table, column: Column, fault: str) -> bool:
        """Whether each text that is not missing has a reading. Where most have, or they must, the others are faults."""
        readable = ~np.isnan(readings).all(axis=0)
        stray = ~readable & ~self.missing
        if stray.any() and (required or self.count(readable) >= self.count(stray) or readable.sum() > stray.sum()):
            raise table.error(self.where(stray), column, f"{quoted(self.first(stray)[1])} {fault}")
        return not stray.any()

    def renamed(self, names: list[str]) -> "Distinct":
        """With each text replaced by its name, in order. Rows whose name is empty get the code -1."""
        texts = in_order(list(set(names) - {""}))
        index = {text: number for number, text in enumerate(texts)}
        return Distinct(np.array([index.get(name, -1) for name in names], np.int64)[self.codes], texts)


def as_categories(table: Table, column: Column, distinct: Distinct, similar: SimilarValues | None) -> Distinct:
    """The categories in an order that the order of the rows does not change. An empty cell gets the code -1."""
    names = distinct.texts
    if similar == "keep":
        return distinct.renamed(names)
    whole = [without_point(name) for name in names]
    if all(re.fullmatch(r"[-+]?\d+", name) or is_missing(name) for name in whole):
        names = whole
    distinct = distinct.renamed(names)
    counts = np.bincount(distinct.codes + 1, minlength=len(distinct.texts) + 1)[1:]
    usual: dict[str, str] = {}
    near: dict[int, str] = {}
    for code in np.argsort(-counts, kind="stable"):
        text = distinct.texts[code]
        other = usual.setdefault(loose_key(text), text)
        if other != text and similar is None and text.casefold() not in BOOLEANS:
            near[code] = other
    if near:
        rows = np.flatnonzero(np.isin(distinct.codes, list(near)))
        text, other = distinct.texts[distinct.codes[rows[0]]], near[distinct.codes[rows[0]]]
        cause = f"{quoted(text)} is nearly {quoted(other)}, which other rows have. Correct it, or give --set"
        raise table.error(
            rows, column, f"{cause} dataset.similar_values=merge if they are the same, or keep if they differ."
        )
    return distinct.renamed([*(usual[loose_key(text)] for text in distinct.texts), ""])
