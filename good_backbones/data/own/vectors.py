"""Cells that hold several numbers, as DGL, Neo4j, NumPy and Python write them."""

import re
from collections.abc import Container, Iterator
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from .cells import is_missing
from .dates import date_readings
from .faults import report
from .names import bare_key
from .numbers import number_readings
from .table import Column, Table, by_key

_SAMPLE = 50
_ITEM = r"(?:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|true|false|\.\.\.)"
_BETWEEN = r"\s*[,;|]\s*|\s+"
_WRAPPING = r"np\.\w+\(|^(?:tensor|array)|,\s*(?:dtype|device|grad_fn)=.*$|[][(){}]"
_VECTOR = re.compile(rf"{_ITEM}(?:(?:{_BETWEEN}){_ITEM})*", re.IGNORECASE)


def with_vectors(table: Table, whole: Container[str]) -> Table:
    """With a column `v_0`, `v_1`, ... in place of each column `v` of vectors whose key is not in `whole`."""
    columns = [
        part
        for key, column in table.columns.items()
        for part in (_parts(table, column) if key not in whole and _holds_vectors(column) else [column])
    ]
    return replace(table, columns=by_key(table.path, columns))


def _holds_vectors(column: Column) -> bool:
    if column.pieces is None:
        return False
    cells = [cell for cell in column.pieces[:_SAMPLE].to_pylist() if not is_missing(cell)]
    cells = cells or pc.unique(column.pieces)[:_SAMPLE].to_pylist()
    inner = [re.sub(_WRAPPING, "", cell).strip() for cell in cells if re.search(r"[\s,;|[]", cell)]
    lengths = [len(re.split(_BETWEEN, text)) for text in inner if _VECTOR.fullmatch(text)]
    if 2 * len(lengths) <= len(cells):
        return False
    if (~np.isnan([*number_readings(cells), *date_readings(cells)])).any(axis=0).mean() > 0.5:  # as in 1 234,5
        return False
    # Whole numbers may also be telephone numbers, or lists of tags.
    is_even = np.bincount(lengths).max() >= 0.9 * len(lengths)
    return any("." in text for text in inner) or (is_even and (lengths[0] > 5 or bool(re.search("[,;|[]", cells[0]))))


def _parts(table: Table, column: Column) -> Iterator[Column]:
    texts = pc.utf8_trim_whitespace(pc.replace_substring_regex(column.texts, _WRAPPING, ""))
    items = pc.split_pattern_regex(texts, _BETWEEN)
    lengths = pc.list_value_length(items).to_numpy()
    absent = np.array([is_missing(text) for text in pc.utf8_slice_codeunits(texts, 0, 5).to_pylist()], bool)
    width, remedy = np.bincount(lengths[~absent]).argmax(), f"or give --set dataset.ignore_columns={column.name}."
    if (odd := np.flatnonzero(~absent & (lengths != width))).size:
        cause = f"the list has {lengths[odd[0]]} values, and most have {width}. Correct it, {remedy}"
        report(table.error(odd, column, cause))
    elif (cut := np.flatnonzero(pc.match_substring(texts, "..."))).size:
        report(table.error(cut, column, f"the list was cut short when it was printed. Save it whole, {remedy}"))
    else:
        items, name = pc.if_else(absent, None, items), bare_key(column.name)
        for index in range(width):
            yield Column(f"{name}_{index}", pc.list_element(items, index).fill_null(""), part_of=column.name)
