"""Figures from papers, as a study lists them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import UsageError
from ..storage.results import SCORES
from .labels import Labels
from .manifest import Published

_FIGURE = re.compile(r"\s*(-?\d+(?:\.\d+)?)\s*(?:(?:±|\+-|\+/-)\s*(\d+(?:\.\d+)?))?\s*")


def published_by_cell(items: Sequence[Mapping[str, Any]], cells: Sequence[Labels]) -> list[list[Published]]:
    """The figures of each cell. Each must name exactly one."""
    found: list[list[Published]] = [[] for _ in cells]
    for item in items:
        conditions = {key: value for key, value in item.items() if key not in (*SCORES, "source")}
        if not item.get("source") or not item.keys() & set(SCORES):
            raise UsageError(f"A published figure needs a source and a score, such as ood_test: {dict(item)}.")
        for score in (name for name in SCORES if name in item):
            by_backbone = item[score] if isinstance(item[score], Mapping) else {None: item[score]}
            for backbone, figure in by_backbone.items():
                where = conditions if backbone is None else {**conditions, "backbone": backbone}
                fitting = [index for index, cell in enumerate(cells) if cell.matches(where)]
                if len(fitting) != 1:
                    raise UsageError(f"The published figure for {where} fits {len(fitting)} cells, and must fit one.")
                found[fitting[0]].append(_parse(figure, score, str(item["source"])))
    return found


def _parse(figure: Any, score: str, source: str) -> Published:
    if not (match := _FIGURE.fullmatch(str(figure))):
        raise UsageError(f"A published figure is in %, as in 62.14 or 62.14 ± 0.23, and {source} has {figure!r}.")
    mean, std = (None if number is None else float(f"{number}e-2") for number in match.groups())
    assert mean is not None
    return Published(source=source, score=score, mean=mean, std=std)
