"""The tables that join several summaries or take means over tasks. `render.py` puts them into the pages."""

from pathlib import Path

import pandas as pd

HERE = Path(__file__).resolve().parent
PUBLISHED = pd.read_csv(HERE / "published.csv", index_col="task")
STRUCTURAL = [task for task in PUBLISHED.index if " to " not in task]
ARNETMINER = [task for task in PUBLISHED.index if " to " in task]
SUITE = [*STRUCTURAL, *ARNETMINER, "PubMed year"]
CANDIDATES = ["Deep DGAT", "GraphSAGE", "Near DGAT", "DGAT", "MLP"]
_PUBLISHED_ROWS = {"erm": "*Published GCN*", "best": "*Published best*"}
_FIT_ROW = "*`goodb fit`, with its own budget*"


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
        "unadapted": "The ensemble",
        "fit": "`fit`: the ensemble, adapted",
    }
    runs = 100 * _fit_runs()[list(steps)].rename(columns=steps)
    runs = runs.assign(**{title: PUBLISHED[name] for name, title in _PUBLISHED_ROWS.items()})
    groups = {"18 structural": STRUCTURAL, "6 ArnetMiner": ARNETMINER, "PubMed year": ["PubMed year"]}
    return _markdown(pd.DataFrame({name: runs.loc[tasks].mean() for name, tasks in groups.items()}), "")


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


def learners() -> str:
    cells = pd.read_csv(HERE / "tables.csv")
    tasks = cells["task"].mask(cells["task"].str.contains(" to "), "Airports, mean of six pairs")
    units = cells["metric"].map({"accuracy": "accuracy in %", "roc_auc": "ROC-AUC in %", "mae": "100 × MAE"})
    scores = cells.assign(row=tasks + " (" + units + ")").pivot_table("ood_test", "row", "method", sort=False)
    return _markdown(100 * scores, "Task")


def leaderboard() -> str:
    scores, saw = _leaderboard_scores()
    groups = {
        "Structural": [task for task in scores if task in STRUCTURAL],
        "ArnetMiner": scores.columns.intersection(ARNETMINER),
    }
    table = pd.DataFrame({name: scores[tasks].mean(axis=1) for name, tasks in groups.items()}).assign(
        Mean=scores.mean(axis=1)
    )
    wins = scores.gt(scores.loc["DGAT"] + 1e-9).sum(axis=1).astype(str).drop(["DGAT", *_PUBLISHED_ROWS.values()])
    table = table.assign(**{"Tasks above DGAT": wins, "Saw": saw})
    order = table["Saw"].map({"source": 0, "target": 1, "both": 2})
    return _markdown(
        table.assign(order=order).sort_values(["order", "Mean"], ascending=[True, False]).drop(columns="order"),
        "Method",
    )


def leaderboard_tasks() -> str:
    return _markdown(_leaderboard_scores()[0], "Method")


def _leaderboard_scores() -> tuple[pd.DataFrame, pd.Series]:
    """Methods by the tasks that all of them have, and what each saw."""
    cells = pd.read_csv(HERE / "leaderboard.csv")
    scores = 100 * cells.pivot(index="method", columns="dataset", values="ood_test_mean").dropna(axis=1)
    published = PUBLISHED.loc[scores.columns, list(_PUBLISHED_ROWS)].rename(columns=_PUBLISHED_ROWS).T
    fit = 100 * _fit_runs().loc[scores.columns, ["fit"]].rename(columns={"fit": _FIT_ROW}).T
    return pd.concat([scores, fit, published]), cells.groupby("method")["saw"].first()


def _fit_runs() -> pd.DataFrame:
    return pd.read_csv(HERE / "fit.csv", index_col="task")


def _markdown(table: pd.DataFrame, corner: str, digits: int = 1) -> str:
    def text(value: object) -> str:
        return "" if pd.isna(value) else f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    sides = ["--:" if pd.api.types.is_numeric_dtype(column) else "---" for _, column in table.items()]
    lines = [[corner, *table.columns], ["---", *sides], *([name, *map(text, row)] for name, row in table.iterrows())]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
