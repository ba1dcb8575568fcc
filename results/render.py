"""Write the tables of docs/results.md and the README's figure from the summaries in this folder.

A summary is made by `goodb report runs/STUDY --to results/STUDY.csv`. In the page, a table stands between
`<!-- STUDY: SCORE SCORE -->` and `<!-- end -->`.
"""

import re
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from good_backbones.training.results import SCORE_NAMES

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "results.md"
FIGURE = HERE.parent / "docs" / "depth.svg"
_SLOT = re.compile(r"(<!-- ([\w-]+): ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_tables(page: str) -> str:
    return _SLOT.sub(lambda slot: f"{slot[1]}{table(slot[2], slot[3].split())}{slot[4]}", page)


def table(study: str, scores: list[str]) -> str:
    rows = summary(study)
    columns = {"Data set": rows["dataset"]} if rows["dataset"].nunique() > 1 else {}
    methods = rows["method"].str.replace(" + ERM", "") if (rows["algorithm"] == "ERM").all() else rows["method"]
    columns |= {"Method": methods, "n": rows["n"].astype(str)}
    for score in scores:
        columns[SCORE_NAMES[score]] = _spreads(rows, score)
        if f"published_{score}_mean" in rows:
            columns[f"{SCORE_NAMES[score]}, published"] = _spreads(rows, f"published_{score}")
    if rows["pairs"].notna().any():
        columns["Against the baseline"] = rows.apply(_test, axis=1)
    if rows["chosen"].notna().any():
        columns["Chosen"] = rows["chosen"].fillna("").str.replace(r"regularizer\.\w+\.", "", regex=True)
    lines = [list(columns), ["---"] * len(columns), *zip(*columns.values(), strict=True)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def summary(study: str) -> pd.DataFrame:
    rows = pd.read_csv(HERE / f"{study}.csv")
    return rows[rows["n"] > 0].sort_values(["dataset", "method"], key=_naturally)


def draw_depth() -> None:
    figure = Figure((6.4, 2.9), layout="constrained")
    panel = figure.subplots()
    for backbone, rows in summary("mgat-deep").groupby("backbone"):
        depths = rows["options"].str.removeprefix("model_layer=").astype(int)
        style = "s--" if "without" in str(backbone) else "o-"
        panel.errorbar(depths, 100 * rows["id_test_mean"], 100 * rows["id_test_std"], fmt=style, label=backbone)
    panel.set(xscale="log", xlabel="Layers", ylabel="Test accuracy on Cora in %")
    panel.set_xticks([2, 8, 32], ["2", "8", "32"])
    panel.minorticks_off()
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(frameon=False, loc="lower right")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "goodb"}):
        figure.savefig(FIGURE, metadata={"Date": None, "Creator": None})


def _naturally(names: pd.Series) -> pd.Series:
    return names.str.replace(r"\d+", lambda number: number[0].zfill(6), regex=True)


def _spreads(rows: pd.DataFrame, name: str) -> list[str]:
    pairs = zip(rows[f"{name}_mean"], rows[f"{name}_std"], strict=True)
    return [" ± ".join(f"{100 * value:.2f}" for value in pair if pd.notna(value)) for pair in pairs]


def _test(row: pd.Series) -> str:
    if pd.isna(row["pairs"]):
        return "baseline" if row["baseline"] == row["method"] else ""
    if pd.notna(row["remark"]):
        return row["remark"]
    return f"{100 * row['difference']:+.2f}, p = {row['adjusted_p']:.2g}"


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
    draw_depth()
