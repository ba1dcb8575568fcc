"""The report as numbers, for other programs: JSON, and CSV with one line per cell."""

import csv
import io
from dataclasses import asdict
from typing import Any

from ...storage.results import FORMAT, SCORES
from ..settings import describe
from .analysis import Analysis, Row, Table

_TEST_FIELDS = ("pairs", "difference", "low", "high", "t", "p", "adjusted_p", "remark")


def as_document(analysis: Analysis) -> dict[str, Any]:
    manifest, question = analysis.collection.manifest, analysis.question
    return {
        "format": FORMAT,
        "title": manifest.title,
        "alpha": question.alpha,
        "correction": question.correction,
        "tables": [_table(analysis, table) for table in analysis.tables],
        "methods": {
            method: {
                "wins": one.verdicts["better"],
                "ties": one.verdicts["tie"],
                "losses": one.verdicts["worse"],
                "mean_rank": one.mean_rank,
            }
            for method, one in analysis.standings.items()
        },
        "notes": manifest.notes,
    }


def _table(analysis: Analysis, table: Table) -> dict[str, Any]:
    return {
        "dataset": table.name,
        "synthetic": table.synthetic if table.sample else None,
        "metric": table.sample["metric"] if table.sample else None,
        "selection": table.rule,
        "tested": table.score,
        "predict_with": str(pick[1].folder.path.resolve()) if (pick := table.pick) else None,
        "rows": [_row(analysis, row) for row in table.rows],
    }


def _row(analysis: Analysis, row: Row) -> dict[str, Any]:
    cell, entry = row.cell, row.cell.entry
    return {
        "rank": row.rank,
        "method": row.labels.method,
        **{key: value for key, value in asdict(row.labels).items() if key != "dataset"},
        "n": len(cell.finished),
        "status": row.status or "complete",
        "mean": {score: summary.mean for score, summary in row.scores.items()},
        "std": {score: summary.std for score, summary in row.scores.items()},
        "baseline": row.baseline.labels.method if row.baseline else None,
        "test": {**asdict(row.test), "adjusted_p": row.adjusted_p} if row.test else None,
        "verdict": row.verdict or None,
        "published": [figure.model_dump() for figure in entry.published],
        "chosen": entry.tuning.chosen if entry.tuning else None,
        "config": str((analysis.collection.folder / entry.config).resolve()) if entry.config else None,
        "notes": list(dict.fromkeys(note for run in cell.finished for note in run.record["notes"])),
        "errors": list(dict.fromkeys(filter(None, (entry.error, *cell.failed.values())))),
        "runs": [
            {"seed": run.seed, "dir": str(run.folder.path.absolute())}
            | {key: row.selected(run).get(key) for key in ("epoch", "scores")}
            for run in cell.finished
        ],
    }


def as_csv(analysis: Analysis) -> str:
    document = as_document(analysis)
    lines = [_line(table, row, document["methods"]) for table in document["tables"] for row in table["rows"]]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for line in lines for key in line)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in line.items()} for line in lines)
    return text.getvalue()


def _line(table: dict[str, Any], row: dict[str, Any], methods: dict[str, Any]) -> dict[str, Any]:
    line = {
        **{key: table[key] for key in ("dataset", "synthetic", "metric", "selection", "tested")},
        **{key: row[key] for key in ("rank", "method", "backbone", "algorithm", "regularizer")},
        "options": describe(row["options"]),
        **{key: row[key] for key in ("n", "status")},
        **{f"{score}_{kind}": row[kind][score] for score in SCORES for kind in ("mean", "std")},
        "baseline": row["baseline"],
        **{key: (row["test"] or {}).get(key) for key in _TEST_FIELDS},
        "verdict": row["verdict"],
        **methods[row["method"]],
        "chosen": describe(row["chosen"] or {}),
        "notes": " ".join([*row["notes"], *row["errors"]]),
    }
    for figure in row["published"]:
        name = f"published_{figure['score']}"
        while f"{name}_mean" in line:  # a second source for the same score
            name += "_also"
        line.update({f"{name}_{key}": figure[key] for key in ("mean", "std", "source")})
    return line


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = " ".join(value.split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
