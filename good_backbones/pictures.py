"""Figures for HTML pages that need no other file."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "goodb",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Picture:
    caption: str
    uri: str

    @classmethod
    def of(cls, figure: Figure, caption: str) -> "Picture":
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
        return cls(caption, f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}")


@contextmanager
def drawing() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        yield
