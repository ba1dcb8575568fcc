"""`goodb report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import UsageError
from ..files import write_text
from .options import Command, Flag, json_flag, with_flags

if TYPE_CHECKING:
    from ..studies.reports.analysis import Analysis

FORMATS = {"text": ".txt", "markdown": ".md", "latex": ".tex", "csv": ".csv", "html": ".html"}
_BY_ENDING = {**{ending: name for name, ending in FORMATS.items()}, ".markdown": "markdown", ".htm": "html"}

BASELINE_FLAG: Flag = (
    ("baseline",),
    {"metavar": "NAME", "help": "What to test against: GCN, ERM, GCN+ERM or best. Default: the first method."},
)


@click.command("report", cls=Command)
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--format", "kind", type=click.Choice(list(FORMATS)), help="Default: by the ending of --to, or text.")
@click.option(
    "--to", type=click.Path(path_type=Path), metavar="FILE", help="Default: stdout; for HTML, DIR/report.html."
)
@with_flags([BASELINE_FLAG])
@click.option(
    "--select", type=click.Choice(["id_val", "ood_val"]), help="What chooses epochs and ranks. Default: the runs'."
)
@click.option(
    "--score", type=click.Choice(["ood_test", "id_test", "gap"]), help="What is tested. Default: ood_test, if any."
)
@click.option("--alpha", type=float, default=0.05, help="The significance level. Default: 0.05.")
@click.option(
    "--correction",
    type=click.Choice(["holm", "none"]),
    default="holm",
    help="For the tests of one data set. Default: holm.",
)
@json_flag
def command(folder: Path, kind: str | None, to: Path | None, as_json: bool, **question: Any) -> None:
    """Make tables, tests and figures from the finished runs in DIR."""
    from ..studies.reports.analysis import Question, analyse
    from ..studies.reports.collect import collect

    if as_json and (kind or to):
        raise UsageError("--json prints its own format on stdout. Leave out --format and --to.")
    if not 0 < question["alpha"] < 1:
        raise UsageError(f"--alpha must lie between 0 and 1, and is {question['alpha']}.")
    folder, kind = folder.expanduser(), _format(kind, to)
    analysis = analyse(collect(folder), Question(**question))
    if kind == "html":
        to = to or folder / "report.html"
    if to is None:
        show_report(analysis, as_json, kind)
        return
    try:
        write_text(to.expanduser(), _render(analysis, kind))
    except OSError as error:
        raise UsageError(f"Cannot write {to}: {error.strerror}. Choose another --to.") from error
    click.echo(f"Wrote {to}")


def _format(kind: str | None, to: Path | None) -> str:
    """A file's ending must say what the file holds."""
    if to is None or not to.suffix:
        return kind or "text"
    if (by_ending := _BY_ENDING.get(to.suffix.lower())) is None:
        raise UsageError(
            f"A report cannot be written as {to.suffix}. End --to in one of {', '.join(FORMATS.values())}. "
            "The figures are in the .html report, which a browser can print to PDF."
        )
    if kind not in (None, by_ending):
        raise UsageError(
            f"--format {kind} contradicts the ending of {to}. Leave it out, or end --to in {FORMATS[kind]}."
        )
    return by_ending


def show_report(analysis: "Analysis", as_json: bool, kind: str = "text") -> None:
    from ..studies.reports.records import as_document
    from .output import show_json

    if as_json:
        show_json(as_document(analysis))
    else:
        click.echo(_render(analysis, kind), nl=False)


def _render(analysis: "Analysis", kind: str) -> str:
    from ..studies.reports.markup import as_html, as_latex, as_markdown, as_text
    from ..studies.reports.records import as_csv

    return {"text": as_text, "markdown": as_markdown, "latex": as_latex, "csv": as_csv, "html": as_html}[kind](analysis)
