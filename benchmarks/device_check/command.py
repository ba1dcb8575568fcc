"""The check's arguments, its results file and its exit status."""

import argparse
import platform
import sys
import time
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from good_backbones import __version__
from good_backbones.config import resolve
from good_backbones.devices import choose_device, default_threads
from good_backbones.errors import UsageError
from good_backbones.files import write_json
from good_backbones.registry import catalogue

from .comparing import KINDS
from .plan import checks
from .runner import Outcome, outcomes

_LONGEST_CHECK = 150.0


def main(arguments: Sequence[str] | None = None, started: float | None = None) -> int:
    """0 if all passed, 1 if not, and 2 for bad usage. `started` is when the budget began, on the monotonic clock."""
    started = started or time.monotonic()
    given = _parser().parse_args(arguments)
    try:
        device = str(choose_device(resolve({"device": given.device}).general))
        if failures := catalogue().failures:
            raise UsageError(f"Some components would be left out, since their plugins do not load: {failures}")
        chosen = [one for one in checks(device, given.scale) if any(fnmatchcase(one.name, x) for x in given.only)]
        if not chosen:
            raise UsageError(f"No check is named like {' or '.join(given.only)}.")
    except UsageError as error:
        write_json(given.out, {"format": 1, "passed": False, "error": str(error)})
        print(f"Error: {error}", file=sys.stderr)
        return 2

    found: dict[str, Outcome] = {check.name: {"status": "not run"} for check in chosen}
    facts = {"device": _device_facts(device), "versions": _versions(), "budget": given.seconds, "kinds": KINDS}

    def save() -> dict[str, Any]:
        counts = Counter(outcome["status"] for outcome in found.values())
        passed, seconds = counts.keys() <= {"passed", "skipped"}, round(time.monotonic() - started, 1)
        report = {"format": 1, "passed": passed, "counts": counts, "seconds": seconds, **facts, "checks": found}
        write_json(given.out, report)
        return report

    report = save()
    for name, outcome in outcomes(chosen, started + given.seconds, _LONGEST_CHECK):
        found[name] = outcome
        report = save()
        if outcome["status"] == "failed" or "timings" in outcome:
            print(f"{outcome['status']}: {name}: {_brief(outcome)}", flush=True)
    counts = ", ".join(f"{count} {status}" for status, count in report["counts"].items())
    print(f"On {facts['device']['name']}: {counts}, in {report['seconds']:.0f} s. The results are in {given.out}.")
    return 0 if report["passed"] else 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Compare a device with the CPU, and time it beside plain PyG.")
    parser.add_argument("--device", default="cuda", help="with cpu, the portable path stands in for a GPU")
    parser.add_argument("--out", type=Path, default=Path("gpu-check.json"))
    parser.add_argument("--seconds", type=float, default=560, help="the time budget")
    parser.add_argument("--scale", type=float, default=1.0, help="of the benchmark's graphs")
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns of names, such as 'backbone GAT:*'")
    return parser


def _device_facts(device: str) -> dict[str, Any]:
    host = {"device": device, "machine": platform.machine(), "threads": default_threads()}
    if device == "cpu":
        return {"name": "the CPU's portable path", **host}
    gpu = torch.cuda.get_device_properties(device)
    return {"name": gpu.name, **host, "bytes": gpu.total_memory, "capability": f"{gpu.major}.{gpu.minor}"}


def _versions() -> dict[str, str | None]:
    packages = {name: metadata.version(name) for name in ("torch", "torch_geometric", "numpy", "scipy", "numba")}
    return {"good-backbones": __version__, "python": platform.python_version(), **packages, "cuda": torch.version.cuda}


def _brief(outcome: Outcome) -> str:
    if "timings" in outcome:
        times = [f"{who} {1000 * timing['seconds']:.1f} ms" for who, timing in outcome["timings"].items()]
        return "; ".join([*times, *outcome["failures"].values()])
    if "difference" in outcome:
        return f"{outcome['in']} differs by {outcome['difference']:.1e}"
    return f"{outcome['waits']} waits" if "waits" in outcome else outcome["error"].partition("\n")[0][:200]
