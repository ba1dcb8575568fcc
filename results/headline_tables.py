"""The tables that join several summaries or take means over tasks. `render.py` puts them into the pages."""

from pathlib import Path

import pandas as pd

HERE = Path(__file__).resolve().parent
PUBLISHED = pd.read_csv(HERE / "published.csv", index_col="task")
STRUCTURAL = [task for task in PUBLISHED.index if " to " not in task]
ARNETMINER = [task for task in PUBLISHED.index if " to " in task]
TABLES = ["bail", "credit", "county_time", "county_region", "tolokers"]
CANDIDATES = ["Deep DGAT", "Trees", "GraphSAGE", "Near DGAT", "GCNII", "DGAT", "MLP", "DGAT + VREx"]
CANDIDATES += ["Trees on ranks", "Linear on ranks"]
_PUBLISHED_ROWS = {"erm": "*Published GCN*", "best": "*Published best*"}
_FIT_ROW = "*`goodb fit`, with its own budget*"


def fit_scores() -> str:
    runs = _fit_runs()
    best = runs[runs.columns.intersection(CANDIDATES)].max(axis=1)
    table = 100 * runs[["fit", "DGAT", "Trees"]].assign(**{"Best candidate": best, "Estimated": runs["own_score"]})
    table = table.assign(**{"Published GCN": PUBLISHED["erm"], "Published best": PUBLISHED["best"]})
    return _markdown(table.assign(**{"Adapted by": runs["adaptation"], "Verdict": runs["verdict"]}), "Task")


def fit_parts() -> str:
    steps = {"DGAT": "Plain DGAT", "unadapted": "The ensemble", "fit": "`fit`: the ensemble, adapted"}
    runs = 100 * _fit_runs()[list(steps)].rename(columns=steps)
    runs = runs.assign(**{title: PUBLISHED[name] for name, title in _PUBLISHED_ROWS.items()})
    airports = [task for task in runs.index if " to " in task and task not in ARNETMINER]
    groups = {"18 structural": STRUCTURAL, "6 ArnetMiner": ARNETMINER, "PubMed year": ["PubMed year"]}
    groups |= {"5 tables": TABLES, "6 Airports": airports, "blogcatalog": ["blogcatalog"]}
    return _markdown(pd.DataFrame({name: runs.loc[tasks].mean() for name, tasks in groups.items()}), "")


def fit_estimates() -> str:
    seeds = pd.read_csv(HERE / "fit.csv")

    def errors(runs: pd.DataFrame, prefix: str) -> dict[str, float]:
        names = ("truth", "id_score", "estimate_score", "estimate_low", "estimate_high")
        truth, known, estimate, low, high = (100 * runs[prefix + name] for name in names)
        own = runs["DGAT" if prefix else "fit"]
        verdicts, drops = runs[prefix + "verdict"], 100 * (runs[prefix + "own_id_score"] - own)
        return {
            "Mean error of ID validation": (known - truth).abs().mean(),
            "Mean error of the estimate": (estimate - truth).abs().mean(),
            "Its largest error": (estimate - truth).abs().max(),
            "Intervals that hold the truth, in %": 100 * truth.between(low, high).mean(),
            "Their mean width": (high - low).mean(),
            "Verdicts that are `unknown`, in %": 100 * (verdicts == "unknown").mean(),
            "Largest drop that is called `holds`": drops[verdicts == "holds"].max(),
        }

    suites = {"First suite": seeds.query("suite == 'first'")}
    suites["Tables and airports"] = seeds.query("suite == 'second' and task != 'blogcatalog'")
    models = {"`fit`": "", "a plain run": "plain_"}
    columns = {f"{name}, {model}": errors(runs, at) for name, runs in suites.items() for model, at in models.items()}
    return _markdown(pd.DataFrame(columns), "")


def estimator() -> str:
    graphs = pd.read_csv(HERE / "estimator.csv").assign(covered=lambda table: 100 * table["covered"])
    titles = {"error": "Mean error", "covered": "Intervals that hold the truth, in %", "width": "Their mean width"}
    sums = graphs[list(titles)].mul(graphs["cases"], axis=0).assign(cases=graphs["cases"])
    sums = sums.groupby(graphs["shifts"].str.capitalize() + ": " + graphs["coefficients"].str.lower()).sum()
    return _markdown(sums[list(titles)].div(sums["cases"], axis=0).rename(columns=titles), "")


def learners() -> str:
    cells = pd.read_csv(HERE / "tables.csv")
    tasks = cells["task"].mask(cells["task"].str.contains(" to "), "Airports, mean of six pairs")
    units = cells["metric"].map({"accuracy": "accuracy in %", "roc_auc": "ROC-AUC in %", "mae": "100 × MAE"})
    scores = cells.assign(row=tasks + " (" + units + ")").pivot_table("ood_test", "row", "method", sort=False)
    return _markdown(100 * scores, "Task")


def few_labels() -> str:
    titles = {
        "accuracy_coverage": "Intervals of the accuracy that hold the truth, in %",
        "accuracy_width": "Their width",
        "wilson_width": "That of Wilson's on a uniform sample",
        "roc_auc_coverage": "Intervals of the ROC-AUC that hold, in %",
        "mae_coverage": "Intervals of the MAE that hold, in %",
        "conformal_coverage": "Conformal sets and intervals that hold, in %",
        "gain": "Gain on the classification tasks",
    }
    tasks = pd.read_csv(HERE / "few-labels.csv")[list(titles)].rename(columns=titles)
    return _markdown(tasks.agg(["mean", "min", "max"]).T.set_axis(["Mean", "Least", "Greatest"], axis=1), "")


def molecules() -> str:
    fits = pd.read_csv(HERE / "molecule-fits.csv")
    units = {"roc_auc": "ROC-AUC in %", "average_precision": "AP in %", "rmse": "100 × RMSE", "mae": "100 × MAE"}
    fits.index = fits["task"] + " (" + fits["metric"].map(units) + ")"
    titles = {"fit": "`fit`", "validation": "Validation", "estimate_score": "Estimate"}
    table = 100 * fits[["Trees", "Forest", "vGIN", "DMPNN", *titles]].rename(columns=titles)
    low, high = ((100 * fits[f"estimate_{end}"]).round().astype(int).astype(str) for end in ("low", "high"))
    return _markdown(table.assign(Interval=low + " to " + high, Verdict=fits["verdict"]), "Task")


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
    """Means over the seeds, without the regression tasks."""
    tasks = pd.read_csv(HERE / "fit.csv").query("suite != 'regression'").groupby("task", sort=False)
    words = tasks[["adaptation", "verdict"]].agg(lambda seeds: ", ".join(dict.fromkeys(seeds.dropna())))
    return tasks.mean(numeric_only=True).join(words)


def _markdown(table: pd.DataFrame, corner: str, digits: int = 1) -> str:
    def text(value: object) -> str:
        return "" if pd.isna(value) else f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    sides = ["--:" if pd.api.types.is_numeric_dtype(column) else "---" for _, column in table.items()]
    lines = [[corner, *table.columns], ["---", *sides], *([name, *map(text, row)] for name, row in table.iterrows())]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
