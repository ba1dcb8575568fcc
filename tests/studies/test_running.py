import json
import shlex
import shutil
import threading
from pathlib import Path
from statistics import fmean

import pytest

from good_backbones.cli import invoke
from good_backbones.storage.records import read_result, write_result
from support import ROOT
from support.studies import InProcess, as_json, histories, numbers, refusal, rows, write_study

PAPERS = ROOT / "examples" / "papers"
GRID = {"trials": 3, "runs": 1, "search": {"lr": [0.001, 0.02, 0.3], "dropout_rate": [0.0, 0.5]}}
OPTUNA = {"method": "optuna", "trials": 7, "runs": 1, "search": {"lr": {"low": 0.001, "high": 0.5, "log": True}}}

pytestmark = pytest.mark.usefixtures("in_process")


def test_compare_ends_with_a_ranked_table_and_a_command_that_predicts(capsys):
    words = "--domain year --backbone GCN --backbone DGAT --ood_alg ERM --ood_alg VREx --runs 3 --max_epoch 4"
    assert invoke(["compare", "--dataset", str(PAPERS), *words.split()]) == 0
    printed = capsys.readouterr().out
    assert printed.count("significant") == 3
    assert invoke(shlex.split(printed.splitlines()[-1])[1:]) == 0
    assert len(Path("predictions.csv").read_text().splitlines()) == len((PAPERS / "nodes.csv").read_text().splitlines())


def test_the_winner_has_the_best_validation_score_and_its_config_repeats_it(capsys, in_process):
    study = write_study(backbones=["GCN"], runs=3, tuning={"runs": 2, "search": {"lr": [0.001, 0.02, 0.3]}})
    row = rows(as_json(capsys, "sweep", study))["GCN + ERM"]
    assert (row["n"], len(in_process.ran)) == (3, 7)
    flags = ["run", "--config_path", row["config"], "--out", "alone"]
    means = {lr: as_json(capsys, *flags, "--lr", lr, "--runs", 2)["mean"] for lr in (0.001, 0.02, 0.3)}
    assert row["chosen"] == {"train.lr": max(means, key=lambda lr: means[lr]["id_val"])}
    assert [run["scores"] for run in as_json(capsys, *flags)["runs"]] == [run["scores"] for run in row["runs"]]

    for path in Path("runs").rglob("result.json"):  # the losers get perfect scores on every other split
        record = read_result(path)
        if record["config"]["train"]["lr"] != row["chosen"]["train.lr"]:
            record["selected"]["id_val"]["scores"].update(train=1.0, id_test=1.0, ood_val=1.0, ood_test=1.0, gap=0.0)
            write_result(path, record)
    assert rows(as_json(capsys, "sweep", study))["GCN + ERM"] == row


@pytest.mark.parametrize("tuning", [GRID, OPTUNA], ids=["grid", "optuna"])
def test_stopping_after_every_run_and_the_order_of_workers_change_nothing(capsys, in_process, tuning):
    if tuning is OPTUNA:
        pytest.importorskip("optuna")
    study = write_study(backbones=["GCN"], tuning=tuning)
    in_process.capacity, in_process.newest_first = 3, True
    whole = as_json(capsys, "sweep", study, "--out", "whole")
    count = len(in_process.ran)
    in_process.__init__()
    for in_process.stop_after in range(count):
        assert invoke(["sweep", study, "--out", "pieces"]) == 130
        assert "missing" in rows(as_json(capsys, "report", "pieces"))["GCN + ERM"]["status"]
    in_process.stop_after = None
    assert numbers(as_json(capsys, "sweep", study, "--out", "pieces")) == numbers(whole)
    assert len({job.folder for job in in_process.ran}) == len(in_process.ran) == count
    assert Path("pieces/study.json").read_text() == Path("whole/study.json").read_text()


def test_a_failure_is_recorded_and_stops_nothing_else(capsys):
    backbones = [{"label": "wild", "backbone": "GCN", "lr": 1e30}, {"backbone": "GCN", "search": {"lr": [1e30, 0.01]}}]
    report = as_json(capsys, "sweep", write_study(backbones=backbones), status=1)
    wild, tuned = (rows(report)[f"{name} + ERM"] for name in ("wild", "GCN"))
    assert (wild["status"], wild["rank"], wild["mean"]["ood_test"]) == ("failed", None, None)
    assert "Lower --lr" in wild["errors"][0]
    assert (tuned["status"], tuned["chosen"]) == ("complete", {"train.lr": 0.01})
    assert "Traceback" in json.loads(next(Path("runs").rglob("failure.json")).read_text())["details"]
    assert numbers(as_json(capsys, "report", "runs/study")) == numbers(report)


def test_changed_data_or_settings_reuse_nothing_and_more_seeds_reuse_all(capsys, in_process):
    shutil.copytree(PAPERS, "graph")
    words = ["compare", "--dataset", "graph", "--backbone", "SGC", "--max_epoch", 2]

    def newly_trained(*more):
        before = len(in_process.ran)
        [row] = rows(as_json(capsys, *words, *more)).values()
        assert len({Path(run["dir"]).parent for run in row["runs"]}) == 1
        return len(in_process.ran) - before

    assert [newly_trained("--runs", runs) for runs in (2, 2, 3)] == [2, 0, 1]
    assert newly_trained("--runs", 2, "--lr", 0.2) == newly_trained("--runs", 2, "--threads", 2) == 2
    edges = Path("graph/edges.csv")
    edges.write_text("\n".join(edges.read_text().splitlines()[:-20]))
    assert newly_trained("--runs", 2) == 2


def test_data_that_changes_during_a_study_does_not_reach_it(capsys, in_process):
    words = ["compare", "--dataset", shutil.copytree(PAPERS, "graph"), "--backbone", "SGC", "--max_epoch", 2]
    expected = as_json(capsys, *words, "--out", "before")
    in_process.submit = lambda job: (shutil.rmtree("graph", ignore_errors=True), in_process.pending.append(job))
    assert histories(as_json(capsys, *words, "--out", "during")) == histories(expected)


def test_offline_runs_what_is_present_and_lists_the_rest_with_published_figures(capsys):
    figures = [{"source": "A paper", "dataset": "Cora", "id_test": {"GCN": "81.5 ± 0.5"}}]
    Path("study.yaml").write_text(
        json.dumps({"runs": 1, "datasets": ["Cora", "SpuriousSBM"], "backbones": ["GCN"], "published": figures})
    )
    report = as_json(capsys, "sweep", "study.yaml", "--offline", "--max_epoch", 1)
    absent, present = (rows(report, table)["GCN + ERM"] for table in (0, 1))
    assert (absent["status"], present["status"]) == ("no data", "one seed")
    assert "--offline" in absent["errors"][0]
    assert absent["published"] == [{"source": "A paper", "score": "id_test", "mean": 0.815, "std": 0.005}]
    invoke(["report", "runs/study"])
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("81.50 ± 0.50", "Published in A paper", "SpuriousSBM (synthetic)"))


def test_a_study_without_any_of_its_data_lists_what_is_absent(capsys):
    Path("study.yaml").write_text("datasets: [Cora, CiteSeer]")
    said = refusal(capsys, "sweep", "study.yaml", "--offline")
    assert "\nCora: " in said and "\nCiteSeer: " in said


def test_notes_of_runs_reach_the_report_and_a_preset_can_be_switched_off(capsys):
    bare = {"label": "bare", "backbone": "MGAT", "regularizer.Mahalanobis": False}
    report = as_json(capsys, "sweep", write_study(backbones=[bare], algorithms=["SRGNN"], runs=1))
    [run] = rows(report)["bare + SRGNN"]["runs"]
    assert json.loads(Path(run["dir"], "result.json").read_text())["config"]["regularizer"] == {"Mahalanobis": False}
    invoke(["report", "runs/study"])
    assert "SRGNN saw the ood_val nodes" in capsys.readouterr().out


def test_two_studies_on_one_folder_train_each_run_once():
    from good_backbones.studies.driver import run_study
    from good_backbones.studies.plan import make_plan
    from good_backbones.studies.spec import read_study

    plan = make_plan(read_study(Path(write_study(backbones=["GCN", "SGC"]))), Path.cwd())
    executors, manifests = [InProcess(), InProcess()], []
    threads = [
        threading.Thread(target=lambda one=one: manifests.append(run_study(plan, Path("out"), one)))
        for one in executors
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(len(one.ran) for one in executors) == [0, 4]
    assert manifests[0] == manifests[1]


def test_a_plain_folder_of_runs_is_reported_and_trials_are_kept_out_of_it(capsys):
    flags = ["run", "--backbone", "GCN", "--max_epoch", 3, "--set", "dataset.nodes=300", "--runs", 2]
    results = {lr: as_json(capsys, *flags, "--lr", lr) for lr in (0.01, 0.1)}
    as_json(capsys, "sweep", write_study(backbones=["GCN"], tuning=GRID))
    report = as_json(capsys, "report", "runs")
    means = {f"GCN + ERM, lr={lr}": fmean(r["scores"]["gap"] for r in one["runs"]) for lr, one in results.items()}
    assert {method: row["mean"]["gap"] for method, row in rows(report).items()} == means
    assert "is a study" in report["notes"][0]
    assert invoke(["report", "runs/study/runs"]) == 2
