"""Studies on synthetic data, as each released format stored them. A new format adds a folder, and none is remade."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from good_backbones.cli import invoke
from good_backbones.config import resolve
from good_backbones.storage.folders import run_folder
from good_backbones.storage.results import FORMAT
from support.studies import as_json


@pytest.fixture(params=range(1, FORMAT + 1))
def study(request):
    return Path(shutil.copytree(Path(__file__).parent / f"format-{request.param}", "study"))


def stored_scores(folder):
    return json.loads((Path(folder) / "result.json").read_text())["selected"]["id_val"]["scores"]


def test_the_report_shows_the_stored_scores(study, capsys):
    (row,) = as_json(capsys, "report", study)["tables"][0]["rows"]
    assert (row["status"], row["n"]) == ("complete", 2)
    assert [run["scores"] for run in row["runs"]] == [stored_scores(run["dir"]) for run in row["runs"]]


def test_the_checkpoints_predict_the_stored_scores(study):
    folder = next(study.rglob("seed110"))
    assert invoke(["predict", str(folder), "--to", "predictions.csv"]) == 0
    table = pd.read_csv("predictions.csv").dropna(subset="split")
    accuracies = (table["prediction"] == table["label"]).groupby(table["split"]).mean().to_dict()
    assert accuracies == pytest.approx(
        {split: score for split, score in stored_scores(folder).items() if split != "gap"}
    )


def test_the_stored_configuration_runs_again(study, capsys):
    (config,) = (study / "configs").iterdir()
    assert [run["seed"] for run in as_json(capsys, "run", "--config_path", config)["runs"]] == [110, 207]


def test_the_same_settings_still_name_the_stored_folder(study):
    """Otherwise a study would train its finished runs again."""
    folder = next(study.rglob("seed110"))
    record = json.loads((folder / "result.json").read_text())
    named = run_folder(resolve(record["config"]), 110, record["selection"], record["dataset"]["fingerprint"], "cpu")
    assert named.path.parts[-3:] == folder.parts[-3:]
