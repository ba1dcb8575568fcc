"""Ids that went through floating point, and so may have become their neighbours."""

import re

import numpy as np
import pyarrow.compute as pc

from .table import Column, Table, quoted, raw_bytes

_LARGE_FLOAT = r"^-?(\d{8,}[.,]0+|\d([.,]\d+)?[eE]\+(0[7-9]|[1-9]\d))$"
_BEYOND_CHANCE = 20
"""So many large numbers do not all fit 32 bits by chance."""


def note_rounding(table: Table, column: Column) -> str:
    """Also returns the cause and the remedy, for a refusal that it explains. Empty if the ids are exact."""
    if not (example := _rounded(column)):
        return ""
    cause = (
        f"'{column.name}' holds ids as rounded floats, such as {quoted(example)}, which cannot tell neighbouring ids "
        "apart. Export them again from their source, as text or whole numbers."
    )
    table.notes.append(f"In {table.path.name}, edges may reach the wrong node: {cause}")
    return cause


def _rounded(column: Column) -> str:
    if column.numbers is not None:
        if column.numbers.dtype.kind != "f":
            return ""
        values, bits = column.numbers[np.abs(column.numbers) >= 2**24], np.finfo(column.numbers.dtype).nmant + 1
    elif any(b"." in raw or b"," in raw or b"+" in raw for raw in raw_bytes(column.texts)):
        texts = pc.unique(column.texts.filter(pc.match_substring_regex(column.texts, _LARGE_FLOAT))).to_pylist()
        for text in texts:  # a spreadsheet shortens from 12 digits on, and R writes an exact 1e+07
            if (short := re.fullmatch(r"-?\d[.,]?(\d*)[eE]\+([1-9]\d)", text)) and len(short[1]) < int(short[2]):
                return text
        values, bits = np.array([float(text.replace(",", ".")) for text in texts]), 53
    else:
        return ""
    values = np.unique(values[(np.abs(values) >= 2**24) & (np.abs(values) < 1e38)])
    if len(values) >= _BEYOND_CHANCE and (values.astype(np.float32) == values).all():
        bits = 24
    return next((f"{value:.1f}" for value in values[np.abs(values) >= 2.0**bits][::-1]), "")
