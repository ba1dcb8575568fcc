"""`goodb check`."""

import sys
from collections import Counter
from contextlib import redirect_stdout
from typing import Any

import click

from ..registry import KINDS, Kind
from .options import COMPONENT_FLAGS, DATA_FLAGS, PLUGIN_FLAG, SET_FLAG, Command, json_flag, with_flags

_FLAGS = [flag for flag in (*COMPONENT_FLAGS, *DATA_FLAGS) if flag[0][0] not in ("backbone", "dataset")]
_MARKS = {"passed": "ok  ", "failed": "FAIL", "skipped": "skip"}


@click.command("check", cls=Command)
@click.argument("name")
@click.option("--kind", type=click.Choice(KINDS), help="Needed only if components of two kinds share the name.")
@with_flags([PLUGIN_FLAG, SET_FLAG, *_FLAGS])
@json_flag
def command(name: str, kind: Kind | None, as_json: bool, **flags: Any) -> int:
    """Check that a registered component keeps its contract. Exits with 1 if a check fails."""
    from ..testing import checks_for
    from .output import show, show_json

    with redirect_stdout(sys.stderr):
        checks = checks_for(name, kind=kind, **flags)
        outcomes = [check.outcome() for check in checks]
    counts: Counter[str] = Counter(outcome.status for outcome in outcomes)
    component, pairs = checks[0].component, list(zip(checks, outcomes, strict=True))
    if as_json:
        listed = [{"name": check.name, "status": one.status, "reason": one.reason} for check, one in pairs]
        about = {"name": component.name, "kind": component.kind, "package": component.package}
        show_json({"format": 1, **about, "passed": not counts["failed"], "checks": listed})
    else:
        show(f"{component.name}, {component.kind} from {component.package}")
        for check, outcome in pairs:
            show(f"  {_MARKS[outcome.status]}  {check.name}" + (f": {outcome.reason}" if outcome.reason else ""))
        show(", ".join(f"{counts[status]} {status}" for status in _MARKS if counts[status]))
    return 1 if counts["failed"] else 0
