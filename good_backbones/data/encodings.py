"""Tell whether two tables were read in the same way."""

import json
import math
from collections.abc import Mapping
from typing import Any

REORDERED = "reordered"
"""In the `info` of tables that were read for a run: the nodes, which are sorted by id, had another order."""
READING = "reading"
"""The part of an encoding that decides no feature: a digest of the ids, the spelling, and the types of ids and labels.

An encoding without it was made before durations, tags, named periods and Categoricals were understood, and
before the columns that other tools add were told from ids, labels and features.
"""


def without_reading(encoding: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in encoding.items() if key != READING}


def can_stand_for(stored: Mapping[str, Any], encoding: Mapping[str, Any]) -> bool:
    """Whether a finished folder reads new tables as one with `encoding` would, as far as it has kept that."""
    encoding = json.loads(json.dumps(encoding))
    return stored in (encoding, without_reading(encoding))


def is_same_table(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Of what the features cannot show: standardised, they are the same under other names and in other units."""
    if not one or not other:
        return True
    if READING in one and READING in other and one[READING]["ids"] != other[READING]["ids"]:
        return False
    ours, theirs = ([*table.get("features", ()), *table.get("edge_features", ())] for table in (one, other))
    return ours == theirs or (len(ours) == len(theirs) and all(map(_is_same_feature, ours, theirs)))


def _is_same_feature(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Another machine may round a mean otherwise."""
    margin = 1e-9 * one.get("scale", 0)
    return all(one.get(key) == other.get(key) for key in ("column", "kind", "categories", "words", "log")) and all(
        math.isclose(one.get(key, 0), other.get(key, 0), rel_tol=1e-13, abs_tol=margin) for key in ("centre", "scale")
    )
