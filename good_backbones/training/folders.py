"""Where a run is stored, and under which names."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config import Config
from ..errors import UsageError
from .results import read_record

NUMERICS = 1
"""Raised when a correction changes the built-in components' numbers, so that older runs are not taken as finished."""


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
    def lock(self) -> Path:
        return self.path / ".lock"

    def checkpoint(self, name: str) -> Path:
        """The weights that a selection rule chose, or the `last` ones."""
        return self.path / f"{name}.safetensors"

    def read_result(self) -> dict[str, Any]:
        return read_record(self.result)

    def read_history(self) -> list[dict[str, Any]]:
        try:
            return [json.loads(line) for line in self.history.read_text(encoding="utf-8").splitlines()]
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot read {self.history}: {error}.") from error


def settings(config: Config) -> dict[str, Any]:
    """The configuration without what cannot change a seed's numbers: places, and which seeds are run."""
    whole = config.to_dict()
    for key in ("dataset_root", "offline"):
        del whole["dataset"][key]
    return {key: value for key, value in whole.items() if isinstance(value, dict)}


def run_folder(config: Config, seed: int, selection: str, data_fingerprint: str, device_type: str) -> RunFolder:
    """A folder named by everything that decides the numbers, so that two different runs never share one."""
    code = [choice.component.source_digest for choice in config.choices]
    identity = json.dumps([NUMERICS, settings(config), selection, data_fingerprint, device_type, code], sort_keys=True)
    digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
    data = _slug(Path(config.dataset_name).stem, config.data.domain, config.data.shift_type)
    return RunFolder(config.out / data / _slug(config.backbone.name, config.algorithm.name, digest) / f"seed{seed}")


def _slug(*parts: str | None) -> str:
    return "_".join(re.sub(r"[^\w+-]+", "", part)[:40] for part in parts if part)
