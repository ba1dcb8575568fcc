"""Find the finished seeds of one run or fit, and say what opening them entails."""

import logging
from pathlib import Path

from ..config.layers import plugin_files
from ..errors import UsageError
from ..storage.folders import DATA_COPY, FINAL, WITH_LABELS, RunFolder
from .weighted import is_kept

log = logging.getLogger(__name__)


def finished_seeds(path: Path) -> list[RunFolder]:
    if not path.is_dir():
        raise UsageError(f"{path} is not a folder. Give the one that `goodb run` named after 'Saved in'.")
    if fits := [RunFolder(file.parent) for file in sorted(path.rglob(RunFolder(path).fit.name))]:
        homes = {fit.path.parent for fit in fits}  # the runs in there are candidates, and not what is meant
        runs = (RunFolder(file.parent) for file in sorted(path.rglob("result.json")) if homes.isdisjoint(file.parents))
        seeds = _of_one_run(path, [*_without_superseded(fits), *runs])
        _note_unfinished_fits(seeds[0].path.parent if len(homes) > 1 else path, seeds)
        return seeds
    if (path / DATA_COPY).exists() or any(path.glob(f"*/fit_*/{DATA_COPY}")):
        raise UsageError(f"{path} holds no finished fit. Repeat its `goodb fit` command to finish it.")
    folders = [RunFolder(path)]
    if not (folders[0].config.exists() or folders[0].result.exists()):
        folders = [RunFolder(found.parent) for found in sorted(path.rglob("versions.json"))]
    seeds = [folder for folder in folders if folder.result.exists()]
    if not seeds:
        remedy = "Repeat its `goodb run` command to finish it." if folders else "Give a folder that `goodb run` wrote."
        raise UsageError(f"{path} holds no finished run. {remedy}")
    for folder in folders:
        if not folder.result.exists():
            log.warning("%s is not finished and is left out.", folder.path)
    return _of_one_run(path, seeds)


def announce_plugins(seeds: list[RunFolder], refuse: bool) -> None:
    """Before the files that the folders name are imported."""
    records = [folder.read_result() for folder in seeds]
    for folder, record in zip(seeds, list(records), strict=False):
        used = (one["dir"] for one in record.get("tried", ()) if is_kept(one))
        records += [RunFolder(folder.path.resolve().parent / one).read_result() for one in used]
    for file in dict.fromkeys(file for record in records for file in plugin_files(record["config"])):
        if refuse:
            raise UsageError(f"This model needs the code in {file}, and --no_plugins forbids running it.")
        log.warning("Running the code in %s, which this model's folder names. --no_plugins refuses that.", file)


def _without_superseded(fits: list[RunFolder]) -> list[RunFolder]:
    """`fit --labels` and `fit --final` leave the fit without them beside their own."""
    homes = {fit.path.parent for fit in fits}
    plain = {
        one for one in homes if any(str(other).startswith((f"{one}{WITH_LABELS}", f"{one}{FINAL}")) for other in homes)
    }
    for home in sorted(plain)[:1]:  # the shortest name, which has learnt from the fewest
        log.warning("Taking the fit that learnt from more labels. The one without them is %s.", home)
    return [fit for fit in fits if fit.path.parent not in plain]


def _note_unfinished_fits(path: Path, seeds: list[RunFolder]) -> None:
    for folder in seeds:
        if (record := folder.read_result())["cut_short"]:
            log.warning(
                "The time limit cut the fit of seed %d short, so it may be weak. Repeat its `goodb fit` command to "
                "finish it.",
                record["seed"],
            )
    begun = {one.parents[3] / one.name for one in path.rglob("candidates/*/*/seed*")}
    for place in sorted(begun - {folder.path for folder in seeds}):
        log.warning("%s is not finished and is left out.", place)


def _of_one_run(path: Path, seeds: list[RunFolder]) -> list[RunFolder]:
    records = {folder: folder.read_result() for folder in seeds}
    runs: dict[str, Path] = {}
    for folder, record in records.items():
        sections = {key: value for key, value in record["config"].items() if isinstance(value, dict)}
        identity = (sections | {"dataset": None}, record["dataset"]["fingerprint"], record["selection"])
        runs.setdefault(repr((identity, folder.path.parent)), folder.path)
    if len(runs) > 1:
        places = list(dict.fromkeys(one.parent for one in runs.values()))
        shown = "".join(f"\n  {place}" for place in (places if len(places) > 1 else list(runs.values()))[:8])
        raise UsageError(f"{path} holds {len(runs)} different runs. Give the folder of one, such as:{shown}")
    return sorted(seeds, key=lambda folder: records[folder]["seed"])
