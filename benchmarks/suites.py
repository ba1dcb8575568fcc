"""The tasks that `fit` is measured on, as its keywords."""

import argparse
import os
from pathlib import Path

from good_backbones.config import load_yaml
from good_backbones.config.presets import shipped

_AIRPORTS = ("USA", "Brazil", "Europe")


def first_suite() -> dict[str, dict]:
    """Citation and co-purchase graphs."""
    return {
        task["label"]: {
            **{key: task[key] for key in ("dataset", "domain") if key in task},
            "set": {key: value for key, value in task.items() if "." in key},
        }
        for task in load_yaml(shipped("studies", "parts", "real-shifts.yaml"))["datasets"]
    }


def second_suite(root: Path) -> dict[str, dict]:
    """Five tables, six pairs of graphs without features, and a social graph. `root` holds the folder `Tables`."""
    return {
        "bail": _table(root, "bail"),
        "credit": _table(root, "credit", metric="roc_auc"),
        "county_time": _table(root, "county_time"),
        "county_region": _table(root, "county_region"),
        "tolokers": _table(root, "tolokers", metric="roc_auc"),
        **{
            f"{source} to {target}": {
                "dataset": "Airports",
                "set": {"dataset.source": source, "dataset.target": target},
            }
            for source in _AIRPORTS
            for target in _AIRPORTS
            if source != target
        },
        "blogcatalog": _table(root, "blogcatalog.npz", domain="density"),
    }


def regression_suite(root: Path) -> dict[str, dict]:
    return {name: _table(root, name, task="regression") for name in ("margin_time", "margin_region")}


def _table(root: Path, name: str, **flags: str) -> dict:
    folder = root / "Tables" / name
    if (folder / "source").is_dir():
        return {"dataset": str(folder / "source"), "target": str(folder / "target"), **flags}
    return {"dataset": str(folder), **flags}


def parser_of(description: str | None) -> argparse.ArgumentParser:
    """All scripts on these tasks share one folder of fits, so that each fit is made once."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dataset_root", default=os.environ.get("GOODB_DATA"), required="GOODB_DATA" not in os.environ)
    parser.add_argument("--offline", action="store_true")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--out", default="runs/suites")
    parser.add_argument("--only", nargs="+", default=[""], help="The tasks whose names hold one of these words.")
    parser.add_argument("--to", type=Path)
    return parser
