"""The waits for the host, and the benchmark."""

import json
import subprocess
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from good_backbones.errors import RunFailed
from good_backbones.evaluation.problem import Problem
from good_backbones.training.trainer import Trainer

from .probes import Settings, Side


def host_waits(side: Side, settings: Settings, most: int | None) -> dict[str, Any]:
    """Of one epoch after the first, which prepares the graph. Without `most` they are only counted."""
    config = side.config(settings, dropout=0.2)
    with side.active():
        trainer = Trainer(config, Problem.load(config), seed=1)
        trainer.algorithm.warmup = 0.0
        trainer.run_epoch()
        if not _waits_in(torch.ones(1, device=side.device).item):
            raise RunFailed("This torch does not report a wait that is certain, so none can be counted.")
        places = _waits_in(trainer.run_epoch)
    return {"passed": most is None or places.total() <= most, "waits": places.total(), "most": most, "at": dict(places)}


def _waits_in(work: Callable[[], object]) -> Counter[str]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    waits = (one for one in caught if "called a synchronizing" in str(one.message))
    return Counter(f"{Path(one.filename).name}:{one.lineno}" for one in waits)


def bench(arguments: Sequence[str]) -> dict[str, Any]:
    command = [sys.executable, "-m", "good_backbones", "bench", *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RunFailed(f"goodb bench ended with status {done.returncode}: {done.stderr.strip()[-1500:]}")
    report = json.loads(done.stdout)
    (row,) = report["results"]
    return {"passed": not row["failures"], "threads": report["threads"], "scale": report["scale"], **row}
