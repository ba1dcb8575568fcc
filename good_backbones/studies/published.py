"""Figures from papers, as a study lists them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import UsageError
from ..storage.results import SCORES
from .labels import METHOD, NONE, Labels
from .manifest import Published

_FIGURE = re.compile(r"\s*(-?\d+(?:\.\d+)?)\s*(?:(?:±|\+-|\+/-)\s*(\d+(?:\.\d+)?))?\s*")


def published_by_cell(items: Sequence[Mapping[str, Any]], cells: Sequence[Labels]) -> list[list[Published]]:
    """The figures of each cell. Each must name exactly one."""
    found: list[list[Published]] = [[] for _ in cells]
    axis = METHOD if any(cell.name for cell in cells) else "backbone"
    for item in items:
        conditions = {key: value for key, value in item.items() if key not in (*SCORES, "source")}
        if not item.get("source") or not item.keys() & set(SCORES):
            raise UsageError(f"A published figure needs a source and a score, such as ood_test: {dict(item)}.")
        for score in (name for name in SCORES if name in item):
            by_label = item[score] if isinstance(item[score], Mapping) else {None: item[score]}
            for label, figure in by_label.items():
                where = conditions if label is None else {**conditions, axis: label}
                fitting = [index for index, cell in enumerate(cells) if cell.matches(where)]
                # Adding an adaptation to a study leaves its figures with the unadapted cells.
                fitting = [index for index in fitting if cells[index].adaptation == NONE] or fitting
                if len(fitting) != 1:
                    raise UsageError(f"The published figure for {where} fits {len(fitting)} cells, and must fit one.")
                found[fitting[0]].append(_parse(figure, score, str(item["source"])))
    return found


def in_own_unit(figure: Published) -> Published:
    """Undo the reading in %, for a metric that is no share."""
    mean, std = (None if value is None else float(f"{100 * value:.12g}") for value in (figure.mean, figure.std))
    return figure.model_copy(update={"mean": mean, "std": std})


def _parse(figure: Any, score: str, source: str) -> Published:
    if not (match := _FIGURE.fullmatch(str(figure))):
        raise UsageError(
            f"A published figure is in % for a share, as in 62.14 or 62.14 ± 0.23, and {source} has {figure!r}."
        )
    mean, std = (None if number is None else float(f"{number}e-2") for number in match.groups())
    assert mean is not None
    return Published(source=source, score=score, mean=mean, std=std)
