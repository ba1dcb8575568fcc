"""What commands print with."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import click
from rich.console import Console, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from ..display import Grid
from ..errors import UsageError
from ..files import write_text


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


def show_page(found: Any, page: Callable[[], str], to: Path | None, as_json: bool) -> None:
    """Print what was found, and write its page if one is asked for."""
    if to:
        try:
            write_text(to.expanduser(), page())
        except OSError as error:
            raise UsageError(f"Cannot write {to}: {error.strerror}. Choose another --to.") from error
    if as_json:
        show_json(found.to_dict())
    else:
        show(*found.blocks(), *([f"Wrote {to}"] if to else []))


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
