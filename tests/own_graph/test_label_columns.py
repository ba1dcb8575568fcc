"""Labels that are columns of numbers, as those of regression and multi-label tasks are."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from torch_geometric.data import Data

import good_backbones
from good_backbones import Dataset, NodeData, UsageError
from good_backbones.api.dataset import is_labelled
from good_backbones.cli import compare
from good_backbones.cli.data import command
from good_backbones.config import resolve, resolve_flags
from good_backbones.config.objects import take_objects
from good_backbones.data.checks import fingerprint
from good_backbones.data.formats.export import export_npz
from good_backbones.data.linking import linked_arrays
from good_backbones.data.loading import load_dataset
from good_backbones.data.other_graph import read_other_graph
from good_backbones.storage.datasets import read_dataset, write_dataset

COUNT = 200
ROWS, RNG = np.arange(COUNT), np.random.default_rng(0)
X = RNG.normal(size=(COUNT, 2)).round(2).astype(np.float32)
Y = (X + RNG.normal(size=(COUNT, 2)) * [1, 40]).round(2).astype(np.float32)
Y[ROWS % 4 == 0, 0] = Y[ROWS % 5 == 0, 1] = np.nan
LABELLED = ROWS % 20 != 0
EDGE_INDEX = np.stack([np.r_[ROWS, np.roll(ROWS, 1)], np.r_[np.roll(ROWS, 1), ROWS]])
NODES = pd.DataFrame({"id": ROWS, "a": X[:, 0], "b": X[:, 1], "cost": Y[:, 0], "gain": Y[:, 1]})
EDGES = pd.DataFrame(EDGE_INDEX.T, columns=["source", "target"])
BOTH = {"task": "regression", "label_column": ["cost", "gain"]}


def load(dataset, **flags):
    flags, objects = take_objects({"dataset": dataset, "offline": True, **flags})
    return load_dataset(resolve_flags(flags), objects.get("dataset"), objects.get("target"))


def other(source, data, known=None, **given):
    trained = resolve_flags({"dataset": "<in memory>", **(BOTH if data.encoding else {})}).to_dict()["dataset"]
    return read_other_graph(source, trained, data.encoding, data.class_names, 2, (), given, known, data.task)


def folder(nodes, name="graph", **how):
    Path(name).mkdir()
    nodes.to_csv(f"{name}/nodes.csv", index=False, **how)
    EDGES.to_csv(f"{name}/edges.csv", index=False)
    return name


def parquet(nodes):
    Path(folder(nodes), "nodes.csv").unlink()
    nodes.to_parquet("graph/nodes.parquet")
    return "graph"


def npz(y, **more):
    np.savez("graph.npz", x=X, edge_index=EDGE_INDEX, **({} if y is None else {"y": y}), **more)
    return "graph.npz"


def notes(nodes, **flags):
    return " ".join(good_backbones.describe((nodes, EDGES), **{**BOTH, **flags}).notes)


def assert_labels(data, expected, graph=0):
    np.testing.assert_array_equal(data.graphs[graph].y, np.asarray(expected, np.float32), strict=True)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (NODES[::-1], EDGES),
        lambda: folder(NODES, na_rep="NA"),
        lambda: folder(NODES, sep=";", decimal=","),
        lambda: parquet(NODES),
    ],
)
def test_tables(make):
    data = load(make(), **BOTH)
    assert_labels(data, Y)
    assert (data.task, data.class_names, data.num_features) == ("regression", ("cost", "gain"), 2)
    np.testing.assert_array_equal(sum(data.graphs[0].masks.values()), LABELLED)


def test_a_column_of_lists_is_a_label_for_each_place():
    nodes = NODES[["id", "a", "b"]].assign(label=Y.tolist())
    assert_labels(data := load((nodes, EDGES), task="regression"), Y)
    assert_labels(load((nodes, EDGES), task="regression", target=(nodes[::-1], EDGES)), Y, 1)
    assert data.num_features == 2


@pytest.mark.parametrize(
    "make",
    [
        npz,
        lambda y: Data(x=torch.tensor(X), edge_index=torch.tensor(EDGE_INDEX), y=torch.tensor(y)),
        lambda y: NodeData(X, EDGE_INDEX, y),
        lambda y: NodeData(X, EDGE_INDEX, np.ma.array(np.nan_to_num(y), mask=np.isnan(y))),
        lambda y: Dataset.of(NodeData(X, EDGE_INDEX, y), task="regression"),
    ],
)
@pytest.mark.parametrize("y", [Y, Y[:, 0].astype(float), ROWS % 3 - 1, np.eye(2, dtype=bool)[ROWS % 2]])
def test_arrays(make, y):
    assert_labels(load(make(y), task="regression"), y.reshape(COUNT, -1))


def test_yes_and_no_in_any_spelling():
    cells = np.array(["Yes", "no", "TRUE", "false", "1", "0", "1.0", "", "n/a", "skip"])[ROWS % 10]
    nodes = NODES.assign(cost=cells, gain=pd.array([True, False, None, True] * 50))
    data = load(folder(nodes), **{**BOTH, "task": "multilabel"}, set=["dataset.unlabelled=skip"])
    assert_labels(data, np.c_[[1, 0, 1, 0, 1, 0, 1, np.nan, np.nan, np.nan] * 20, [1, 0, np.nan, 1] * 50])


@pytest.mark.parametrize(
    ("nodes", "flags", "message"),
    [
        (NODES.assign(cost=np.where(ROWS == 7, "high", "1.5")), {}, "row 7, column 'cost': 'high' is text"),
        (NODES.assign(cost=np.where(ROWS == 7, "no", ROWS.astype(str))), {}, "row 7, column 'cost': 'no' is text"),
        (NODES.assign(cost=np.where(ROWS == 7, "maybe", "yes")), {}, "row 7, column 'cost': 'maybe' is neither"),
        (NODES.assign(cost=np.where(ROWS == 7, np.inf, 1)), {}, "row 7, column 'cost': 'inf' is infinite"),
        (NODES.assign(cost=np.nan), {}, "column 'cost': no node has a label"),
        (NODES.assign(cost=np.where(ROWS > 190, ROWS, np.nan), t=ROWS), {"domain": "t"}, "no training node has"),
        (NODES, {"task": None}, "names 2. Give --task multilabel"),
        (NODES, {"label_column": ["cost", "Cost"]}, "names 'cost' twice"),
        (NODES, {"label_column": ["cost", "gian"]}, "no column 'gian'"),
        (NODES, {"domain": "gain"}, "labels cannot be the domain"),
        (NODES, {"domain": "a", "shift_type": "concept"}, "concept shift ties the domain to one label"),
    ],
)
def test_refused_tables(nodes, flags, message):
    with pytest.raises(UsageError, match=message):
        load((nodes, EDGES), **{**BOTH, **flags})


@pytest.mark.parametrize(
    ("make", "task", "message"),
    [
        (lambda: npz(Y[:, 0]), None, "--task regression"),
        (lambda: NodeData(X, EDGE_INDEX, Y[:, 0]), None, "--task regression"),
        (lambda: npz(Y), None, "--task multilabel or regression"),
        (lambda: npz(np.ones((COUNT, 3))), None, "--task multilabel"),
        (lambda: npz(Y.T), "regression", "200 nodes, and labels of shape"),
        (lambda: npz(Y.astype(str)), "regression", "y must be numbers"),
        (lambda: npz(Y.astype(float) * 1e300), "regression", "infinite or beyond"),
        (lambda: npz(Y, class_names=["cost"]), "regression", "2 columns, and class_names has 1"),
        (lambda: npz(Y, class_names=["cost"] * 2), "regression", "the same name"),
        (lambda: Dataset((NodeData(X, EDGE_INDEX, Y[:, 0]),), ("cost",), task="regression"), None, "must be float32"),
        (lambda: Dataset.of(NodeData(X, EDGE_INDEX, Y), task="counts"), "regression", "is counts, and not regression"),
        (lambda: "SpuriousSBM", "regression", "is classification, and not regression"),
    ],
)
def test_refused_arrays_and_tasks(make, task, message):
    with pytest.raises(UsageError, match=message):
        load(make(), task=task)


def test_the_configuration_of_one_label_and_no_task_is_as_released():
    stored = resolve_flags({"dataset": folder(NODES), "label_column": ("cost",)}).to_dict()["dataset"]
    assert (stored["label_column"], "task" in stored) == ("cost", False)
    config = resolve_flags({"dataset": "graph", **BOTH})
    assert BOTH.items() <= resolve({**config.to_dict(), "task": "train"}).to_dict()["dataset"].items()
    with pytest.raises(UsageError, match="task=regression"):
        resolve({"task": "regression"})


def test_an_inductive_split_in_time():
    nodes = NODES.assign(year=np.where(ROWS == 1, np.nan, ROWS // 20))
    options = ["dataset.inductive=true", "dataset.skip_missing_domain=true"]
    (graph,) = load((nodes, EDGES), **BOTH, domain="year", set=options).graphs
    np.testing.assert_array_equal(is_labelled(graph.y), LABELLED & (ROWS != 1))
    np.testing.assert_array_equal(graph.masks["ood_test"], LABELLED & (ROWS >= 160))
    np.testing.assert_array_equal(graph.arrival, (ROWS >= 120).astype(int) + (ROWS >= 160))


def test_a_concept_shift_reverses_how_the_domain_goes_with_one_label():
    (graph,) = load(npz(Y[:, 1], t=ROWS // 100), task="regression", domain="t", shift_type="concept").graphs
    train, test = (np.corrcoef(ROWS[one], Y[one, 1])[0, 1] for one in (graph.masks["train"], graph.masks["ood_test"]))
    assert train < -0.2 < 0.2 < test


def test_another_table_has_any_of_the_labels():
    data, nothing = load((NODES, EDGES), **BOTH), np.full(COUNT, np.nan)
    assert_labels(other((NODES[["gain", "b", "a", "cost", "id"]].rename(columns=str.upper), EDGES), data), Y)
    assert_labels(other((NODES.drop(columns="cost"), EDGES), data), np.c_[nothing, Y[:, 1]])
    assert_labels(other((NODES[["id", "a", "b"]], EDGES), data), np.c_[nothing, nothing])
    renamed = (NODES.rename(columns={"cost": "paid"}), EDGES)
    assert_labels(found := other(renamed, data, label_column=["paid", "gain"]), Y)
    assert "are taken for the run's 'cost', 'gain'" in found.notes[0]
    for names, message in ((["gain", "paid"], "Name them as in training"), (["cost", "gain"], "in a column 'cost'")):
        with pytest.raises(UsageError, match=message):
            other(renamed, data, label_column=names)


def test_other_arrays_have_labels_by_name_or_in_order():
    data = load(npz(Y, class_names=["cost", "gain"]), task="regression")
    assert_labels(other(npz(Y[:, ::-1], class_names=["gain", "cost"]), data), Y)
    assert_labels(other(npz(Y), data), Y)
    classless = NodeData(X, EDGE_INDEX, np.full(COUNT, -1))
    for source in (npz(None), classless, Dataset.of(classless)):
        assert_labels(other(source, data), Y * np.nan)
    for trained in (data, replace(data, class_names=("0", "1"))):
        with pytest.raises(UsageError, match="has the labels '0', and the run"):
            other(npz(Y[:, 1]), trained)
    with pytest.raises(UsageError, match="is classification, and that of the run is regression"):
        other(Dataset.of(NodeData(X, EDGE_INDEX, ROWS % 2)), data)


def test_new_nodes_are_linked_to_known_ones():
    data = load((NODES, EDGES), **BOTH)
    new = pd.DataFrame({"id": [900], "a": [0], "b": [0], "gain": [2.5]}), pd.DataFrame({"source": [900], "target": [3]})
    assert_labels(other(new, data, lambda: data.graphs[0]), [*Y * np.nan, [np.nan, 2.5]])
    linked = linked_arrays(load(npz(Y), task="regression"), (X[:1], np.array([[COUNT], [3]])))
    assert_labels(linked, np.full((COUNT + 1, 2), np.nan))
    assert linked.task == "regression"


def test_a_data_set_with_a_target_is_stored_and_exported_whole():
    data = load((NODES, EDGES), **BOTH, target=(NODES.drop(columns="gain"), EDGES))
    np.testing.assert_array_equal(data.graphs[1].masks["ood_test"], ROWS % 4 != 0)
    write_dataset(Path("data.npz"), data)
    export_npz(data, Path("exported.npz"))
    assert fingerprint(read_dataset(Path("data.npz"))) == fingerprint(data) != fingerprint(replace(data, task="counts"))
    assert_labels(exported := load("exported.npz"), data.graphs[1].y, 1)
    assert (exported.task, exported.class_names) == ("regression", ("cost", "gain"))
    assert json.loads(str(np.load("exported.npz")["goodb"]))["format"] == 2


def test_describe():
    nodes = NODES.assign(gain=np.where(ROWS % 5, "no", "yes"))
    words = ["describe", "--dataset", folder(nodes), "--task", "regression", "--label_column", "cost"]
    words += ["--label_column", "gain"]
    facts = json.loads(CliRunner().invoke(command, [*words, "--json"]).stdout)
    cost = NODES["cost"]
    expected = {"count": 150, "missing": 50, "binary": False, "mean": cost.mean(), "std": cost.std(ddof=0)}
    assert facts["labels"]["cost"] == pytest.approx({**expected, "min": cost.min(), "max": cost.max()}, rel=1e-4)
    assert (facts["task"], facts["classes"], facts["unlabelled"], facts["notes"]) == ("regression", 0, 0, [])
    text = CliRunner().invoke(command, words).stdout
    assert "2 labels; regression, scored by mae\n" in text and "20.0% yes" in text and "Homophily" not in text
    assert good_backbones.describe("graph", **BOTH).to_frame()["count_cost"].sum() == 150


@pytest.mark.parametrize(
    "columns",
    [
        {"copy": Y[:, 1] * -100},
        {"copy": np.exp(Y[:, 1] / 10)},
        {"copy": Y[:, 1].round()},
        {"gain": ROWS % 3 == 0, "copy": np.where(ROWS % 3, "kept", "lost")},
    ],
)
def test_a_feature_that_copies_a_label_is_noted(columns):
    assert "away: feature 'copy' and the label 'gain' have" in notes(NODES.assign(**columns), fill_missing="mean")


def test_notes_on_labels():
    assert not notes(NODES.assign(near=Y[:, 1] + RNG.normal(size=COUNT) * 20), fill_missing="mean")
    assert "Label 'gain' has at most one value on the train nodes" in notes(NODES.assign(gain=3))
    coded = NODES.assign(cost=NODES["cost"].fillna(-999))
    assert "'cost' is -999 in 50 nodes. If that means no label, give --set dataset.unlabelled=-999" in notes(coded)
    assert_labels(load((coded, EDGES), **BOTH, set=["dataset.unlabelled=-999"]), Y)
    twice = NODES.iloc[ROWS % 100].assign(id=ROWS, split=np.repeat(["train", "val", "test"], [100, 30, 70]))
    assert "duplicate the features of a training node" in notes(twice)
    assert "duplicate" not in notes(twice.assign(cost=ROWS))


def test_compare_predicts_several_labels_together():
    flags = {"dataset": folder(NODES), "backbone": "GCN", "label_column": ["cost", "gain"], "dry_run": True}
    plans = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("good_backbones.studies.comparison.launch", lambda plan, *_, **__: plans.append(plan))
        good_backbones.compare(**flags)
        good_backbones.compare(**flags, task="regression")
        words = ["--dataset", "graph", "--backbone", "GCN", "--label_column", "cost", "--label_column", "gain"]
        CliRunner().invoke(compare.command, [*words, "--set", "dataset.task=regression", "--dry_run"])
    labels = [[cell.config({}).dataset.options["label_column"] for cell in plan.cells] for plan in plans]
    assert labels == [["cost", "gain"], [["cost", "gain"]], [["cost", "gain"]]]
