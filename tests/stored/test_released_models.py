"""Runs and fits that commit dac7dc1 stored, against what that commit answered. Only public functions are used."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import good_backbones as gb
from good_backbones.cli import invoke

STORED = Path(__file__).parent / "dac7dc1"
ROUNDING = 1e-4
ADAPTING = 5e-4
"""Other instruction sets move these probabilities by under 1e-6, and a slightly changed policy by 1e-3 or more."""


def folder(name):
    return f"inputs/{name}"


def frames(name):
    return tuple(pd.read_csv(f"inputs/{name}/{table}.csv") for table in ("nodes", "edges"))


def typed_frames(name):
    nodes, edges = frames(name)
    return nodes.assign(size=pd.Categorical(nodes["size"], ["small", "medium", "large"], ordered=True)), edges


def arrays(name):
    with np.load(f"inputs/{name}.npz") as file:
        masks = {split: file["split"] == split for split in np.unique(file["split"]).tolist() if split}
        return gb.NodeData(file["x"], file["edge_index"], file["y"], masks=masks)


class Case(NamedTuple):
    command: Callable
    read: Callable
    dataset: str
    new_graphs: tuple[str, ...]
    flags: dict
    target: str | None = None

    def call(self, out, **more):
        graphs = {"dataset": self.read(self.dataset), **({"target": self.read(self.target)} if self.target else {})}
        return self.command(**graphs, **{**self.flags, **more}, out=out, device="cpu", offline=True)


SMALL = {"backbone": "GCN", "dim_hidden": 8, "max_epoch": 30, "lr": 0.03}
CASES = {
    "fit": Case(gb.fit, frames, "papers", ("papers-new",), {"domain": "year", "metric": "macro_f1"}),
    "adapting-fit": Case(gb.fit, arrays, "source", ("faint", "skewed"), {}, "target"),
    "table": Case(gb.run, folder, "orders", ("orders-new",), {**SMALL, "fill_missing": "median", "runs": 2}),
    "months": Case(gb.run, folder, "months", ("months-new",), {**SMALL, "domain": "month", "ood_alg": "VREx"}),
    "frames": Case(gb.run, typed_frames, "numbered", ("numbered-new",), SMALL),
    "rare-class": Case(gb.run, folder, "payments", ("payments-new",), {**SMALL, "metric": "average_precision"}),
    "adapted": Case(gb.run, frames, "papers", ("papers-new",), {**SMALL, "domain": "year", "adapt": "Tent"}),
    "class": Case(gb.run, frames, "papers", ("papers-new",), {"backbone": "TwoLayers", "max_epoch": 30, "lr": 0.03}),
}
EVERY_GRAPH = [(name, graph) for name, case in CASES.items() for graph in ("own", *case.new_graphs)]
ADAPTED_ANEW = {("adapting-fit", "faint"), ("adapting-fit", "skewed"), ("adapted", "papers-new")}


@pytest.fixture(autouse=True)
def _inputs():
    shutil.copytree(STORED / "inputs", "inputs")


def restored(name):
    """Copies a case's folders to here, and gives what the release answered."""
    shutil.copytree(STORED / "runs" / name, f"runs/{name}")
    return json.loads((STORED / "answers" / f"{name}.json").read_text())


def places(name):
    """The flags that say where a moved run's table and class are."""
    if name == "class":
        (saved,) = Path("runs/class/backbones").iterdir()
        if (python := json.loads(saved.read_bytes().partition(b"\n")[0])["python"]) != sys.implementation.cache_tag:
            pytest.skip(f"the class was saved by {python}, whose code no other Python runs")
        return {"plugin": str(saved.resolve())}
    return {"trained_on": folder(CASES[name].dataset)} if CASES[name].read is folder else {}


def assert_same_table(table, name, graph, tolerance):
    stored = pd.read_csv(STORED / "answers" / f"{name}.{graph}.csv", dtype=str, keep_default_na=False)
    classes = [column for column in stored if column.startswith("p_")]
    assert [column for column in table if column.startswith("p_")] == classes
    probabilities = stored[classes].to_numpy(float)
    np.testing.assert_allclose(table[classes].to_numpy(float), probabilities, rtol=0, atol=tolerance)
    second, first = np.sort(probabilities)[:, -2:].T
    is_clear = first - second > 2 * tolerance
    assert table["prediction"].astype(str)[is_clear].tolist() == stored["prediction"][is_clear].tolist()
    for column in stored.columns.intersection(["id", "label", "split"]):
        assert table[column].astype(str).tolist() == stored[column].tolist()


def assert_same_outlook(name, diagnosis, stored, tolerance):
    """That release's verdict was about the accuracy, whatever the metric. The verdict moves the interval's low end."""
    ends = ("score", "high") if "metric" in CASES[name].flags else ("score", "high", "low")
    assert [diagnosis["estimate"][end] for end in ends] == pytest.approx(
        [stored["estimate"][end] for end in ends], abs=tolerance
    )
    assert "metric" in CASES[name].flags or diagnosis["verdict"] == stored["verdict"]


def files_under(path):
    return {file: file.read_bytes() for file in Path(path).rglob("*") if file.is_file() and file.name != ".lock"}


@pytest.mark.parametrize(("name", "graph"), EVERY_GRAPH)
def test_a_stored_model_predicts_and_diagnoses_as_it_did(name, graph):
    if name == "adapting-fit" and graph != "own" and os.environ.get("GOODB_KERNELS") == "0":
        pytest.skip("without the kernels, dropout draws other masks")
    answers = restored(name)
    stored, given = answers["graphs"][graph], None if graph == "own" else CASES[name].read(graph)
    tolerance = ADAPTING if (name, graph) in ADAPTED_ANEW else ROUNDING
    model = gb.load(answers["folder"], device="cpu", **places(name))

    table = model.predict(given)
    assert_same_table(table, name, graph, tolerance)
    assert table.attrs["adapted_by"] == stored["adapted_by"]
    assert [f"p_{one}" for one in model.classes] == [column for column in table if column.startswith("p_")]
    if given is None:
        diagnosis = model.diagnose().to_dict()
        assert diagnosis["id_score"] == pytest.approx(stored["id_score"])
    else:
        diagnosis = table.attrs
        assert table.attrs["scores"] == pytest.approx(stored["scores"], abs=3 * tolerance)
    assert_same_outlook(name, diagnosis, stored, 3 * tolerance)


@pytest.mark.parametrize("name", ["fit", "table", "months", "rare-class"])
def test_the_commands_open_it_and_change_nothing(name, capsys):
    answers, (graph,) = restored(name), CASES[name].new_graphs
    before = files_under("runs")
    words = [answers["folder"], "--dataset", folder(graph), "--device", "cpu"]
    assert invoke(["predict", *words, "--to", "predictions.csv"]) == 0
    assert_same_table(pd.read_csv("predictions.csv", dtype=str, keep_default_na=False), name, graph, ROUNDING)
    capsys.readouterr()
    assert invoke(["diagnose", *words, "--json"]) == 0
    diagnosis, stored = json.loads(capsys.readouterr().out), answers["graphs"][graph]
    assert_same_outlook(name, diagnosis, stored, 3 * ROUNDING)
    assert files_under("runs") == before


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.command is gb.run])
def test_the_report_shows_the_stored_scores(name):
    answers = restored(name)
    (table,) = gb.report(f"runs/{name}").to_dict()["tables"]
    shown = {Path(run["dir"]).resolve(): run["scores"] for row in table["rows"] for run in row["runs"]}
    assert [shown[Path(run["dir"]).resolve()] for run in answers["runs"]] == [run["scores"] for run in answers["runs"]]


@pytest.mark.parametrize("name", ["fit", "adapting-fit", "adapted", "class"])
def test_the_same_call_finds_the_finished_folder(name, monkeypatch):
    """These took their graphs from Python. The name of any other folder depends on where its table lies."""
    monkeypatch.setattr("good_backbones.models.policy.VERSION", 1)  # a later policy makes a fit of its own
    answers = restored(name)
    before = files_under("runs")
    result = CASES[name].call(f"runs/{name}", **places(name))
    assert [(Path(run.dir), run.scores) for run in result.runs] == [
        (Path(run["dir"]).resolve(), run["scores"]) for run in answers["runs"]
    ]
    assert files_under("runs").keys() == before.keys()
    assert all(file.read_bytes() == content for file, content in before.items() if file.suffix != ".npz")
    if CASES[name].command is gb.fit:
        assert {one["name"]: one["weight"] for one in result.tried} == answers["weights"]
        assert [one["adaptation"] for one in result.decisions] == answers["adaptations"]
        assert (result.estimate, result.verdict) == (answers["estimate"], answers["verdict"])


def test_a_stored_average_precision_stays_that_of_the_second_class(caplog):
    """The rare class sorts first, and its average precision is far lower."""
    answers = restored("rare-class")
    model = gb.load(answers["folder"], **places("rare-class"))
    own, new = model.predict(), model.predict(folder("payments-new"))

    def average_precision(table, label):
        hits = (table.sort_values(f"p_{label}", ascending=False)["label"] == label).to_numpy()
        return (hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean()

    scores = answers["runs"][0]["scores"]
    for table, score in (
        (own[own["split"] == "id_test"], scores["id_test"]),
        (new, new.attrs["scores"]["average_precision"]),
    ):
        assert score == pytest.approx(average_precision(table, "legit"), abs=1e-3)
        assert score > average_precision(table, "fraud") + 0.1
    assert "the run reported" not in caplog.text


def test_a_stored_run_takes_its_class_again_in_any_python():
    from torch import nn
    from torch_geometric.nn import GCNConv

    class TwoLayers(nn.Module):
        def __init__(self, in_channels, out_channels, width=8):
            super().__init__()
            self.first, self.second = GCNConv(in_channels, width), GCNConv(width, out_channels)

        def forward(self, x, edge_index):
            return self.second(self.first(x, edge_index).relu(), edge_index)

    answers = restored("class")
    shutil.rmtree("runs/class/backbones")
    assert_same_table(gb.predict(answers["folder"], backbone=TwoLayers, device="cpu"), "class", "own", ROUNDING)
