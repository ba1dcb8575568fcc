import json
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

import good_backbones
from good_backbones.cli import COMMANDS, invoke

QUICK = ["--set", "dataset.nodes=300", "--max_epoch", "5", "--offline"]


def run_json(capsys, *arguments):
    assert invoke(["run", "--json", *arguments]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_json_result(capsys):
    result = run_json(capsys, "--backbone", "dgat", "--ood-alg=vrex", "--runs", "3", *QUICK)
    assert (result["format"], result["metric"], result["selection"]) == (1, "accuracy", "id_val")
    assert [(run["round"], run["seed"]) for run in result["runs"]] == [(1, 110), (2, 207), (3, 304)]
    assert list(result["mean"]) == ["train", "id_val", "id_test", "ood_val", "ood_test", "gap"]
    scores = [run["scores"]["ood_test"] for run in result["runs"]]
    assert result["mean"]["ood_test"] == pytest.approx(statistics.mean(scores))
    assert result["std"]["ood_test"] == pytest.approx(statistics.stdev(scores)) and result["dataset"]["synthetic"]
    in_python = good_backbones.run(ood_alg="VREx", runs=3, max_epoch=5, set={"dataset.nodes": 300}, out="python")
    assert in_python.mean == result["mean"]


def test_what_a_data_set_lacks_is_null(capsys):
    result = run_json(capsys, "--shift_type", "no_shift", *QUICK)
    assert [name for name, score in result["mean"].items() if score is None] == ["ood_val", "ood_test", "gap"]
    assert set(result["std"].values()) == {None}


def test_the_table_names_the_rule_the_epoch_and_synthetic_data(capsys):
    arguments = [
        "--select",
        "ood_val",
        "--ood_alg",
        "EERM",
        "--extra_param",
        "2",
        "1",
        "1",
        "5e-3",
        "--energies",
        *QUICK,
    ]
    (run,) = run_json(capsys, *arguments)["runs"]
    assert invoke(["run", *arguments]) == 0
    printed = capsys.readouterr().out
    assert "best ood_val" in printed and "synthetic" in printed and "Mahalanobis" in printed
    row = next(line.split() for line in printed.splitlines() if line.split()[:1] == ["110"])
    assert row == ["110", f"{run['epoch']}/5", *(f"{100 * score:.2f}" for score in run["scores"].values())]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--bakbone GCN", 2, "--backbone"),
        ("--backbone DGTA", 2, "Did you mean 'DGAT'"),
        ("--backbone GCN --backbone GAT", 2, "goodb compare"),
        ("--ood_alg VRex2", 2, "Did you mean 'VREx'"),
        ("--set model.gama=0.2", 2, "Did you mean 'gamma'"),
        ("--set model.gamma=1.5", 2, "less than or equal to 1"),
        ("--set gamma", 2, "section.key=value"),
        ("--backbone DGAT-NoAttention --set model.gamma=0.5", 2, "model.gamma"),
        ("--backbone GAT --dim_hidden 30", 2, "4 heads"),
        ("--dropout_rate 1", 2, "less than 1"),
        ("--lr -1", 2, "greater than 0"),
        ("--runs 0", 2, "runs"),
        ("--runs 2 --random_seed 1", 2, "only one"),
        ("--config_path absent.yaml", 2, "absent.yaml"),
        ("--dataset absent/graph", 2, "does not exist"),
        ("--dataset Cora", 2, "offline"),
        ("--plugin absent.py", 2, "does not exist"),
        ("--device cuda:99", 2, "not available"),
        ("--device tpu", 2, "device"),
        ("--shift_type covariate", 2, "needs a domain"),
        ("--shift_type no_shift --select ood_val", 2, "lacks"),
        ("--ood_alg VREx --set dataset.agreement=[0.9]", 2, "two training environments"),
        ("--lr 1e30", 1, "Lower --lr"),
        ("--out a-file/runs", 2, "Cannot write"),
    ],
)
def test_a_mistake_ends_with_a_status_and_a_short_message(capsys, arguments, status, message):
    Path("a-file").touch()
    sizes = QUICK[2:] if "--dataset" in arguments else QUICK
    assert invoke(["run", "--json", *sizes, *arguments.split()]) == status
    printed = capsys.readouterr()
    assert printed.out == "" and message in printed.err
    assert "Traceback" not in printed.err and len(printed.err.splitlines()) <= 6
    assert not list(Path().glob("runs/**/result.json"))


def test_debug_shows_the_traceback(capsys):
    assert invoke(["run", "--backbone", "nothing", "--debug"]) == 2
    assert "Traceback" in capsys.readouterr().err


def test_help_and_names_do_not_import_torch():
    lines = [["--help"], ["list", "--names"], *([command, "--help"] for command in COMMANDS)]
    script = (
        f"import sys\nfrom good_backbones.cli import invoke\nassert not any(map(invoke, {lines}))\nprint(*sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "DGAT-Coupled" in printed and "torch" not in printed.splitlines()[-1].split()


def test_list_gives_options_and_packages(capsys):
    assert invoke(["list", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    dgat = next(one for one in listed["backbones"] if one["name"] == "DGAT")
    assert dgat["package"] == "good-backbones"
    assert {"gamma": 0.5, "beta": 0.2, "heads": 2, "attention_dropout": 0}.items() <= dgat["options"].items()
    assert all(one["summary"] for kind in ("backbones", "algorithms", "norms", "datasets") for one in listed[kind])
    assert invoke(["list", "regularizers"]) == 0
    assert "rate=0.2" in capsys.readouterr().out
