"""Expand a study into its cells, and check every one before anything runs."""

import itertools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..config import Config, merge, presets, resolve
from ..config.layers import plugin_files
from ..config.validation import option_keys
from ..errors import UsageError, suggestion
from ..registry import Catalogue, catalogue
from .entries import Entry, read_axis, read_entry, refuse_misplaced
from .labels import AXES, Labels, parse_baseline
from .manifest import Published
from .published import published_by_cell
from .search import Space, checked_space, count_trials, extremes
from .settings import NAME_KEYS, Settings, as_layer, as_text, dotted
from .spec import Study

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cell:
    """One method on one data set."""

    labels: Labels
    files: tuple[dict[str, Any], ...]
    settings: Settings
    space: Space
    published: list[Published] = field(default_factory=list)

    def config(self, trial: Settings | None = None) -> Config:
        return resolve(*self.files, as_layer({**self.settings, **(trial or {})}))


@dataclass(frozen=True)
class Plan:
    study: Study
    cells: list[Cell]

    @property
    def seeds(self) -> list[int]:
        return self.study.all_seeds

    @property
    def tuning_seeds(self) -> list[int]:
        return self.seeds[: self.study.tuning.runs]

    def trials(self, cell: Cell) -> int:
        return count_trials(cell.space, self.study.tuning)

    def count_runs(self, cell: Cell) -> int:
        """The winning trial's runs serve as final ones, and count once."""
        return len(self.seeds) + max(self.trials(cell) - 1, 0) * len(self.tuning_seeds)


def make_plan(study: Study, home: Path, flags: Mapping[str, Any] | None = None, only: Sequence[str] = ()) -> Plan:
    """`flags` win over the study's settings. `only` keeps the cells that have those labels."""
    expansion = _Expansion(study, home, read_entry(flags or {}, Path.cwd(), whole_study=True))
    cells = expansion.cells()
    labels = [cell.labels for cell in cells]
    baseline = parse_baseline(study.baseline, labels)
    figures = published_by_cell(study.published, labels)
    plan = Plan(study, _keep([replace(c, published=own) for c, own in zip(cells, figures, strict=True)], only))
    if not baseline.items() <= {part for cell in plan.cells for part in cell.labels.parts.items()}:
        log.warning("--only leaves out the baseline %s, so the first method takes its place.", study.baseline)
        plan = replace(plan, study=study.model_copy(update={"baseline": None}))
    for cell in plan.cells:
        plan.trials(cell)
        for key, values in cell.space.items():
            for value in extremes(values):
                cell.config({key: value})
    return plan


class _Expansion:
    def __init__(self, study: Study, home: Path, flags: Entry) -> None:
        self.study, self.home, self.flags = study, home, flags
        self.base = read_entry(study.settings, home, whole_study=True)
        if self.base.search or self.base.label:
            raise UsageError("'settings' takes neither a label nor a search. A search for all cells is tuning.search.")
        self.search = checked_space(study.tuning.search)
        self.options = {dotted(key): values for key, values in study.options.items()}
        for key, values in self.options.items():
            refuse_misplaced(key)
            if "." not in key or key in NAME_KEYS.values():
                raise UsageError(f"'{key}' cannot be in 'options'. Components have their own lists, as 'backbones'.")
            if len(set(map(as_text, values))) < len(values):
                raise UsageError(f"A value of '{key}' is given twice. Give each once.")
        self.overrides = [self._override(written) for written in study.overrides]
        self.plugin_files = [*self.base.settings.get("plugin", []), *flags.settings.get("plugin", [])]
        self.plugins = catalogue([*self.plugin_files, *(f for file in self.base.files for f in plugin_files(file))])
        self.unused = {*self.base.settings, *self.options, *self.search, *flags.settings}
        """Keys for the whole study that no cell has taken so far."""

    def cells(self) -> list[Cell]:
        axes = [read_axis(axis, getattr(self.study, f"{axis}s"), self.home, self.plugins) for axis in AXES]
        points = [dict(zip(self.options, values, strict=True)) for values in itertools.product(*self.options.values())]
        found: dict[tuple[str, str], Cell] = {}
        every = []
        for entries, point in itertools.product(itertools.product(*axes), points):
            every.append(labels := self._labels(entries, point))
            if not any(map(labels.matches, self.study.exclude)):
                cell = self._cell(labels, entries)
                # Cells that differ only in an option which they do not have are one cell.
                found.setdefault((cell.labels.table, cell.labels.method), cell)
        for conditions in (*self.study.exclude, *(when for when, _ in self.overrides)):
            if not any(labels.matches(conditions) for labels in every):
                raise UsageError(f"No cell fits {conditions}. Check its labels against --dry_run.")
        if not found:
            raise UsageError("'exclude' leaves no cell.")
        for key in sorted(self.unused):
            known = {name for cell in found.values() for name in _keys_of(cell.config())}
            raise UsageError(f"No cell of this study has the option '{key}'. {suggestion(key, known)}")
        return list(found.values())

    def _override(self, written: Mapping[str, Any]) -> tuple[Mapping[str, Any], Entry]:
        if not isinstance(when := written.get("when"), Mapping):
            raise UsageError(f"An override needs conditions, as in when: {{backbone: GCN}}: {dict(written)}.")
        return when, read_entry({key: value for key, value in written.items() if key != "when"}, self.home)

    def _labels(self, entries: Sequence[Entry], point: Settings) -> Labels:
        names = self._names([self.base, *entries, self.flags])
        if self.plugins.find("dataset", names["dataset"]) is None:
            names["dataset"] = Path(names["dataset"]).resolve().name
        dataset, backbone, algorithm, regularizer = (e.label or names[a] for a, e in zip(AXES, entries, strict=True))
        return Labels(dataset, backbone, algorithm, regularizer, point)

    def _names(self, entries: Sequence[Entry]) -> dict[str, str]:
        files = (file for entry in entries for file in entry.files)
        merged = merge(presets.defaults(), *files, *(as_layer(entry.settings) for entry in entries))
        return {axis: str(merged[key.partition(".")[0]][key.partition(".")[2]]) for axis, key in NAME_KEYS.items()}

    def _cell(self, labels: Labels, entries: Sequence[Entry]) -> Cell:
        own = [*entries, *(entry for when, entry in self.overrides if labels.matches(when))]
        names = self._names([self.base, *own, self.flags])
        fixed = {key: value for entry in own for key, value in entry.settings.items()}
        if clashes := fixed.keys() & labels.options.keys():
            raise UsageError(f"'{min(clashes)}' is in 'options' and is also set for {labels.method}. Keep one.")
        if clashes := self.flags.settings.keys() & {*labels.options, *NAME_KEYS.values()}:
            raise UsageError(f"'{min(clashes)}' is an axis of the study, so no flag can set it. Use --only.")
        files = tuple(file for entry in (self.base, *own) for file in entry.files)
        places: Settings = {"plugin": self.plugin_files}
        if self.plugins.find("dataset", names["dataset"]) is None and (self.home / names["dataset"]).exists():
            places[NAME_KEYS["dataset"]] = str(self.home / names["dataset"])

        def settings(taken: set[str]) -> Settings:
            shared = (self.base.settings, labels.options, self.flags.settings)
            base, options, flags = ({key: value for key, value in one.items() if key in taken} for one in shared)
            return {**base, **fixed, **options, **flags, **places}

        shared_keys = {*self.base.settings, *labels.options, *self.search, *self.flags.settings}
        taken = {key for key in shared_keys if _takes(key, names, self.plugins)}
        # Which regularizers and norm are on is known only from the presets.
        config = resolve(*files, as_layer(settings(taken)))
        taken |= {key for key in shared_keys if _is_option_of_part_in_use(key, config)}
        self.unused -= taken

        space = {key: values for key, values in self.search.items() if key in taken and key not in fixed}
        for entry in own:
            space = {**{key: values for key, values in space.items() if key not in entry.settings}, **entry.search}
        space = {k: values for k, values in space.items() if k not in labels.options and k not in self.flags.settings}
        options = {key: value for key, value in labels.options.items() if key in taken}
        cell = Cell(replace(labels, options=options), files, settings(taken), space)
        cell.config()
        return cell


def _takes(key: str, names: Mapping[str, str], plugins: Catalogue) -> bool:
    """Whether a key that is given for the whole study applies to a cell with these components."""
    section, _, option = key.partition(".")
    if section == "model" and option not in ("model_name", "norm"):
        return option in option_keys(plugins.get("backbone", names["backbone"]))
    if section == "ood" and option != "ood_alg":
        algorithm = plugins.get("algorithm", names["algorithm"])
        return option in algorithm.options or (option == "extra_param" and hasattr(algorithm.factory, "extra_params"))
    return section not in ("regularizer", "norm") or "." not in option


def _is_option_of_part_in_use(key: str, config: Config) -> bool:
    parts = {"regularizer": config.regularizers, "norm": [config.norm] if config.norm else []}
    return any(key.lower().startswith(f"{kind}.{part.name}.".lower()) for kind in parts for part in parts[kind])


def _keys_of(config: Config) -> list[str]:
    sections = {"model": config.backbone, "ood": config.algorithm}
    sections.update({f"regularizer.{choice.name}": choice for choice in config.regularizers})
    return [f"{section}.{key}" for section, choice in sections.items() for key in option_keys(choice.component)]


def _keep(cells: list[Cell], only: Sequence[str]) -> list[Cell]:
    """Labels of one axis are alternatives, and every axis that is named must fit."""
    axis_of = {getattr(cell.labels, axis).lower(): axis for cell in cells for axis in AXES}
    conditions: dict[str, list[str]] = {}
    for label in only:
        if label.lower() not in axis_of:
            known = {getattr(cell.labels, axis) for cell in cells for axis in AXES}
            raise UsageError(f"--only {label} is no label of this study. {suggestion(label, known)}")
        conditions.setdefault(axis_of[label.lower()], []).append(label)
    if not (kept := [cell for cell in cells if cell.labels.matches(conditions)]):
        raise UsageError(f"No cell has all of {', '.join(only)}.")
    return kept
