"""What commands print with."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click
from rich import box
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
        part = _as_table(part) if isinstance(part, Grid) else part
        size = out.measure(part, options=out.options.update_width(10_000))
        out.width = size.maximum
        out.print(part)


def plain_table(*headings: str, text_columns: int = 0) -> Table:
    """The first `text_columns` are aligned left, and the others, which hold numbers, right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index < text_columns else "right", no_wrap=True)
    return table


def _as_table(grid: Grid) -> Table:
    table = plain_table(*grid.headings, text_columns=grid.text_columns)
    for index, row in enumerate(grid.rows):
        table.add_row(*row, style="bold" if index == grid.bold else None)
    return table


def show_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=1, allow_nan=False))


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
