"""The tables that join several summaries or take means over tasks. `render.py` puts them into the pages."""

from pathlib import Path

import pandas as pd

HERE = Path(__file__).resolve().parent
PUBLISHED = pd.read_csv(HERE / "published.csv", index_col="task")
STRUCTURAL = [task for task in PUBLISHED.index if " to " not in task]
ARNETMINER = [task for task in PUBLISHED.index if " to " in task]
SUITE = [*STRUCTURAL, *ARNETMINER, "PubMed year"]
CANDIDATES = ["Deep DGAT", "GraphSAGE", "Near DGAT", "DGAT", "MLP"]


def fit_scores() -> str:
    runs = _fit_runs()
    best = runs[runs.columns.intersection([*CANDIDATES, "DGAT + VREx"])].max(axis=1)
    table = 100 * runs[["fit", "DGAT", "GraphSAGE"]].assign(**{"Best candidate": best})
    table = table.assign(**{"Published GCN": PUBLISHED["erm"], "Published best": PUBLISHED["best"]})
    rows = [
        *(table.loc[STRUCTURAL], table.loc[STRUCTURAL].mean().to_frame("**Mean of the 18**").T),
        *(table.loc[ARNETMINER], table.loc[ARNETMINER].mean().to_frame("**Mean of the 6**").T),
        table.drop(index=PUBLISHED.index),
    ]
    extra = {"Adapted by": runs["adaptation"], "Verdict": runs["verdict"]}
    estimate = {"Accuracy estimated": 100 * runs["estimate_score"]}
    return _markdown(pd.concat(rows).assign(**extra, **estimate), "Task")


def fit_parts() -> str:
    steps = {
        "DGAT": "Plain DGAT",
        "chosen_by_validation": "The candidate of best validation score",
        "unadapted": "The mixture",
        "fit": "The mixture, adapted",
    }
    runs = 100 * _fit_runs()[list(steps)].rename(columns=steps)
    groups = {"18 structural": STRUCTURAL, "6 ArnetMiner": ARNETMINER, "PubMed year": ["PubMed year"]}
    return _markdown(pd.DataFrame({name: runs.loc[tasks].mean() for name, tasks in groups.items()}), "", 2)


def fit_estimates() -> str:
    runs = _fit_runs().loc[SUITE]

    def judged(prefix: str) -> dict[str, float]:
        names = ("accuracy", "id_score", "estimate_score", "estimate_low", "estimate_high", "calibration_error")
        truth, known, estimate, low, high, miscalibration = (100 * runs[prefix + name] for name in names)
        return {
            "Mean error of ID validation": (known - truth).abs().mean(),
            "Mean error of the estimate": (estimate - truth).abs().mean(),
            "Its largest error": (estimate - truth).abs().max(),
            "Intervals that hold the truth, in %": 100 * truth.between(low, high).mean(),
            "Their mean width": (high - low).mean(),
            "Largest drop that is called `holds`": (known - truth)[runs[prefix + "verdict"] == "holds"].max(),
            "Mean calibration error on the target": miscalibration.mean(),
        }

    return _markdown(pd.DataFrame({"`fit`": judged(""), "A plain run": judged("plain_")}), "")


def _fit_runs() -> pd.DataFrame:
    return pd.read_csv(HERE / "fit.csv", index_col="task")


def _markdown(table: pd.DataFrame, corner: str, digits: int = 1) -> str:
    def text(value: object) -> str:
        return "" if pd.isna(value) else f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    sides = ["--:" if pd.api.types.is_numeric_dtype(column) else "---" for _, column in table.items()]
    lines = [[corner, *table.columns], ["---", *sides], *([name, *map(text, row)] for name, row in table.iterrows())]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
