import base64
import json
import re
from pathlib import Path

import pytest

from good_backbones.cli import invoke
from support.studies import as_json, rows, write_runs, write_study

LOW, HIGH = {1: 0.50, 2: 0.52, 3: 0.47, 4: 0.55}, {1: 0.60, 2: 0.63, 3: 0.56, 4: 0.66}
LOSS = {"metric": "loss", "metric_facts": {"title": "Loss", "higher_is_better": False, "is_share": False}}

PLUGIN = """
import torch
from good_backbones import Metric, hookimpl

class Mistakes(Metric):
    higher_is_better = is_share = False

    def score(self, predictions):
        return float((predictions.classes != predictions.y).sum())

class Net(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index):
        return self.linear(x)

@hookimpl
def register_metrics(register):
    register("mistakes", Mistakes)

@hookimpl
def register_backbones(register):
    register("Net", Net, ignores_edges=True, preset={"ood": {"ood_alg": "VREx"}})
"""

pytestmark = pytest.mark.usefixtures("in_process")


def printed(capsys, *words):
    assert invoke(["report", *words]) == 0
    return capsys.readouterr().out


def test_where_lower_is_better_ranks_verdicts_and_the_pick_follow(capsys):
    groups = {"a": {"score": 0.2, "nodes": 5}, "b": {"score": 1.5, "nodes": 5}}
    for dataset in "XY":
        write_runs("out", "A", HIGH, dataset=dataset, id_val=0.9, **LOSS)
        best = write_runs("out", "B", LOW, dataset=dataset, id_val=0.8, judged=lambda _: {"groups": groups}, **LOSS)
    report = as_json(capsys, "report", "out")
    ranked = [(row["backbone"], row["verdict"], row["worst_group"]) for row in rows(report).values()]
    assert ranked == [("B", "better", "b"), ("A", None, None)]
    assert report["tables"][1]["predict_with"] == str(best.resolve() / "seed1")
    assert report["methods"]["B + ERM"] == {"wins": 2, "ties": 0, "losses": 0, "mean_rank": 1}
    assert rows(as_json(capsys, "report", "out", "--score", "gap"))["B + ERM"]["verdict"] == "better"
    text = printed(capsys, "out")
    assert "0.5100 ± 0.0337" in text and "-0.1025" in text and "in %" not in text
    printed(capsys, "out", "--to", "page.html")
    figures = [base64.b64decode(one).decode() for one in re.findall('base64,(.*?)"', Path("page.html").read_text())]
    assert ">0.55" in figures[1] and not any("%)" in figure or "points" in figure for figure in figures)


@pytest.mark.parametrize("method", ["grid", "optuna"])
def test_tuning_lowers_a_plugins_metric_and_its_published_figure_is_no_share(capsys, monkeypatch, method):
    from good_backbones.studies.search import OptunaSearch

    told = []
    if method == "optuna":
        pytest.importorskip("optuna")
        monkeypatch.setattr(OptunaSearch, "tell", lambda _, scores: told.extend(scores))
    Path("mine.py").write_text(PLUGIN)
    study = write_study(
        settings={"plugin": "mine.py", "metric": "mistakes"},
        tuning={"method": method, "trials": 4, "runs": 1, "search": {"lr": [1e-6, 0.1]}},
        published=[{"source": "A paper", "ood_test": "12.3 ± 0.7"}],
    )
    row = rows(as_json(capsys, "sweep", study))["DGAT + ERM"]
    trials = json.loads(Path("runs/study/study.json").read_text())["cells"][0]["tuning"]["trials"]
    scores = {trial["settings"]["train.lr"]: trial["score"] for trial in trials}
    assert scores[0.1] < scores[1e-6] and row["chosen"] == {"train.lr": 0.1}
    assert told == ([-trial["score"] for trial in trials] if method == "optuna" else [])
    assert (row["published"][0]["mean"], row["published"][0]["std"]) == (12.3, 0.7)


def test_cells_with_different_metrics_never_share_a_table(capsys):
    backbones = ["SGC", {"label": "other", "backbone": "SGC", "metric": "log_loss"}]
    backbones.append({"label": "wild", "backbone": "GCN", "metric": "log_loss", "lr": 1e30})
    tables = as_json(capsys, "sweep", write_study(backbones=backbones, runs=1), status=1)["tables"]
    found = {table["metric"]: [row["backbone"] for row in table["rows"]] for table in tables}
    assert found == {"accuracy": ["SGC"], "log_loss": ["other", "wild"]}
    plan = as_json(capsys, "compare", "--metric", "accuracy", "--metric", "log_loss", "--dry_run")
    assert len({cell["dataset"] for cell in plan["cells"]}) == 2


def test_labels_and_shared_keys_follow_the_algorithm_of_a_preset(capsys):
    Path("mine.py").write_text(PLUGIN)
    study = write_study(backbones=["GCN", "Net"], settings={"plugin": "mine.py", "ood_param": 3}, runs=1)
    found = rows(as_json(capsys, "sweep", study))
    assert set(found) == {"GCN + ERM", "Net + VREx"}
    trained = json.loads(Path(found["Net + VREx"]["runs"][0]["dir"], "result.json").read_text())["config"]["ood"]
    assert (trained["ood_alg"], trained["ood_param"]) == ("VREx", 3)


def test_notes_name_their_seeds_follow_the_rule_and_reach_the_top_of_the_json(capsys):
    folder = write_runs("out", "A", LOW, notes=["Of the data."])
    path = folder / "seed2" / "result.json"
    record = json.loads(path.read_text())
    record["selected"]["id_val"]["notes"] = ["Of one epoch."]
    path.write_text(json.dumps({**record, "notes": ["Of the data.", "Of one epoch."]}))
    report = as_json(capsys, "report", "out")
    assert report["notes"] == rows(report)["A + ERM"]["notes"] == ["Of the data.", "Seed 2: Of one epoch."]
    assert "Seed 2: Of one epoch." in printed(capsys, "out")
    assert as_json(capsys, "report", "out", "--select", "ood_val")["notes"] == ["Of the data."]


def test_nothing_is_recommended_while_every_method_is_at_chance(capsys):
    write_runs("out", "A", LOW, judged=lambda _: {"at_chance": True})
    write_runs("out", "B", HIGH, judged=lambda seed: {"at_chance": seed > 1})
    assert as_json(capsys, "report", "out")["tables"][0]["predict_with"] is None
    assert "goodb predict" not in printed(capsys, "out")
    assert all("none is recommended" in printed(capsys, "out", "--format", kind) for kind in ("text", "latex", "csv"))
    write_runs("out", "C", HIGH, judged=lambda _: {"at_chance": False})
    assert "goodb predict" in printed(capsys, "out")


def test_identical_seeds_get_a_note(capsys):
    scores = {"train": 1.0, "id_val": 0.9, "id_test": 0.9, "ood_val": 0.8, "ood_test": 0.7, "gap": 0.2}
    write_runs("out", "A", LOW, judged=lambda _: {"scores": scores})
    write_runs("out", "B", LOW)
    [note] = as_json(capsys, "report", "out")["notes"]
    assert note.startswith("A: All seeds give identical scores")


def test_the_overview_shows_what_each_method_saw(capsys):
    for dataset in "XY":
        write_runs("out", "A", LOW, dataset=dataset)
        write_runs("out", "B", HIGH, dataset=dataset, notes=["B saw the ood_val nodes, without their labels."])
    overview = printed(capsys, "out").partition("All data sets")[2]
    assert re.findall(r"^([AB]) +(\w+)", overview, re.MULTILINE) == [
        *(("A", "source"), ("B", "both")),
        *(("B", "both"), ("A", "source")),
    ]


@pytest.mark.parametrize("tuning", [{}, {"runs": 1, "search": {"lr": [0.01, 0.1]}}], ids=["final", "trial"])
def test_a_damaged_result_fails_its_cell_with_the_remedy(capsys, tuning):
    study = write_study(backbones=["SGC", "GCN"], tuning=tuning, runs=1)
    as_json(capsys, "sweep", study)
    path = next(Path("runs").resolve().rglob("SGC*/*/result.json"))
    path.write_text(path.read_text()[:50])
    found = rows(as_json(capsys, "sweep", study, status=1))
    [error] = found["SGC + ERM"]["errors"]
    assert str(path.relative_to(Path.cwd())) in error and error.lower().count("delete") == 1
    assert found["GCN + ERM"]["n"] == 1
    path.unlink()
    assert rows(as_json(capsys, "sweep", study))["SGC + ERM"]["n"] == 1


def test_the_study_of_real_shifts_has_its_25_tasks(capsys):
    plan = as_json(capsys, "sweep", "real-shifts", "--dry_run", "--offline")
    assert (len({cell["dataset"] for cell in plan["cells"]}), plan["jobs"]) == (25, 25 * 3 * 3 * 5)
