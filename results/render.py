"""Write the tables of the manual and of this folder's README, and the figure of depth, from the summaries here.

A summary is made by `goodb report runs/STUDY --to results/NAME.csv`. In the page, a table stands between
`<!-- NAME NAME; SCORE; ROWS; COLUMNS -->` and `<!-- end -->`. ROWS and COLUMNS are templates over its columns.
`<!-- NAME -->` stands for the function of that name in `headline_tables.py`.
"""

import re
import runpy
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from good_backbones.storage.results import SCORE_NAMES

HERE = Path(__file__).resolve().parent
PAGES = [HERE / "README.md", HERE.parent / "docs" / "results.md"]
FIGURE = HERE / "depth.svg"
_SLOT = re.compile(r"(<!-- ([^;\n]+); (\w+); ([^;\n]+); ([^;\n]+) -->\n).*?(<!-- end -->)", re.DOTALL)
_NAMED_SLOT = re.compile(r"(<!-- (?!end)(\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_MARKS = {"better": " ▲", "worse": " ▼"}
_ROWS_WORTH_COUNTING = 10


def with_tables(page: str) -> str:
    named = runpy.run_path(str(HERE / "headline_tables.py"))
    page = _NAMED_SLOT.sub(lambda slot: f"{slot[1]}{named[slot[2]]()}{slot[3]}", page)
    return _SLOT.sub(lambda slot: f"{slot[1]}{table(slot[2].split(), *slot.group(3, 4, 5))}{slot[6]}", page)


def table(names: list[str], score: str, rows: str, columns: str) -> str:
    cells = pd.concat(map(summary, names), ignore_index=True)
    (seeds,) = cells["n"].unique()
    cells = cells.assign(
        row=cells.apply(lambda cell: rows.format(**cell), axis=1),
        column=cells.apply(lambda cell: columns.format(**cell), axis=1),
        text=cells.apply(_text, axis=1, score=score),
    )
    grid = cells.pivot(index="row", columns="column", values="text").fillna("")
    grid = grid.sort_index(key=_naturally).sort_index(axis=1, key=_naturally)
    lines = [[f"{SCORE_NAMES[score]}, n = {seeds}", *grid.columns], ["---", *["--:"] * grid.shape[1]]]
    lines += [[row, *texts] for row, texts in grid.iterrows()]
    if rows == "{dataset}" and len(grid) >= _ROWS_WORTH_COUNTING:
        lines.append(["Better mean than the baseline", *(_wins(cells, column, score) for column in grid.columns)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def summary(name: str) -> pd.DataFrame:
    return pd.read_csv(HERE / f"{name}.csv").query("n > 0")


def draw_depth() -> None:
    figure = Figure((6.4, 2.9), layout="constrained")
    panel = figure.subplots()
    cells = summary("mgat-deep")
    cells = cells.assign(depth=cells["options"].str.removeprefix("model_layer=").astype(int)).sort_values("depth")
    for backbone, line in cells.groupby("backbone"):
        style = "s--" if "without" in str(backbone) else "o-"
        panel.errorbar(line["depth"], 100 * line["id_test_mean"], 100 * line["id_test_std"], fmt=style, label=backbone)
    panel.set(xscale="log", xlabel="Layers", ylabel="Test accuracy on Cora in %")
    panel.set_xticks([2, 8, 32], ["2", "8", "32"])
    panel.minorticks_off()
    panel.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside upper center", ncols=3)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "goodb"}):
        figure.savefig(FIGURE, metadata={"Date": None, "Creator": None})


def _text(cell: pd.Series, score: str) -> str:
    text = " ± ".join(f"{100 * value:.2f}" for value in cell[[f"{score}_mean", f"{score}_std"]].dropna())
    if cell["tested"] == score:
        text += _MARKS.get(cell["verdict"], "")
    published = cell.get(f"published_{score}_mean")
    return text if pd.isna(published) else f"{text} [{100 * published:.4g}]"


def _wins(cells: pd.DataFrame, column: str, score: str) -> str:
    means = cells.set_index(["dataset", "method"])[f"{score}_mean"]
    rivals = cells[(cells["column"] == column) & cells["pairs"].notna()]
    leads = [means[cell.dataset, cell.method] - means[cell.dataset, cell.baseline] for cell in rivals.itertuples()]
    sign = -1 if score == "gap" else 1
    return f"{sum(sign * lead > 1e-9 for lead in leads)} of {len(leads)}" if leads else ""


def _naturally(names: pd.Index) -> pd.Index:
    return names.str.replace(r"\d+", lambda number: number[0].zfill(6), regex=True)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(with_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
    draw_depth()
