"""Write a table of predictions as its blocks come. The bytes are those of pandas' `to_csv`."""

import logging
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import UsageError
from ..files import atomic_path
from ..spreadsheets import inert, separator_for

log = logging.getLogger(__name__)

_TEXTS = ("graph", "id", "smiles", "reason", "prediction", "label")


class _Lines(list[str]):
    """A file that keeps the rows apart, also those with a line break in a cell: `csv` writes each with one call."""

    write = list.append


def write_table(blocks: Iterable[pd.DataFrame], path: Path) -> int:
    """Whole or not at all. It returns the number of rows."""
    separator, count = separator_for(path), 0
    warned: set[str] = set()
    try:
        with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
            for block in blocks:
                if not count:
                    block.iloc[:0].to_csv(file, sep=separator, index=False)
                first = next((at for at, name in enumerate(block.columns) if name.startswith("p_")), None)
                count += len(block)
                if first is None or block.iloc[:, first].isna().any():
                    _guarded(block, warned).to_csv(file, sep=separator, index=False, header=False)
                    continue
                starts = _Lines()
                _guarded(block.iloc[:, :first], warned).to_csv(starts, sep=separator, index=False, header=False)
                ends = _joined(block.iloc[:, first:].to_numpy(), separator)
                file.writelines(
                    f"{start.removesuffix(os.linesep)}{separator}{end}{os.linesep}"
                    for start, end in zip(starts, ends, strict=True)
                )
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another --to.") from error
    return count


def _guarded(block: pd.DataFrame, warned: set[str]) -> pd.DataFrame:
    guarded = {}
    for name in block.select_dtypes(exclude="number").columns.intersection(_TEXTS):
        cells = block[name].astype(object).fillna("").astype(str).tolist()
        if (safe := list(map(inert, cells))) != cells:
            guarded[name] = safe
    for name in (name for name in guarded if name not in warned):
        log.warning("In the column '%s', text that a spreadsheet would run as a formula has a ' before it.", name)
    warned.update(guarded)
    return block.assign(**guarded)


def _joined(shares: np.ndarray, separator: str) -> list[str]:
    """Each row of numbers from 0 to 1 as text. Arrow finds the digits several times as fast as Python."""
    if not _arrow_spells_as_expected():
        return [separator.join(map(repr, row)) for row in shares.tolist()]
    rows = pa.ListArray.from_arrays(np.arange(len(shares) + 1) * shares.shape[1], _spelled(shares.ravel()))
    return pc.binary_join(rows, separator).to_pylist()


def _spelled(shares: np.ndarray) -> pa.Array:
    """As `repr` would. Arrow writes 1 for 1.0, 0.000012 for 1.2e-05, and 1e-7 for 1e-07."""
    exponent = np.zeros(len(shares), np.int8)  # 0 where the two agree
    for bound, value in ((1e-4, 5), (1e-5, 6), (1e-6, 7), (1e-9, 0)):
        exponent[shares < bound] = value
    exponent[(shares == 0) | (shares == 1)] = 1
    places = {value: np.flatnonzero(exponent == value) for value in (0, 1, 5, 6, 7)}
    texts = {value: pa.array(shares[some]).cast(pa.string()) for value, some in places.items()}
    texts[1] = pc.binary_join_element_wise(texts[1], "0", ".")
    for value in (5, 6):
        digits = pc.binary_replace_slice(pc.binary_replace_slice(texts[value], 0, value + 1, ""), 1, 1, ".")
        texts[value] = pc.binary_join_element_wise(pc.ascii_rtrim(digits, "."), f"0{value}", "e-")
    texts[7] = pc.binary_replace_slice(texts[7], -1, -1, "0")
    order = np.empty(len(shares), np.int64)
    order[np.concatenate(list(places.values()))] = np.arange(len(shares))
    return pa.concat_arrays(list(texts.values())).take(order)


@cache
def _arrow_spells_as_expected() -> bool:
    """It promises no format."""
    shares = [0.0, 1.0, *(digits / 10**power for power in range(1, 13) for digits in (1, 10 / 3))]
    return _spelled(np.array(shares)).to_pylist() == list(map(repr, shares))
