import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

import good_backbones
from good_backbones import UsageError
from support.studies import as_json, write_runs

SMALL = {"max_epoch": 8, "lr": 0.2, "device": "cpu", "threads": 1}

SCRIPT = """
import torch
import good_backbones

print("started")

class Linear(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.layer = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index):
        return self.layer(x)

flags = {"max_epoch": 3, "runs": 1, "threads": 1, "device": "cpu", "set": {"dataset.nodes": 300}}
table = good_backbones.compare(backbone=["SGC", Linear], jobs=1, **flags).to_frame().set_index("backbone")
assert table["ood_test_mean"]["Linear"] == good_backbones.run(backbone=Linear, **flags).mean["ood_test"]
print(*sorted(table.index))
"""


def graph(seed):
    generator = torch.Generator().manual_seed(seed)
    y = torch.randint(3, (200,), generator=generator)
    x = torch.randn(200, 3, generator=generator) + 3 * torch.eye(3)[y]
    return Data(x=x, y=y, edge_index=torch.randint(200, (2, 300), generator=generator))


def test_lists_make_the_axes_that_repeated_flags_make(capsys):
    words = "--backbone GCN --backbone DGAT --model_layer 2 --model_layer 3 --set model.gamma=0.1 --set model.gamma=0.2"
    words += " --lr 0.5 --lr 1.0 --adapt none --adapt Tent+LAME --random_seed 7 --random_seed 8"
    planned = good_backbones.compare(
        backbone=("GCN", "DGAT"),
        set={"model.gamma": [0.1, 0.2]},
        model_layer=range(2, 4),
        lr=np.array([0.5, 1]),
        adapt=["none", "Tent+LAME"],
        random_seed=[7, 8],
        dry_run=True,
    )
    assert planned.to_dict() == as_json(capsys, "compare", *words.split(), "--dry_run")
    assert len(planned.to_frame()) == 24 and not list(Path().iterdir())


def test_values_that_are_lists_make_no_axis():
    flags = {"ood_alg": "EERM", "extra_param": [3, 1, 1, 0.005], "set": {"train.mile_stones": (5, 9)}}
    (cell,) = good_backbones.compare(**flags, dry_run=True).plan.cells
    assert list(cell.config().train.mile_stones) == [5, 9]


def test_graphs_in_memory_keep_apart_and_score_as_in_run(in_process):
    first, second, target = graph(0), graph(1), graph(2)
    datasets = [first, {"label": "other", "dataset": second}]
    report = good_backbones.compare(dataset=datasets, target=target, backbone="SGC", runs=1, **SMALL)
    table = report.to_frame().set_index("dataset")
    for name, data in {"graph 1": first, "other": second}.items():
        alone = good_backbones.run(dataset=data, target=target, backbone="SGC", runs=1, **SMALL)
        assert [table[f"{split}_mean"][name] for split in alone.mean] == list(alone.mean.values())
    assert len(good_backbones.load(report.best["other"]).predict(target)) == 200
    assert "good_backbones.load(" in str(report) and "goodb predict" not in str(report)
    targets = good_backbones.compare(dataset=first, target=[second, target], dry_run=True).to_frame()
    assert list(targets["dataset"]) == ["graph to target 1", "graph to target 2"]
    assert list(targets["jobs"]) == [5, 5]


def test_a_script_needs_no_main_guard_and_its_class_reaches_the_workers():
    Path("script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (done.stdout, "started" in done.stderr) == ("started\nLinear SGC\n", False), done.stderr


def test_a_failed_cell_is_reported_and_does_not_raise(in_process, caplog):
    methods = ["SGC", {"label": "Wild", "backbone": "GCN", "lr": 1e30}]
    report = good_backbones.compare(methods=methods, dataset=graph(0), runs=1, **SMALL)
    assert report.to_frame().set_index("method")["status"].to_dict() == {"SGC": "one seed", "Wild": "failed"}
    assert report.failed == 1 and "1 of 2 cells" in caplog.text


def test_a_report_holds_what_the_command_prints(capsys):
    write_runs("out", "=A<b>", {1: 0.5, 2: 0.6})
    write_runs("out", "B", {1: 0.7, 2: 0.9})
    report = good_backbones.report("out", baseline="B", alpha=0.1, format="csv")
    assert report.to_dict() == as_json(capsys, "report", "out", "--baseline", "B", "--alpha", 0.1)
    frame, csv = report.to_frame(), pd.read_csv(io.StringIO(str(report)))
    assert list(frame) == list(csv) and list(frame["backbone"]) == ["=A<b>", "B"]
    assert list(frame["ood_test_mean"]) == pytest.approx([0.55, 0.8])
    shown = report._repr_html_()
    assert "=A&lt;b&gt;" in shown and "<body" not in shown
    assert all(rule.startswith("  .goodb-report") for rule in shown.partition("</style>")[0].splitlines()[1:])


@pytest.mark.parametrize(
    ("function", "flags", "message"),
    [
        ("compare", {"bakbone": "GCN"}, "Did you mean 'backbone'"),
        ("compare", {"backbone": "GCN", "model_name": "GAT"}, "given twice"),
        ("compare", {"select": ["id_val", "ood_val"]}, "Give one value"),
        ("compare", {"executor": "rey"}, "local, ray or slurm"),
        ("compare", {"jobs": 0}, "1 or more"),
        ("compare", {"backbone": torch.nn.Linear(1, 1)}, "built already"),
        ("compare", {"backbone": lambda in_channels, out_channels: globals()}, "cannot be saved"),
        ("report", {"folder": "out", "score": "train"}, "one of ood_test"),
        ("report", {"folder": "out", "correction": "bonferroni"}, "one of holm"),
        ("report", {"folder": "out", "format": "docx"}, "Unknown format"),
    ],
)
def test_bad_keywords_are_refused(function, flags, message):
    write_runs("out", "A", {1: 0.5})
    with pytest.raises(UsageError, match=message):
        getattr(good_backbones, function)(**flags)
