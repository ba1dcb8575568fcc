import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from good_backbones import Dataset, NodeData
from good_backbones.cli import invoke
from good_backbones.data.describe import describe
from good_backbones.data.formats import export
from good_backbones.data.formats.npz import read_npz
from good_backbones.data.splits.shifts import apply_shift
from support import ROOT
from support.data_files import dense, load, small_fields, write_elliptic

PATH = Path("out.npz")


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_matrix])
def test_a_description_worked_by_hand(convert):
    x = np.array([[1, 0], [0, 1], [2, 2], [1, 0], [0, 1], [0, 2], [1, 0]], np.float32)
    y = np.array([0, 0, 1, 0, 2, 2, -1])
    edge_index = np.array([(0, 1), (0, 2), (0, 6), (1, 1), (2, 0), (4, 5)]).T
    part = np.array(["train"] * 3 + ["ood_test"] * 2 + ["ood_val", ""])
    masks = {split: part == split for split in ("train", "ood_val", "ood_test")}
    graph = NodeData(convert(x), edge_index, y, masks=masks, env_id=np.array([4, 4, 7, 9, 9, 9, 9]))
    described = describe(Dataset((graph,), ("a", "b", "c", "unused")))
    assert [described[key] for key in ("nodes", "edges", "features", "classes", "unlabelled")] == [7, 6, 2, 4, 1]
    assert described["splits"] == {"train": 3, "id_val": None, "id_test": None, "ood_val": 1, "ood_test": 2}
    train = {"nodes": 3, "class_counts": [2, 1, 0, 0], "mean_degree": 5 / 3, "homophily": 1 / 3}
    assert described["by_split"]["train"] == train
    assert described["by_split"]["ood_val"]["homophily"] is None
    assert {name: env["nodes"] for name, env in described["environments"].items()} == {"4": 2, "7": 1}
    assert described["inductive"] is None
    assert described["notes"] == described["warnings"]
    assert described["notes"] == [
        "Class 'c' is absent from training. That concerns 2 of the labelled nodes.",
        "Too few nodes for a score to mean much: ood_val has 1, ood_test has 2.",
    ]


@pytest.mark.parametrize("labelled", [0, 2])
def test_a_description_of_an_inductive_split_and_a_target(labelled, monkeypatch, capsys):
    fields = small_fields(200)
    arrival = np.repeat([0, 1, 2], [100, 50, 50])
    masks = {"train": arrival == 0, "ood_val": arrival == 1}
    source = NodeData(**fields, masks=masks, arrival=arrival, columns={"year": arrival + 2000})
    y = np.where(np.arange(60) < labelled, np.arange(60), -1)
    masks = {"ood_test": y >= 0} if labelled else {}
    target = NodeData(**{**small_fields(60, seed=1), "y": y}, masks=masks, name="new", is_target=True)
    dataset = Dataset.of(source, target, metric="a_plugins_metric")
    described = describe(dataset, "year")
    early = sum(max(edge) < 100 for edge in fields["edge_index"].T)
    assert described["inductive"]["train"] == {"nodes": 100, "edges": early}
    assert described["inductive"]["ood_test"] == {"nodes": 200, "edges": 800}
    assert described["splits"]["ood_test"] == (labelled or None)
    assert described["by_split"]["ood_val"]["domain_values"] == "2001"
    assert described["notes"] == ["Too few nodes for a score to mean much: ood_test has 2."] * bool(labelled)
    monkeypatch.setattr("good_backbones.data.loading.load_dataset", lambda *_: dataset)
    assert invoke(["data", "describe", "--dataset", "Cora", "--domain", "year"]) == 0
    text = capsys.readouterr().out
    assert all(part in text for part in ("inductive", "train 100 nodes", "new (target)", "a_plugins_metric"))


def test_describe_command(capsys):
    assert invoke(["data", "describe", "--set", "dataset.nodes=500", "--json"]) == 0
    described = json.loads(capsys.readouterr().out)
    assert (described["nodes"], sum(described["splits"].values()), described["warnings"]) == (500, 500, [])
    assert invoke(["data", "describe", "--dataset", "GOODCBAS", "--generate", "--offline"]) == 0
    text = capsys.readouterr().out
    assert all(part in text for part in ("synthetic", "generated split", "env 4", "Homophily"))
    assert "Warning" not in text


def assert_same(read, written):
    for field in ("class_names", "metric", "one_logit", "info"):
        assert getattr(read, field) == getattr(written, field)
    for ours, theirs in zip(read.graphs, written.graphs, strict=True):
        for field in ("x", "edge_index", "edge_weight", "y", "masks", "node_ids", "name"):
            np.testing.assert_equal(dense(getattr(ours, field)), dense(getattr(theirs, field)))
    assert describe(read) == describe(written)


@pytest.mark.parametrize(
    "flags",
    [
        {"dataset": "GOODCBAS", "generate": True, "shift_type": "concept"},
        {"dataset": "GOODCBAS", "generate": True, "shift_type": "no_shift"},
        {"dataset": "SpuriousSBM", "set": "dataset.active_features=4"},
        {"dataset": "Elliptic", "dataset_root": "."},
    ],
)
def test_an_export_reads_back_the_same(flags, tmp_path):
    write_elliptic(tmp_path)
    words = [f"--{name}" if value is True else f"--{name}={value}" for name, value in flags.items()]
    assert invoke(["data", "export", "--offline", "--to", str(PATH), *words]) == 0
    written = load(flags["dataset"], **flags)
    assert_same(read_npz(PATH), written)
    with np.load(PATH, allow_pickle=False) as arrays:
        assert {"x", "edge_index", "y", "train_mask", "val_mask", "test_mask", "env_id"} <= set(arrays)
        np.testing.assert_array_equal(arrays["env_id"] >= 0, arrays["train_mask"])
        last = written.graphs[-1]
        test = last.masks.get("ood_test", last.masks.get("id_test"))
        np.testing.assert_array_equal(arrays["test_mask"][-last.num_nodes :], test)


def test_export_of_weights_ids_columns_and_large_features(monkeypatch, caplog):
    monkeypatch.setattr(export, "MAX_DENSE_VALUES", 10)
    fields = small_fields()
    graph = NodeData(sp.csr_matrix(fields["x"]), fields["edge_index"], fields["y"] - 1, np.ones(240, np.float32))
    ids = np.array([f"{node:03}" for node in range(60)], object)
    graph = apply_shift(replace(graph, node_ids=ids, columns={"file": ids, "x": ids}), None, "no_shift", 0)
    dataset = Dataset((graph,), ("no", "yes"), "roc_auc", one_logit=True)
    export.export_npz(dataset, PATH)
    assert_same(read_npz(PATH), dataset)
    assert read_npz(PATH).graphs[0].columns["file"].tolist() == ids.tolist()
    assert "column 'x' is left out" in caplog.text and "attr_*" in caplog.text


def test_export_refusals(capsys):
    assert invoke(["data", "export", "--to", "out.csv"]) == 2
    assert ".npz" in capsys.readouterr().err
    np.savez(PATH, **small_fields())
    before = PATH.read_bytes()
    assert invoke(["data", "export", "--dataset", str(PATH), "--to", str(PATH)]) == 2
    assert "is the data set itself" in capsys.readouterr().err
    assert PATH.read_bytes() == before


def test_help_does_not_import_torch():
    code = "import sys; from good_backbones.cli import invoke; invoke(['data', 'export', '-h']); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "--to" in printed and "torch" not in printed


def test_a_description_gives_each_splits_domain_values_and_the_feature_columns(capsys):
    papers = ROOT / "examples" / "papers"
    assert invoke(["data", "describe", "--dataset", str(papers), "--domain", "year", "--json"]) == 0
    described, table = json.loads(capsys.readouterr().out), pd.read_csv(papers / "nodes.csv")
    for split, mask in load(papers, domain="year").graphs[0].masks.items():
        years = table["year"][mask]
        assert described["by_split"][split]["domain_values"] == f"{years.min()} to {years.max()}"
    columns = dict.fromkeys(table.columns.difference(["id", "label", "year"]), 1)
    assert described["feature_columns"] == {**columns, "venue": table["venue"].nunique()}
