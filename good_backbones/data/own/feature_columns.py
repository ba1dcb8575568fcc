"""Read each feature column as what it holds, with a note where that may not be what was meant."""

import logging
import re

import numpy as np
import pyarrow.compute as pc

from ...errors import UsageError, first_few
from ..columns import ABOUT_CODES
from .faults import going_on
from .features import refuse_missing
from .nodes import TableRows, Values
from .options import listed
from .table import Column

log = logging.getLogger(__name__)

MAX_CATEGORIES = 1000
_NAMES_A_CODE = re.compile(r"(^|[_ ]|(?<=[a-z])(?=[A-Z]))(?i:(zip|post|postal)?_?code|zip|id|plz|fips|sku|naics|icd)$")


def named_columns(nodes: TableRows, option: str) -> list[Column]:
    """Those that an option lists. A column of vectors stands for its parts."""
    table = nodes.table
    return [
        column
        for name in listed(getattr(nodes.options, option))
        for column in table.parts_of(name) or [table.column(name, f"See dataset.{option}.")]
    ]


def read_feature_columns(nodes: TableRows, candidates: dict[str, Column], domain: Column | None) -> dict[str, Values]:
    kinds = {column: kind for kind in ("category", "text") for column in named_columns(nodes, f"{kind}_columns")}
    for column, kind in kinds.items():
        if column not in candidates.values() and (column is not domain or kind == "text"):
            raise UsageError(
                f"dataset.{kind}_columns names '{column.name}', which is neither a feature nor the domain."
            )
    columns, notes, limit = {}, nodes.table.notes, nodes.options.max_categories or MAX_CATEGORIES
    for key, column in candidates.items():
        with going_on():
            values = read_feature(nodes, key, column, kinds.get(column), limit)
            if values.missing.all():
                notes.append(f"The column '{column.name}' has no values and is not used.")
                continue
            columns[key] = values
            if column not in kinds and values.kind == "category" and len(values.categories) > max(len(nodes) // 2, 10):
                message = (
                    "%s: the column '%s' differs for most %s, like a name. dataset.ignore_columns leaves it out, "
                    "and dataset.text_columns uses its words."
                )
                log.warning(message, nodes.table.path, column.name, nodes.noun)
    if codes := [key for key, values in columns.items() if _looks_like_codes(candidates[key], values)]:
        notes.append(
            f"{ABOUT_CODES} {first_few([repr(candidates[key].name) for key in codes], 8)} look like codes, and "
            f"are used as quantities. If they are codes, give --set dataset.category_columns={','.join(codes[:8])}."
        )
    for kind, plural in (("category", "categories"), ("tags", "tags"), ("text", "free text")):
        if found := [key for key, values in columns.items() if values.kind == kind]:
            sizes = [f"{key} ({len(columns[key].categories)})" if kind != "text" else key for key in found]
            log.info("Columns read as %s: %s.", plural, ", ".join(sizes))
    return columns


def read_feature(nodes: TableRows, key: str, column: Column, kind: str | None, limit: int | None = None) -> Values:
    """Without a `limit` on its categories, the column is one that a run was trained with."""
    remedy = (
        f"Each would become a feature. Give --set dataset.ignore_columns={key}, or dataset.text_columns={key} to use "
        "its words, or raise dataset.max_categories."
    )
    try:
        values = nodes.read(column, kind, limit, remedy)
    except UsageError:
        empty = pc.equal(column.texts, "").to_numpy()[nodes.positions]
        with going_on():
            refuse_missing(nodes, key, Values("category", -empty.astype(int)), can_ignore=limit is not None)
        raise
    if values.kind == "text":
        if 0 < (empty := values.missing.sum()) < len(nodes):
            nodes.table.notes.append(f"{empty:,} {nodes.noun} have no text in '{column.name}', and get zeros for it.")
    elif values.kind != "tags" and (limit is None or not values.missing.all()):
        refuse_missing(nodes, key, values, can_ignore=limit is not None)
    return values


def _looks_like_codes(column: Column, values: Values) -> bool:
    if values.kind != "number" or column.part_of:
        return False
    sample = values.values[:: len(values.values) // 5000 + 1]
    distinct = np.unique(sample[~np.isnan(sample)])
    if len(distinct) < 3 or distinct[0] < 0 or (distinct % 1).any():
        return False
    if _NAMES_A_CODE.search(column.name) or pc.any(pc.match_substring_regex(column.texts[:5000], r"^0\d+$")).as_py():
        return True
    # A few scattered values of one length that come again and again, and are neither years nor round amounts.
    low, high = int(distinct[0]), int(distinct[-1])
    is_scattered = low >= 100 and len(str(low)) == len(str(high)) and high - low > 10 * len(distinct)
    is_ordinary = (low >= 1500 and high <= 2100) or np.isin(distinct % 10, (0, 5, 9)).all()
    return is_scattered and not is_ordinary and 4 * len(distinct) <= len(sample)
