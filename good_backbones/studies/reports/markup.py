"""The report as text, Markdown, LaTeX and HTML."""

import io
import re
import unicodedata
from importlib import resources
from typing import Any

import jinja2
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .analysis import Analysis
from .sheets import Sheet, sections

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\ these would start an argument
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "−": "$-$",
    "▲": r"$\uparrow$",
    "▼": r"$\downarrow$",
}
_GREEK_CAPITALS = "ΓΔΘΛΞΠΣΥΦΨΩ"
_GREEK = "αβγδεζηθικλμνξπρστυφχψω" + _GREEK_CAPITALS


def as_text(analysis: Analysis) -> str:
    manifest, out = analysis.collection.manifest, io.StringIO()
    console = Console(file=out, width=10_000, color_system=None, markup=False, highlight=False, emoji=False)
    console.print(*map(_one_line, filter(None, (manifest.title, manifest.description, *manifest.notes))), sep="\n")
    for section in sections(analysis):
        console.print(f"\n{_one_line(section.title)}")
        for sheet in section.sheets:
            console.print(_one_line(sheet.caption), _terminal_table(sheet), "", sep="\n")
        for line in filter(None, (*section.notes, section.advice)):
            console.print(_one_line(line))
        if section.command:
            console.print(f"  {section.command}")
    return "\n".join(line.rstrip() for line in out.getvalue().rstrip().splitlines()) + "\n"


def as_markdown(analysis: Analysis) -> str:
    return _render("report.md.j2", analysis, escape_markdown)


def as_latex(analysis: Analysis) -> str:
    return _render("report.tex.j2", analysis, escape_latex)


def as_html(analysis: Analysis) -> str:
    from .figures import figures_of

    return _render("report.html.j2", analysis, None, figures_of=lambda table: figures_of(analysis, table))


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#]|^[=+-](?!\d))", r"\\\1", _one_line(text))


def escape_latex(text: str) -> str:
    escaped = "".join(map(_latex_character, _one_line(text)))
    return re.sub(r"(?<![\w.-])-(?=\d)", "$-$", escaped).replace("--", "-{}-")


def _latex_character(character: str) -> str:
    if character not in _GREEK:
        return _LATEX.get(character, character)
    name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
    return f"$\\{name.title() if character in _GREEK_CAPITALS else name}$"


def _one_line(text: str) -> str:
    """Also without control characters, which a terminal would obey."""
    return "".join(character for character in " ".join(text.split()) if character.isprintable())


def _terminal_table(sheet: Sheet) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    for heading, numeric in zip(sheet.headings, sheet.numeric, strict=True):
        table.add_column(Text(_one_line(heading)), justify="right" if numeric else "left", no_wrap=True)
    for row in sheet.rows:
        table.add_row(*(Text(_one_line(text)) for text in row))
    return table


def _render(template: str, analysis: Analysis, escape: Any, **values: Any) -> str:
    """Every value is escaped on its way out, so a template cannot forget one."""
    environment = jinja2.Environment(
        autoescape=escape is None,
        finalize=escape and (lambda value: value if hasattr(value, "__html__") else escape(str(value))),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    source = resources.files(__package__).joinpath(template).read_text(encoding="utf-8")
    return environment.from_string(source).render(
        study=analysis.collection.manifest, sections=sections(analysis), **values
    )
