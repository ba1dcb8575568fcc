"""A run's `result.json`, with a checksum that shows damage and edits."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ..errors import UsageError
from ..files import write_json
from .results import SCORES, read_record


class _Chosen(BaseModel, strict=True):
    epoch: int
    scores: dict[str, float | None]


class _Record(BaseModel, strict=True):
    config: dict[str, Any]
    seed: int
    metric: str
    selection: str
    selected: dict[str, _Chosen]
    notes: list[str]
    dataset: dict[str, Any]


def write_result(path: Path, record: Mapping[str, Any]) -> None:
    write_json(path, {**record, "checksum": _checksum(json.loads(json.dumps(record)))})


def read_result(path: Path) -> dict[str, Any]:
    """A run's `result.json`. The first release wrote no checksum, and only the shape of its files is checked."""
    remedy = "Restore it from a copy, or delete it and repeat the command, which trains that seed again."
    record = read_record(path, remedy)
    try:
        chosen = _Record(**record).selected.get(record["selection"])
    except ValidationError as error:
        fault = error.errors()[0]
        what = "it lacks '{}'" if fault["type"] == "missing" else "'{}' has the wrong type"
        raise UsageError(
            f"{path} is not a run's result: {what.format('.'.join(map(str, fault['loc'])))}. {remedy}"
        ) from error
    is_whole = chosen is not None and set(SCORES) <= chosen.scores.keys()
    if not is_whole or record.pop("checksum", None) not in (None, _checksum(record)):
        raise UsageError(f"{path} was edited or damaged after the run wrote it. {remedy}")
    return record


def _checksum(record: Mapping[str, Any]) -> str:
    """Without the places in the configuration, which a user who has moved files may well correct."""
    settings = {key: value for key, value in record["config"].items() if isinstance(value, dict) and key != "dataset"}
    content = {**record, "config": settings, "checksum": None}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
