"""Figures as files, and for HTML pages that need no other file."""

import base64
import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from .files import atomic_path

log = logging.getLogger(__name__)

_STYLE: Any = {
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "goodb",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None, "Creator": None}, "png": {}}
_NO_GLYPH = "Glyph .* missing"


@dataclass(frozen=True)
class Picture:
    caption: str
    uri: str

    @classmethod
    def of(cls, figure: Figure, caption: str) -> "Picture":
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", dpi=200, metadata=_UNDATED["svg"])
        return cls.of_svg(svg.getvalue(), caption)

    @classmethod
    def of_svg(cls, svg: bytes, caption: str) -> "Picture":
        return cls(caption, f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}")


def save_figure(figure: Figure, path: Path, kind: str) -> None:
    with atomic_path(path) as temporary, warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _NO_GLYPH)
        figure.savefig(temporary, format=kind, dpi=300, metadata=_UNDATED[kind])
    if kind != "svg" and any(re.match(_NO_GLYPH, str(warning.message)) for warning in caught):
        log.warning("The font lacks letters of a name in %s. In an .svg file, the viewer supplies them.", path)


@contextmanager
def drawing() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", _NO_GLYPH)  # the browser draws the text
        yield
