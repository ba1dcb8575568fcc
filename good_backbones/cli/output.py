"""What commands print with."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click
from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from ..display import Grid


def console(stderr: bool = False) -> Console:
    """Without markup, so that a user's text stays text."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def show(*parts: RenderableType | Grid) -> None:
    """Print on stdout. A table takes the width that it needs, so that no number is cut to fit."""
    out = console()
    for part in parts:
        if isinstance(part, str):
            out.print(part, soft_wrap=True)
            continue
        part = part.for_terminal() if isinstance(part, Grid) else part
        size = out.measure(part, options=out.options.update_width(10_000))
        out.width = size.maximum
        out.print(part)


def plain_table(*headings: str, text_columns: int = 0) -> Table:
    return Grid(headings, [], text_columns).for_terminal()


def show_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=1, allow_nan=False))


def show_result(result: Any, as_json: bool) -> None:
    if as_json:
        show_json(result.to_dict())
    else:
        show(*result.blocks())


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on stderr, each with a field `status`. Meanwhile, what a plugin prints goes to stderr too."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[status]}", markup=False),
    )
    with redirect_stdout(sys.stderr), Progress(*columns, console=console(stderr=True), refresh_per_second=4) as bars:
        yield bars
