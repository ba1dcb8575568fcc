"""Where a run is stored, and under which names."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config import Config
from ..data.encodings import READING, can_stand_for, without_reading
from ..errors import UsageError
from .records import RunRecord, read_result

NUMERICS = 1
"""Raised when a correction changes the built-in components' numbers, so that older runs are not taken as finished."""
DATA_COPY = "data.npz"
"""In the folder of a fit."""
WITH_LABELS = ".labels_"
"""In the name of a fit that learnt from the target's labels, between that of the fit without them and their digest."""
FINAL = ".final"
"""Ends the name of a fit that was trained again on every label."""
_KINDS_OF_FORMAT_1 = ("dataset", "backbone", "norm", "regularizer", "algorithm")


@dataclass(frozen=True)
class RunFolder:
    """The folder of one seed. It is finished once `result` exists, which is written last."""

    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def versions(self) -> Path:
        return self.path / "versions.json"

    @property
    def history(self) -> Path:
        return self.path / "history.jsonl"

    @property
    def resume(self) -> Path:
        return self.path / "resume.safetensors"

    @property
    def result(self) -> Path:
        return self.path / "result.json"

    @property
    def fit(self) -> Path:
        """In place of `result`, in a seed of `goodb fit`."""
        return self.path / "fit.json"

    @property
    def outputs(self) -> Path:
        """In an adapted run or a fit, the logits of each target."""
        return self.path / "outputs.safetensors"

    @property
    def correction(self) -> Path:
        """In a fit with labels of the target, those labels and what it learnt from them."""
        return self.path / "correction.safetensors"

    @property
    def lock(self) -> Path:
        return self.path / ".lock"

    def checkpoint(self, name: str) -> Path:
        """The weights that a validation split chose, or the `last` ones."""
        return self.path / f"{name}.safetensors"

    def reference(self, rule: str) -> Path:
        """The validation outputs, which `diagnose` compares a target with."""
        return self.path / f"reference-{rule}.safetensors"

    def read_result(self) -> RunRecord:
        """A run's, or a fit's."""
        return read_result(self.fit if self.fit.exists() else self.result)

    def read_history(self) -> list[dict[str, Any]]:
        try:
            return [json.loads(line) for line in self.history.read_text(encoding="utf-8").splitlines()]
        except (OSError, ValueError) as error:
            raise UsageError(
                f"Cannot read {self.history}: {error}. Restore it, or delete its folder and train again."
            ) from error


def settings(config: Config) -> dict[str, Any]:
    """The configuration without what cannot change a seed's numbers: places, and which seeds are run."""
    whole = config.to_dict()
    for key in ("dataset_root", "offline"):
        del whole["dataset"][key]
    return {key: value for key, value in whole.items() if isinstance(value, dict)}


def run_folder(config: Config, seed: int, selection: str, data_fingerprint: str, device_type: str) -> RunFolder:
    """A folder named by everything that decides the numbers, so that two different runs never share one."""
    if config.adaptations:
        return adapted_folder(run_folder(config.unadapted, seed, selection, data_fingerprint, device_type), config)
    digests = [(choice.component.kind, choice.component.source_digest) for choice in config.choices]
    code = [digest for kind, digest in digests if digest or kind in _KINDS_OF_FORMAT_1]
    identity = json.dumps([NUMERICS, settings(config), selection, data_fingerprint, device_type, code], sort_keys=True)
    digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
    name = _slug(config.backbone.name, config.algorithm.name, digest)
    return RunFolder(config.out / data_slug(config) / name / f"seed{seed}")


def folder_for_encoding(
    config: Config, seed: int, selection: str, data_fingerprint: str, device_type: str, encoding: Mapping[str, Any]
) -> RunFolder:
    """A table in other units can give the same standardised features. Its run must still encode new tables its way."""
    with suppress(UsageError):  # damage is reported where the result is used
        for text in (json.dumps(without_reading(encoding)), json.dumps(encoding)) if encoding else ():
            taken = run_folder(config.unadapted, seed, selection, data_fingerprint, device_type)
            if not taken.result.exists() or can_stand_for(taken.read_result()["encoding"], encoding):
                break
            data_fingerprint += text
    return run_folder(config, seed, selection, data_fingerprint, device_type)


def adapted_folder(trained: RunFolder, config: Config) -> RunFolder:
    """Beside the folder of the training that it adapts."""
    steps = [[choice.name, choice.options, choice.component.source_digest] for choice in config.adaptations]
    digest = hashlib.sha256(json.dumps(steps, sort_keys=True).encode()).hexdigest()[:8]
    name = f"{trained.path.parent.name}.{_slug('+'.join(choice.name for choice in config.adaptations), digest)}"
    return RunFolder(trained.path.parent.with_name(name) / trained.path.name)


def trained_folder(adapted: RunFolder) -> RunFolder:
    """The inverse of `adapted_folder`."""
    name = adapted.path.parent.name.rpartition(".")[0] or f"{adapted.path.parent.name}.trained"
    return RunFolder(adapted.path.parent.with_name(name) / adapted.path.name)


def data_copy(folder: RunFolder, data_fingerprint: str, encoding: Mapping[str, Any] | None = None) -> Path:
    """Where the runs on tables that were passed in Python keep them, once for all configurations."""
    if encoding and READING in encoding:  # tables with other ids or units share a fingerprint
        data_fingerprint += "_" + hashlib.sha256(json.dumps(encoding, sort_keys=True).encode()).hexdigest()[:8]
    return folder.path.resolve().parent.parent / f"data_{data_fingerprint}.npz"


def data_slug(config: Config) -> str:
    return _slug(Path(config.dataset_name).stem, config.data.domain, config.data.shift_type)


def _slug(*parts: str | None) -> str:
    return "_".join(re.sub(r"[^\w+-]+", "", part)[:40] for part in parts if part)
