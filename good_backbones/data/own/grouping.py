"""One column of a graph's table, as the groups that a diagnosis goes by."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from ...config.levels import layout_of
from ...errors import UsageError, suggestion
from ..splits.groups import MAX_GROUPS, as_texts, group_names, in_fitting_unit, is_ordered
from ..whole.graph_tables import three_tables
from ..whole.rows import GraphRows
from ..whole.smiles_tables import smiles_table
from .arrays import name_of
from .nodes import Nodes
from .options import TableOptions
from .periods import places_in_time
from .sources import holds_tables, open_tables

PERIODS = {"year": "Y", "quarter": "Q", "month": "M", "week": "W", "day": "D"}
MOST_GROUPS = 60
_EMPTY = "(empty)"


def read_column(source: Any, name: str, section: Mapping[str, Any], spelling: Any) -> tuple[pd.Series, str | None]:
    """By id. A period's name, if no column has it, stands for that period of the dates, and is returned too."""
    options = TableOptions(**{one.name: section[one.name] for one in fields(TableOptions) if section.get(one.name)})
    if (layout := layout_of(source)) in ("molecules", "tables"):
        table = smiles_table(source, options) if layout == "molecules" else three_tables(source, options)[0]
        rows: Nodes = GraphRows(table, options, spelling)
    elif layout is None and holds_tables(source):
        rows = Nodes(open_tables(source, options).nodes, options, spelling)
    else:
        raise UsageError(f"--by takes a column of a table, and {name_of(source)} has none but its domain.")
    column, period = rows.table.find(name), None
    if column is None and name.lower() in PERIODS:
        column, period = rows.table.find(section.get("domain") or ""), name.lower()
    if column is None:
        hint = suggestion(name, [one.name for one in rows.table.columns.values()])[:300]
        raise UsageError(f"{rows.table.path} has no column '{name}' to go by. {hint}")
    found = rows.read(column)
    if found.kind == "date":
        return pd.Series(pd.to_datetime(found.values, unit="D"), rows.ids), period
    if found.kind != "category":
        return pd.Series(found.values, rows.ids), period
    found = found.sorted_by(places) if (places := places_in_time(found.categories)) else found
    return pd.Series(pd.Categorical.from_codes(found.values, list(found.categories)), rows.ids), period


def joined_columns(parts: Sequence[pd.Series]) -> pd.Series:
    """Of several tables. Categories keep the order in which they first come."""
    if len({part.dtype.kind for part in parts}) > 1:
        raise UsageError("The added tables hold another kind of value in that column than the known one. Correct that.")
    values = pd.concat(parts)
    if values.dtype.kind != "O":
        return values
    names = dict.fromkeys(name for part in parts for name in part.astype("category").cat.categories)
    return values.astype(pd.CategoricalDtype(list(names)))


def groups_of(values: pd.Series, period: str | None) -> dict[str, np.ndarray]:
    """The positions of each group, in order. Very many numbers become ranges, and rare categories join."""
    known = values.notna().to_numpy()
    some = values[known]
    if period and some.dtype.kind != "M":
        raise UsageError(f"--by {period} needs a column of that name, or a domain of dates. Name the column instead.")
    keys = some.cat.codes.to_numpy() if isinstance(some.dtype, pd.CategoricalDtype) else some.to_numpy()
    if period:
        names = some.dt.to_period(PERIODS[period]).astype(str).to_numpy()
        if (count := len(set(names))) > MOST_GROUPS:
            raise UsageError(f"There are {count:,} {period}s, and the limit is {MOST_GROUPS}. Take a longer period.")
    else:
        plain = in_fitting_unit(keys) if keys.dtype.kind == "M" else np.asarray(some.tolist())
        is_few = len(np.unique(plain)) <= (MOST_GROUPS if is_ordered(plain) else MAX_GROUPS)
        names = np.array(as_texts(plain)) if is_few else group_names(plain, np.ones(len(plain), bool))
    positions = np.flatnonzero(known)
    groups = {str(name): positions[names == name] for name in pd.unique(names[np.argsort(keys, kind="stable")])}
    return groups if known.all() else {**groups, _EMPTY: np.flatnonzero(~known)}
