import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import good_backbones
from good_backbones import Dataset, NodeData
from good_backbones.cli import invoke
from good_backbones.data import rows
from good_backbones.data.columns import unseen_categories
from good_backbones.data.notes.cautions import cautions
from good_backbones.data.notes.leaks import label_leak
from good_backbones.data.notes.outliers import refuse_extreme_values
from good_backbones.data.own import read_own_graph
from good_backbones.errors import UsageError
from support import ROOT
from support.data_files import dense, load
from support.own_graph import save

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
        (15, "roc_auc", []),
        (19, "roc_auc", ["Too few nodes of a class for roc_auc to mean much: ood_test has 1 of '0'."]),
    ],
)
def test_a_class_that_dominates_training_and_test_is_noted(ones_in_test, metric, expected):
    y = np.concatenate([np.arange(40) < 30, np.arange(20) < ones_in_test]).astype(np.int64)
    part = np.array(["train", "ood_val"] * 20 + ["ood_test"] * 20)
    x = np.random.default_rng(0).random((60, 3), np.float32)
    graph = NodeData(x, np.array([[0], [1]]), y, masks={split: part == split for split in set(part.tolist())})
    assert good_backbones.describe(dataset=Dataset.of(graph, metric=metric)).notes == expected


N = 400
NODE = np.arange(N)
PART = np.repeat(["train", "id_val", "id_test"], [200, 100, 100])
LABELS = np.random.default_rng(1).integers(3, size=N)
NORMAL = np.random.default_rng(2).normal(size=N).round(2)
NOISE = np.random.default_rng(3).normal(size=(N, 3))
both_forms = pytest.mark.parametrize("convert", [np.asarray, sp.csr_matrix])


def arrays(*columns, x=NOISE, y=LABELS, part=PART, convert=np.asarray, **fields):
    x = convert(np.column_stack([x, *columns]).astype(np.float32))
    masks = {split: part == split for split in set(part.tolist()) - {""}}
    return Dataset.of(NodeData(x, np.array([[0], [1]]), y, masks=masks), **fields)


def folder_of(name="graph", y=LABELS, **columns):
    split = np.repeat(["train", "val", "test"], [200, 100, 100])
    nodes = pd.DataFrame({"id": [f"n{node:03}" for node in NODE], "label": y, "split": split, **columns})
    return save(nodes.to_csv(index=False), "source,target\nn000,n001\n", name)


def table(y=LABELS, **columns):
    return read_own_graph(folder_of(y=y, **columns))


def planted(values, nodes, value):
    return np.where(np.isin(NODE, nodes), value, values)


def only_note(dataset):
    (note,) = cautions(dataset)
    return note


def test_the_loaders_notes_come_first():
    notes = cautions(arrays(LABELS, notes=("Ties.", "Later nodes.")))
    assert notes[:2] == ["Ties.", "Later nodes."] and len(notes) == 3


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"y": np.where(NODE < 200, 1, LABELS)}, "Every training node has the class '1'"),
        ({"y": planted(LABELS, [250, 399], 3)}, "Class '3' is absent from training. That concerns 2 of"),
        ({"y": np.where(PART == "id_val", 2, LABELS)}, "Every id_val node has the class '2'"),
        ({"y": np.where(PART == "id_test", 0, LABELS)}, "Every id_test node has the class '0'"),
        ({"part": np.where(NODE < 319, PART, "")}, "Too few nodes for a score to mean much: id_test has 19."),
        ({"x": np.ones((N, 2))}, "Every training node has the same features"),
        ({"x": np.c_[NOISE, (NODE >= 350) + 2]}, "Feature 3 is constant on the training nodes, and 50% of the test"),
        ({"x": np.c_[NOISE, NODE >= 360]}, "Feature 3 is constant on the training nodes, and 40% of the test"),
    ],
)
@both_forms
def test_a_degenerate_split_is_noted(fields, expected, convert):
    assert only_note(arrays(**fields, convert=convert)).startswith(expected)


def test_new_categories_are_noted_beyond_what_a_long_tail_gives():
    shop = np.array(["north", "south"])[NODE % 2]
    note = only_note(table(a=NORMAL, shop=np.where(NODE >= 340, "web", shop)))
    assert note.startswith("In feature 'shop', 60% of the test nodes have no category")
    assert cautions(table(a=NORMAL, shop=[f"s{one}" for one in np.random.default_rng(0).integers(300, size=N)])) == []


@pytest.mark.parametrize("nodes", [range(390, 397), range(7), range(0, 350, 50)], ids=["test", "training", "both"])
@pytest.mark.parametrize(
    ("values", "code"),
    [
        (NORMAL, -999),
        (NORMAL, -9999.9),
        (NORMAL, 65535),
        (np.exp(3 * NORMAL + 8).round(), -999),
        (NODE * 7 % 50 * 40_000, -99),
        (NODE * 7 % 60 + 18, -1),
        (NODE * 7 % 30 + 1990, 0),
        (NODE % 2, 99),
        (np.where(NODE % 10 == 1, NODE % 7, 0), 9999),
    ],
    ids=["normal", "decimal", "unusual code", "log scale", "wide", "age", "year", "flag", "mostly zero"],
)
def test_a_sentinel_is_named_with_its_raw_value_and_count(values, code, nodes):
    column = planted(values, nodes, code)
    assert only_note(table(a=NOISE[:, 0], z=column)).startswith(f"Feature 'z' holds {code} in 7 nodes")
    for convert in (np.asarray, sp.csr_matrix):
        assert only_note(arrays(column, convert=convert)).startswith(f"Feature 3 holds {code} in 7 nodes")


def test_a_sentinel_date_a_code_at_each_end_and_a_lone_absurd_value():
    days = planted((np.datetime64("2020-01-01") + NODE * 7 % 90).astype(str), [5, 6, 7], "1970-01-01")
    assert "'day' holds 1970-01-01 in 3 nodes" in only_note(table(a=NORMAL, day=days))
    note = only_note(table(a=planted(planted(NORMAL, [1, 2], -999), [3], 9999)))
    assert "-999 in 2 nodes" in note and "9999 in 1 node," in note
    assert "holds 1e+30 in 1 node," in only_note(table(a=planted(NORMAL, [1], 1e30)))


def test_many_far_features_make_few_notes():
    notes = cautions(arrays(x=np.tile(planted(NORMAL, [399], 500)[:, None], 6) + np.arange(6)))
    assert notes[0].startswith("Feature 0 holds 500 in 1 node (row 399), far outside anything in training")
    assert notes[3:] == ["Such values are in 3 more of the features: 3, 4, 5."]


@both_forms
def test_other_graphs_are_held_against_training_whatever_the_chunks(convert, monkeypatch):
    monkeypatch.setattr(rows, "_VALUES_PER_CHUNK", 100)
    source = arrays(NORMAL, convert=convert)
    new = arrays(planted(NORMAL, [77, 300], -999), convert=convert).graphs[0]
    new = replace(new, y=np.full(N, -1), masks={}, name="shop", is_target=True)
    note = only_note(replace(source, graphs=(*source.graphs, new)))
    span = f"{NORMAL[:200].min()} to {NORMAL[:200].max()}"
    assert f"-999 in 2 nodes (such as row 77 of shop), far outside anything in training ({span})" in note


def test_a_new_table_gives_its_unseen_categories():
    shop = np.array(["north", "south"])[NODE % 2]
    trained = table(a=NORMAL, shop=shop, size=shop)
    changed = folder_of("new", a=NORMAL, shop=planted(shop, range(9), "web"), size=shop)
    (new,) = read_own_graph(changed, encoding=trained.encoding).graphs
    for x in (new.x, sp.csr_matrix(new.x)):
        assert unseen_categories(x, trained.encoding) == {"shop": 9, "size": 0}


@pytest.mark.parametrize(("unit", "value"), [(1, 1e30), (1e-9, -3e38)], ids=["large", "infinite once scaled"])
def test_an_extreme_value_in_a_table_is_refused_by_row_and_column(unit, value):
    message = f"row 352, column 'a': the value {value:g} of node 'n350'".replace("+", r"\+")
    with pytest.raises(UsageError, match=message):
        table(a=planted(NORMAL * unit, [350], value))
    with pytest.raises(UsageError, match=message):
        read_own_graph(folder_of("new", a=planted(NORMAL, [350], value)), encoding=table(a=NORMAL * unit).encoding)


@both_forms
def test_an_extreme_value_in_arrays_is_refused_by_row_and_column(convert):
    refuse_extreme_values(arrays(planted(NORMAL, [9], 1e18), convert=convert).graphs[0], "g.npz")
    with pytest.raises(UsageError, match=r"g.npz, row 9, column 3: the value -1e\+30 .*\(2 in all\)"):
        refuse_extreme_values(arrays(planted(NORMAL, [9, 20], -1e30), convert=convert).graphs[0], "g.npz")


NEARLY = planted(LABELS, range(0, N, 50), (LABELS + 1) % 3)


@both_forms
@pytest.mark.parametrize("column", [NEARLY, np.array([5, 0, 2.5])[NEARLY], NEARLY + NORMAL / 20, LABELS + NORMAL / 8])
def test_a_near_copy_is_found_among_many_features(column, convert):
    x = np.random.default_rng(0).normal(size=(N, 50))
    assert only_note(arrays(column, x=x, convert=convert)).startswith("Feature 50 alone all but determines the label")


def test_a_near_copy_in_categories_and_of_a_rare_class():
    code = [f"{'abc'[label]}{node % 4}" for node, label in enumerate(NEARLY)]
    note = only_note(table(a=NORMAL, code=code))
    assert note.startswith("Feature 'code' alone all but determines the label: it predicts 98.0% of held-out labels")
    rare = (NODE % 8 == 0).astype(np.int64)
    assert only_note(arrays(planted(rare, [0], 0), y=rare)).startswith("Feature 3 alone")


def test_ids_helpful_features_and_a_common_class_are_no_near_copies():
    names = [f"name {node}" for node in NODE]
    assert cautions(table(person=names, number=NODE, a=NORMAL)) == []
    assert cautions(arrays(LABELS + NORMAL / 2)) == []
    assert cautions(arrays(y=(NODE % 16 == 0).astype(np.int64), metric="log_loss")) == []


@both_forms
@pytest.mark.parametrize(
    ("x", "copies"),
    [
        (NOISE.round(2), 10),
        (np.random.default_rng(0).random((N, 300)) < 0.05, 10),
        (np.random.default_rng(0).integers(1, 13, size=(N, 3)), 100),
    ],
    ids=["numbers", "words", "few values"],
)
def test_copied_rows_are_noted(x, copies, convert):
    origin = np.where(N - copies <= NODE, NODE - 300, NODE)
    note = only_note(arrays(x=x[origin], y=LABELS[origin], convert=convert))
    assert note.startswith(
        f"{copies} of the 100 id_test nodes duplicate the features of a training node, and {copies} "
    )


def test_rows_that_repeat_by_chance_are_no_copies():
    codes = np.random.default_rng(0).integers(6, size=(N, 3))
    texts = {name: np.array(list("pqrstu"))[column] for name, column in zip("abc", codes.T, strict=True)}
    assert cautions(table(**texts)) == []
    assert cautions(table(y=codes.sum(axis=1) % 2, **texts)) == []
    city = np.random.default_rng(0).integers(1, 80, size=N)
    assert cautions(arrays(x=np.c_[city, city * 3 % 80, city // 2, city % 37, city * 7 % 80])) == []


CLEAN_COLUMNS = {
    "signal": lambda rng, y: (rng.normal(size=len(y)) + 0.7 * y).round(2),
    "price": lambda rng, y: rng.lognormal(5, 1, len(y)).round(2),
    "count": lambda rng, y: rng.poisson(rng.choice([0.1, 1, 20]), len(y)),
    "vote": lambda rng, y: rng.integers(-1, 2, len(y)),
    "percent": lambda rng, y: rng.integers(100, size=len(y)),
    "flag": lambda rng, y: rng.random(len(y)) < 0.2,
    "claim": lambda rng, y: (rng.random(len(y)) < 0.1) * rng.gamma(2, 100, len(y)).round(),
    "day": lambda rng, y: np.datetime64("2015-01-01") + rng.integers(2000, size=len(y)),
    "region": lambda rng, y: rng.choice(list("pqrs"), len(y)),
    "town": lambda rng, y: [f"town {one}" for one in rng.zipf(1.3, len(y)) % 500],
}


@given(st.integers(0, 2**32), st.sets(st.sampled_from(list(CLEAN_COLUMNS)), min_size=1), st.integers(2, 5))
def test_a_clean_random_table_raises_no_note(seed, names, classes):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=N)
    assert cautions(table(y=y, **{name: CLEAN_COLUMNS[name](rng, y) for name in sorted(names)})) == []


@pytest.mark.parametrize("domain", [None, "year"])
def test_the_example_raises_no_note_but_its_loaders(domain):
    dataset = load(ROOT / "examples" / "papers", domain=domain)
    assert cautions(dataset) == list(dataset.notes)


@pytest.mark.parametrize(
    ("name", "domain"),
    [
        *((name, domain) for name in ("Cora", "CoraML", "Photo") for domain in (None, "degree", "word")),
        *((name, domain) for name in ("CiteSeer", "PubMed") for domain in (None, "word")),
        *((name, None) for name in ("Twitch", "TwitchE", "EERMCora", "GOODCBAS", "SpuriousSBM")),
    ],
)
def test_a_shipped_data_set_raises_no_note_but_its_loaders(name, domain, shared):
    dataset = load(name, shared / "data", domain=domain)
    assert cautions(dataset) == list(dataset.notes)


@pytest.mark.parametrize("name", ["minesweeper", "chameleon_filtered"])
def test_a_heterophilous_graph_raises_no_note(name, shared):
    with np.load(shared / "data" / "Heterophilous" / f"{name}.npz") as file:
        part = np.select([file["train_masks"][0], file["val_masks"][0]], ["train", "id_val"], "id_test")
        assert cautions(arrays(x=file["node_features"], y=file["node_labels"], part=part)) == []


def test_the_notes_of_shipped_data_sets_are_true(shared):
    webkb = load("GOODWebKB", shared / "data")
    (graph,) = webkb.graphs
    training, test = (dense(graph.x)[graph.masks[split]].tolist() for split in ("train", "id_test"))
    copies = sum(row in training for row in test)  # Cornell's rows are those of Texas
    assert only_note(replace(webkb, notes=())).startswith(f"{copies} of the {len(test)} id_test nodes duplicate")
    photo = load("EERMPhoto", shared / "data")
    share = np.mean([(one.y == 4).mean() for one in photo.graphs if "ood_test" in one.masks])
    assert only_note(replace(photo, notes=())).endswith(f"'4' has an accuracy of {share:.1%} on ood_test.")


def test_a_run_and_a_description_show_the_same_notes(capsys):
    folder = folder_of(y=planted(LABELS, [399], 3), a=planted(NORMAL, [398], -999))
    expected = cautions(load(folder))
    assert invoke(["data", "describe", "--dataset", str(folder), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["notes"] == expected
    assert len(expected) == 2 and good_backbones.run(dataset=folder, max_epoch=1).notes[:2] == expected


def test_the_notes_need_neither_pandas_nor_sklearn():
    code = "import sys, good_backbones.data.describe; print(*sys.modules)"
    assert not {"pandas", "sklearn"} & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
