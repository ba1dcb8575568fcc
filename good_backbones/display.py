"""Results as lines and tables of text, which the commands print and a notebook shows."""

from collections.abc import Collection, Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from rich.table import Table

    from .pictures import Picture


class Grid(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int | Collection[int] = 0
    """The first so many, or those at these positions, are aligned left. The others hold numbers."""
    bold: int | None = None
    """A row."""
    caption: str = ""

    @property
    def sides(self) -> list[Literal["left", "right"]]:
        texts = range(self.text_columns) if isinstance(self.text_columns, int) else self.text_columns
        return ["left" if index in texts else "right" for index in range(len(self.headings))]

    def for_terminal(self, **style: Any) -> "Table":
        from rich import box
        from rich.table import Table

        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, **style)
        for heading, side in zip(self.headings, self.sides, strict=True):
            table.add_column(heading, justify=side, no_wrap=True)
        for index, row in enumerate(self.rows):
            table.add_row(*row, style="bold" if index == self.bold else None)
        return table


Block = str | Grid


class Displayed:
    def blocks(self) -> list[Block]:
        """What its command prints. The first is a title."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


def as_html(blocks: Sequence[Block], pictures: Iterable["Picture"] = ()) -> str:
    title, *rest = (_table(one) if isinstance(one, Grid) else _line(one) for one in blocks if one)
    figures = "".join(
        f'<img src="{one.uri}" alt="{escape(one.caption)}" style="max-width: 100%">{_line(one.caption)}'
        for one in pictures
    )
    # The classes keep MathJax from setting the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore"><strong>{title}</strong>{"".join(rest)}{figures}</div>'


def _line(text: str) -> str:
    return f'<div style="margin: 0.3em 0 0.3em {1.5 * text.startswith(" "):g}em">{escape(text)}</div>'


def _table(grid: Grid) -> str:
    def row(cells: Sequence[str], tag: str, bold: bool) -> str:
        inner = "".join(
            f'<{tag} style="text-align: {side}; white-space: pre">{escape(cell)}</{tag}>'
            for side, cell in zip(grid.sides, cells, strict=True)
        )
        return f'<tr style="font-weight: {"bold" if bold else "normal"}">{inner}</tr>'

    body = "".join(row(cells, "td", index == grid.bold) for index, cells in enumerate(grid.rows))
    return f"<table><thead>{row(grid.headings, 'th', True)}</thead><tbody>{body}</tbody></table>"
