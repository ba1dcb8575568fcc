"""A class as the backbone, defined and redefined as in a notebook."""

import json
import shutil
import subprocess
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
import torch_geometric.nn as pyg

import good_backbones
from good_backbones import UsageError
from support.own_graph import EXAMPLE
from support.studies import InProcess

CELL = """
from __future__ import annotations
import functools
import threading
import torch
from torch import Tensor
from torch_geometric.nn import GCNConv, MessagePassing

SCALE, OFFSET, settings = 1.0, torch.zeros(1), {"slope": 0.1}

@functools.cache
def width():
    return 8

class Layer(MessagePassing):
    def forward(self, x, edge_index):
        return x + self.propagate(edge_index, x=x)

    def message(self, x_j: torch.Tensor) -> Tensor:
        return x_j * 0.5

class Net(torch.nn.Module):
    def __init__(self, in_channels, out_channels, gain=1.0):
        super(Net, self).__init__()
        self.gain, self.layer = gain, Layer()
        self.first, self.second = GCNConv(in_channels, width()), GCNConv(width(), out_channels)

    def forward(self, x, edge_index):
        h = torch.nn.functional.leaky_relu(self.first(x * SCALE + OFFSET, edge_index), settings["slope"])
        return self.second(self.layer(h, edge_index), edge_index) * self.gain
"""


@pytest.fixture
def notebook(monkeypatch):
    """The names of a module without a file."""
    monkeypatch.setitem(sys.modules, "cells", module := ModuleType("cells"))
    exec(CELL, vars(module))
    return vars(module)


def train(backbone, **flags):
    return good_backbones.run(backbone=backbone, dataset=EXAMPLE, max_epoch=2, **flags).runs[0].dir


def probabilities(folder, **flags):
    return good_backbones.load(folder, **flags).predict_proba()


def test_the_same_code_is_not_trained_again(notebook):
    folder = train(notebook["Net"])
    assert Path(folder).parent.name.startswith("Net_ERM")
    assert type(good_backbones.load(folder).module) is notebook["Net"]
    assert train(notebook["Net"]) == folder
    exec(compile("\n" + CELL, "another cell", "exec"), notebook)
    assert train(notebook["Net"]) == folder


@pytest.mark.parametrize(
    "edit",
    [
        CELL.replace("* self.gain", "/ 2"),
        CELL.replace("x_j * 0.5", "x_j * 0.25"),
        CELL.replace("return 8", "return 6"),
        "SCALE = 2.0",
        "OFFSET += 1",
        "settings['slope'] = 0.9",
        "Layer.forward = lambda self, x, edge_index: x",
    ],
    ids=["forward", "layer", "cached function", "number", "tensor", "dict", "method"],
)
def test_an_edit_trains_anew_and_leaves_the_old_model_as_it_was(notebook, edit):
    old = train(notebook["Net"])
    before = probabilities(old)
    exec(edit, notebook)
    new = train(notebook["Net"])
    after = probabilities(new)
    assert new != old and not np.allclose(after, before, atol=1e-3)
    np.testing.assert_array_equal(probabilities(old), before)
    np.testing.assert_array_equal(probabilities(new), after)  # loading the old one left the user's classes alone


def test_a_new_process_predicts_without_the_class(notebook):
    folder = train(notebook["Net"], set={"model.gain": 2})
    code = f"import good_backbones; print(good_backbones.load({folder!r}).predict_proba().tolist())"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    np.testing.assert_allclose(json.loads(printed), probabilities(folder), atol=1e-6)


def test_a_moved_run_is_given_its_class_or_the_saved_file(notebook):
    folder = Path(train(notebook["Net"]))
    expected = probabilities(folder)
    shutil.move("runs", "moved")
    folder = "moved" / folder.relative_to(Path("runs").resolve())
    with pytest.raises(UsageError, match="backbone="):
        probabilities(folder)
    np.testing.assert_array_equal(probabilities(folder, backbone=notebook["Net"]), expected)
    np.testing.assert_array_equal(probabilities(folder, plugin=list(Path("moved/backbones").iterdir())), expected)


@pytest.mark.parametrize("use", ["LOCK.locked()", "globals()['SCALE']"])
def test_what_cannot_be_saved_is_never_taken_as_finished(notebook, caplog, use):
    exec(f"LOCK = threading.Lock()\ndef make(in_channels, out_channels): {use}; return Net(in_channels, 3)", notebook)
    assert (folder := train(notebook["make"])) != train(notebook["make"])
    assert "cannot be saved" in caplog.text
    assert probabilities(folder).shape == (600, 3)


def test_the_users_modules_count_as_the_class_does(notebook, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("at_the_top", "inside"):
        (tmp_path / f"{name}.py").write_text("GAIN = 1.0\n")
        monkeypatch.setitem(sys.modules, name, None)
        del sys.modules[name]
    body = "    import inside\n    return Net(in_channels, out_channels, at_the_top.GAIN * inside.GAIN)"
    exec(f"import at_the_top\ndef make(in_channels, out_channels):\n{body}", notebook)
    folders = [train(notebook["make"])]
    notebook["at_the_top"].GAIN = 2.0
    folders.append(train(notebook["make"]))
    (tmp_path / "inside.py").write_text("GAIN = 3.25\n")
    assert len({*folders, train(notebook["make"])}) == 3


def test_an_installed_class_is_watched_too(monkeypatch, tmp_path):
    (site := tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(site)
    folders = set()
    for source in (CELL, CELL.replace("* self.gain", "/ 2")):
        (site / "installed.py").write_text(source)
        monkeypatch.setitem(sys.modules, "installed", None)
        del sys.modules["installed"]
        folders.add(train(import_module("installed").Net))
    assert len(folders) == 2


def test_a_class_named_as_a_built_in_backbone_is_not_taken_for_it():
    model = good_backbones.load(train(partial(pyg.GAT, heads=2)))
    assert model.record["config"]["model"]["model_name"] == "MyGAT"
    assert isinstance(model.module, pyg.GAT) and model.module.convs[0].heads == 2


def test_each_seed_starts_anew_from_a_factory_that_returns_one_module(notebook):
    def second_seed(**seeds):
        module = notebook["Net"](good_backbones.describe(EXAMPLE).features, 3)
        for parameter in module.parameters():
            parameter.data.copy_(parameter.new_ones(parameter.numel()).cumsum(0).sin().view_as(parameter))
        return good_backbones.run(backbone=lambda: module, dataset=EXAMPLE, max_epoch=2, **seeds).runs[-1].dir

    np.testing.assert_array_equal(probabilities(second_seed(runs=2)), probabilities(second_seed(exp_round=2)))


def test_refusals(notebook):
    with pytest.raises(UsageError, match="backbone=Net"):
        train(notebook["Net"](4, 3))
    with pytest.raises(UsageError, match="use run or compare"):
        good_backbones.fit(dataset=EXAMPLE, backbone=notebook["Net"])
    assert not Path("runs").exists()
    with pytest.raises(UsageError, match="has the backbone GCN"):
        good_backbones.load(train("GCN"), backbone=notebook["Net"])


def test_a_comparison_of_classes_on_dataframes_scores_as_their_runs_do(notebook, monkeypatch):
    monkeypatch.setattr("good_backbones.training.executors.open_executor", lambda *_, **__: InProcess())
    data = pd.read_csv(EXAMPLE / "nodes.csv"), pd.read_csv(EXAMPLE / "edges.csv")
    flags = {"dataset": data, "max_epoch": 5, "runs": 1}
    report = good_backbones.compare(backbone=[notebook["Net"], pyg.GAT], set="model.kwargs.heads=2", **flags)
    assert report.to_frame().set_index("backbone").id_test_mean.to_dict() == {
        "Net": good_backbones.run(backbone=notebook["Net"], **flags).mean["id_test"],
        "MyGAT": good_backbones.run(backbone=partial(pyg.GAT, heads=2), **flags).mean["id_test"],
    }
    assert len(good_backbones.predict(report.best["graph"])) == len(data[0])
