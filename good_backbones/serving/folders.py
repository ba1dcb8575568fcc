"""Find the finished seeds of one run."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UsageError
from ..storage.folders import RunFolder

log = logging.getLogger(__name__)


class Seed(NamedTuple):
    folder: RunFolder
    record: dict[str, Any]


def finished_seeds(path: Path) -> list[Seed]:
    if not path.is_dir():
        raise UsageError(f"{path} is not a folder. Give the one that `goodb run` named after 'Saved in'.")
    folders = [RunFolder(path)]
    if not (folders[0].config.exists() or folders[0].result.exists()):
        folders = [RunFolder(found.parent) for found in sorted(path.rglob("versions.json"))]
    seeds = [Seed(folder, folder.read_result()) for folder in folders if folder.result.exists()]
    if not seeds:
        remedy = "Repeat its `goodb run` command to finish it." if folders else "Give a folder that `goodb run` wrote."
        raise UsageError(f"{path} holds no finished run. {remedy}")
    runs: dict[str, Path] = {}
    for seed in seeds:
        sections = {key: value for key, value in seed.record["config"].items() if isinstance(value, dict)}
        identity = (sections | {"dataset": None}, seed.record["dataset"]["fingerprint"], seed.record["selection"])
        runs.setdefault(repr((identity, seed.folder.path.parent)), seed.folder.path)
    if len(runs) > 1:
        places = list(dict.fromkeys(one.parent for one in runs.values()))
        shown = "".join(f"\n  {place}" for place in (places if len(places) > 1 else list(runs.values()))[:8])
        raise UsageError(f"{path} holds {len(runs)} different runs. Give the folder of one, such as:{shown}")
    for folder in folders:
        if not folder.result.exists():
            log.warning("%s is not finished and is left out.", folder.path)
    return sorted(seeds, key=lambda seed: seed.record["seed"])
