"""Studies on synthetic data, as each released format stored them. A new format adds a folder, and none is remade."""

import json
import shutil
from importlib import import_module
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


def test_a_stored_run_is_judged_and_adapted_without_training(study, capsys, monkeypatch):
    (config,) = (study / "configs").iterdir()
    folder = next(study.rglob("seed110"))
    stored = (folder / "result.json").read_bytes()
    monkeypatch.setattr("good_backbones.training.trainer.Trainer.run_epoch", None)
    words = ("run", "--config_path", config, "--out", study / "runs")
    plain, adapted = as_json(capsys, *words), as_json(capsys, *words, "--adapt", "PriorShift")
    assert plain["runs"][0]["scores"] == adapted["runs"][0]["unadapted"]["scores"] == stored_scores(folder)
    assert plain["runs"][0]["metrics"]["ood_test"]["accuracy"] == stored_scores(folder)["ood_test"]
    assert (folder / "result.json").read_bytes() == stored
    assert invoke(["predict", str(folder), "--adapt", "PriorShift", "--to", "predictions.csv"]) == 0


def test_released_names_can_be_imported():
    """The file lists what each module of the first release defined."""
    lines = (line.split() for line in (Path(__file__).parent / "released-names.txt").read_text().splitlines())
    assert [
        f"{module}.{name}" for module, *names in lines for name in names if not hasattr(import_module(module), name)
    ] == []


def test_a_module_of_a_moved_package_is_one_module_under_both_names():
    old, new = (import_module(f"good_backbones.{package}.executors.local") for package in ("studies", "training"))
    assert old is new and new.__name__ == "good_backbones.training.executors.local"
    with pytest.raises(ModuleNotFoundError):
        import_module("good_backbones.studies.executors.absent")
