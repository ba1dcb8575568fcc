import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import good_backbones
from good_backbones import Dataset, NodeData
from good_backbones.cli import invoke
from good_backbones.data.leaks import label_leak
from support import ROOT

Y = np.arange(900) % 3
ALMOST = np.where(np.arange(900) == 899, 0, Y)


def leak_of(columns, y=Y, convert=np.asarray):
    x = np.column_stack([np.random.default_rng(0).random((len(y), 2)), np.ones(len(y)), columns])
    return label_leak(Dataset.of(NodeData(convert(x.astype(np.float32)), np.zeros((2, 0), np.int64), y)))


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(
    ("columns", "named"),
    [(Y, "Feature 3 "), (np.array([7, 0, -2.5])[Y], "Feature 3 "), (np.eye(3)[Y], "Features 3, 4, 5 ")],
    ids=["the label", "another code", "one-hot"],
)
def test_a_copy_of_the_label_is_found(columns, named, convert):
    assert leak_of(columns, convert=convert).startswith(named)


@pytest.mark.parametrize("columns", [ALMOST, Y == 0, np.arange(900)], ids=["last node differs", "one class", "an id"])
def test_a_feature_that_only_helps_is_no_leak(columns):
    assert leak_of(columns) is None


def test_among_very_few_nodes_only_the_label_itself_is_a_leak():
    y = np.arange(4)
    assert leak_of(y, y=y).startswith("Feature 3 ")
    assert leak_of(y + 0.5, y=y) is None


def test_unlabelled_nodes_do_not_hide_a_leak():
    assert leak_of(ALMOST, y=np.where(ALMOST == Y, Y, -1))


@pytest.mark.parametrize("copy", [lambda label: label.str.len() * 10 + label.str[0].map(ord), "field of {}".format])
def test_a_run_a_description_and_the_check_name_the_column(copy, tmp_path, capsys):
    nodes, edges = (pd.read_csv(ROOT / "examples" / "papers" / f"{name}.csv") for name in ("nodes", "edges"))
    labels = nodes["label"].fillna("physics")
    nodes.assign(code=labels.transform(copy)).to_csv(tmp_path / "nodes.csv", index=False)
    edges.to_csv(tmp_path / "edges.csv", index=False)
    (note,) = good_backbones.run(dataset=tmp_path, max_epoch=1).notes
    assert note.startswith("Feature 'code' gives every label away")
    assert invoke(["data", "describe", "--dataset", str(tmp_path), "--json"]) == 0
    assert note in json.loads(capsys.readouterr().out)["warnings"]
    assert invoke(["check", str(tmp_path)]) == 1
    assert good_backbones.run(dataset=tmp_path, max_epoch=1, set="dataset.ignore_columns=code").notes == []


@pytest.mark.parametrize(
    ("ones_in_test", "metric", "expected"),
    [
        (19, "accuracy", ["Always guessing the class '1' has an accuracy of 95.0% on ood_test."]),
        (17, "accuracy", []),
        (1, "accuracy", []),
        (19, "roc_auc", []),
    ],
)
def test_a_class_that_dominates_training_and_test_is_noted(ones_in_test, metric, expected):
    y = np.concatenate([np.arange(40) < 30, np.arange(20) < ones_in_test]).astype(np.int64)
    part = np.array(["train", "ood_val"] * 20 + ["ood_test"] * 20)
    x = np.random.default_rng(0).random((60, 3), np.float32)
    graph = NodeData(x, np.array([[0], [1]]), y, masks={split: part == split for split in set(part.tolist())})
    assert good_backbones.run(dataset=Dataset.of(graph, metric=metric), max_epoch=1).notes == expected
