"""An explanation, in words and as a page."""

from dataclasses import asdict, dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

from ...display import Block, Displayed, Grid, as_html
from ...storage.results import FORMAT

if TYPE_CHECKING:
    from ...pictures import Picture

Part = dict[str, Any]
"""Has its `name` and its `effect`."""
_SHOWN = 8
_MEANINGS = {
    "occlusion": "An effect is how much higher that is than without the part, or with usual values in the column.",
    "gnnexplainer": "An effect is the weight from 0 to 1 that GNNExplainer leaves on the part. It has no sign.",
}
_RAISES, _LOWERS = "#b3261e", "#0b5cad"
_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 50rem; margin: 2rem auto;
padding: 0 1rem }} table {{ border-block: 2px solid; margin: 1rem 0 }} th, td {{ padding: 0 0.8rem }}</style></head>
<body>{body}</body></html>
"""


@dataclass(frozen=True)
class Explanation(Displayed):
    """The parts that most moved one prediction."""

    id: str
    about: str
    """The class or label that is explained."""
    value: float
    """Its probability, or the predicted number."""
    is_probability: bool
    parts: dict[str, list[Part]]
    """The `columns` and `neighbours` of a node, or the `atoms` and `bonds`, or `nodes` and `edges`, of a whole graph.
    The largest effect comes first."""
    method: str = "occlusion"
    smiles: str | None = None
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """What `goodb explain --json` prints."""
        return {"format": FORMAT, **{key: value for key, value in asdict(self).items() if key != "parts"}, **self.parts}

    def to_html(self) -> str:
        """One page that needs no other file."""
        return _PAGE.format(title=escape(f"Explanation of {self.id}"), body=self._repr_html_())

    def blocks(self) -> list[Block]:
        what = f"probability of '{self.about}' is {self.value:.1%}" if self.is_probability else ""
        title = f"For {self.id}, the {what or f'predicted {self.about!r} is {self.value:.4g}'}."
        grids = (
            Grid([kind.capitalize()[:-1], "Effect"], [[_label(one), self._effect(one)] for one in parts[:_SHOWN]], 1)
            for kind, parts in self.parts.items()
            if parts
        )
        return [title, _MEANINGS[self.method], *grids, *self.notes]

    def _effect(self, part: Part) -> str:
        if self.method != "occlusion":
            return f"{part['effect']:.2f}"
        return f"{round(100 * part['effect'], 1) + 0:+.1f} points" if self.is_probability else f"{part['effect']:+.3g}"

    def _repr_html_(self) -> str:
        return as_html(self.blocks()[:2], [self._molecule() if self.smiles else self._bars()]) + as_html(
            ["The largest effects", *self.blocks()[2:]]
        )

    def _molecule(self) -> "Picture":
        from ...data.whole.chemistry import drawing
        from ...pictures import Picture

        effects = ({one["index"]: one["effect"] for one in self.parts[kind]} for kind in ("atoms", "bonds"))
        caption = "Red parts raise the prediction, and blue ones lower it."
        return Picture.of_svg(drawing(str(self.smiles), *effects).encode(), caption)

    def _bars(self) -> "Picture":
        from matplotlib.figure import Figure

        from ...pictures import Picture, drawing

        shown = {kind: parts[:_SHOWN] for kind, parts in self.parts.items() if parts}
        with drawing():
            figure = Figure((8, 3), layout="constrained")
            for axes, (kind, parts) in zip(
                figure.subplots(1, len(shown) or 1, sharex=True, squeeze=False)[0], shown.items(), strict=False
            ):
                effects = [one["effect"] for one in parts]
                axes.barh(range(len(parts)), effects, 0.6, color=[_RAISES if one > 0 else _LOWERS for one in effects])
                axes.set_yticks(range(len(parts)), [_label(one)[:32] for one in parts])
                axes.set(title=kind.capitalize(), xlabel="Effect", ylim=(_SHOWN - 0.5, -0.5))
            return Picture.of(figure, "Red parts raise the prediction, and blue ones lower it.")


def _label(part: Part) -> str:
    return f"{part['name']} = {part['value']}" if part.get("value") else part["name"]


def ranked(parts: list[Part]) -> list[Part]:
    return sorted(parts, key=lambda one: -abs(one["effect"]))
