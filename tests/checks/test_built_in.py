import json

import pytest
import torch

from good_backbones import UsageError
from good_backbones.cli import invoke
from good_backbones.registry import KINDS, catalogue
from good_backbones.testing import checks_for, parametrize_with_checks
from support.third_party import add_component


def needs_files(component):
    return component.kind == "dataset" and (component.declares("root") or component.declares("source"))


COMPONENTS = [component for kind in KINDS for component in catalogue().components(kind)]


@pytest.mark.parametrize("component", [c for c in COMPONENTS if not needs_files(c)], ids=lambda c: c.name)
def test_every_registered_component_passes(component):
    outcomes = {check.name: check.outcome() for check in checks_for(component.name, kind=component.kind)}
    assert {name: one.reason for name, one in outcomes.items() if one.status == "failed"} == {}
    assert any(one.status == "passed" for one in outcomes.values())


@pytest.mark.parametrize("name", ["Cora", "GOODCBAS", "GOODWebKB"])
def test_real_data_sets_pass(name, shared):
    assert invoke(["check", name, "--offline", "--dataset_root", str(shared / "data")]) == 0


@parametrize_with_checks("DGAT", set={"model.model_layer": 4, "model.linear_head": True}, norm="DGN")
def test_flags_reach_the_checks(check):
    assert (check._config.backbone.options["num_layers"], check._config.norm.name) == (4, "DGN")
    check()


def test_checks_leave_the_random_stream_alone():
    before = torch.get_rng_state()
    checks_for("GCN")[0]()
    assert torch.get_rng_state().equal(before)


def test_command_reports_passes_and_skips(capsys):
    assert invoke(["check", "dropedge"]) == 0
    out = capsys.readouterr().out
    assert "DropEdge, regularizer from good-backbones" in out
    assert "skip  finite_penalty: It has no penalty." in out
    assert out.endswith("5 passed, 4 skipped\n")


def test_command_exits_with_1_and_names_the_failure(monkeypatch, capsys):
    add_component(monkeypatch, "backbone", "Blind", catalogue().get("backbone", "MLP").factory)
    assert invoke(["check", "Blind", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert not report["passed"]
    assert [check["name"] for check in report["checks"] if check["status"] == "failed"] == ["edges_matter"]


def test_own_graph_by_path(tmp_path, capsys):
    rows = [f"n{node},{node % 2},{node % 7},{node % 2}" for node in range(60)]
    (tmp_path / "nodes.csv").write_text("\n".join(["id,label,size,copy", *rows]))
    (tmp_path / "edges.csv").write_text("\n".join(["source,target", *(f"n{i},n{i + 1}" for i in range(59))]))
    assert invoke(["check", str(tmp_path)]) == 1
    assert "FAIL  labels_not_in_features" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["DGTA"], "Did you mean 'DGAT'"),
        (["mine.py"], "--plugin"),
        (["DGAT", "--kind", "norm"], "Unknown norm"),
        (["DGAT", "--set", "model.gama=1"], "gamma"),
        (["DGAT", "--domain", "degree"], "no data flags"),
        (["PairNorm", "--norm", "DGN"], "another norm"),
        (["DropEdge", "--regularizer", "Dirichlet"], "another regularizer"),
        (["Cora", "--offline"], "missing"),
    ],
)
def test_bad_usage(arguments, message, capsys):
    assert invoke(["check", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_name_shared_by_two_kinds(monkeypatch):
    add_component(monkeypatch, "norm", "GCN", torch.nn.LayerNorm)
    with pytest.raises(UsageError, match="--kind"):
        checks_for("GCN")
    assert checks_for("GCN", kind="norm")[0].component.package == "a-test"
