"""What a folder of tables becomes, checked against the rows themselves."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import good_backbones
from good_backbones.data.own import read_own_graph
from support.own_graph import (
    EXAMPLE,
    as_text,
    by_id,
    changed,
    edge_rows,
    members,
    node_rows,
    read,
    save,
    with_cell,
    with_column,
    without,
)

NODES = node_rows()
BARE = [{"id": row["id"], "label": row["label"]} for row in NODES]
ROW = {row["id"]: row for row in NODES}


def named_edges(dataset):
    graph = dataset.graphs[0]
    weights = np.ones(graph.edge_index.shape[1]) if graph.edge_weight is None else graph.edge_weight
    edges = dict(zip(map(tuple, graph.node_ids[graph.edge_index].T), weights.tolist(), strict=True))
    assert len(edges) == len(weights)
    return edges


def labels(dataset):
    return by_id(dataset, np.array([*dataset.class_names, ""])[dataset.graphs[0].y])


def feature(values, **options):
    """The first feature of the first nodes, unscaled."""
    dataset = read(as_text(with_column(BARE, "value", values), delimiter=";"), scale_features=False, **options)
    return [by_id(dataset, dataset.graphs[0].x[:, 0])[row["id"]] for row in BARE[: len(values)]]


def test_ids_labels_and_edges():
    dataset = read()
    assert labels(dataset) == {row["id"]: row["label"] for row in NODES}
    pairs = {(edge["source"], edge["target"]) for edge in edge_rows()}
    assert named_edges(dataset).keys() == pairs | {pair[::-1] for pair in pairs}
    assert named_edges(read(directed=True)).keys() == pairs


def test_huge_and_whole_ids_are_only_names():
    ids = [10**12, 2**63 + 1, 2**63 + 2, *range(57)]
    dataset = read(with_column(NODES, "id", ids), f"source,target\n{2**63 + 1},{10**12}\n2.0,10\n", directed=True)
    assert list(dataset.graphs[0].node_ids) == list(map(str, sorted(ids)))
    assert named_edges(dataset).keys() == {(str(2**63 + 1), str(10**12)), ("2", "10")}


@pytest.mark.parametrize(
    ("how", "weight"),
    [("sum", 7), ("mean", pytest.approx(7 / 3)), ("max", 4)],
)
def test_repeated_edges(how, weight):
    edges = "source,target,weight\nn6,n7,1\nn7,n6,4\nn8,n8,0.5\nn6,n7,2\n"
    assert named_edges(read(edges=edges, repeated_edges=how)) == {
        ("n6", "n7"): weight,
        ("n7", "n6"): weight,
        ("n8", "n8"): 0.5,
    }


@pytest.mark.parametrize(
    ("written", "meant", "options"),
    [
        (["True", "False", "TRUE", "True"], ["True", "False", "True", "True"], {}),
        (["3", "0", "10", "1.0", "", "NA"], ["3", "0", "10", "1", "", ""], {}),
        (["EU", "NA", "None"], ["EU", "NA", "None"], {}),
        (["1.1", "1.10", "01"], ["1.1", "1.10", "01"], {}),
        (["-1", "1"], ["-1", "1"], {}),
        (["-1", "0", "1"], ["", "0", "1"], {"unlabelled": -1}),
        (["a", "a", "A", "b"], ["a", "a", "a", "b"], {"similar_values": "merge"}),
        (["a", "A"], ["a", "A"], {"similar_values": "keep"}),
    ],
)
def test_labels(written, meant, options):
    dataset = read(with_column(NODES, "label", written), **options)
    assert labels(dataset) == {row["id"]: row["label"] for row in with_column(NODES, "label", meant)}
    assert sorted(dataset.class_names) == sorted(set(meant) - {""})
    assert sum(mask.sum() for mask in dataset.graphs[0].masks.values()) == (dataset.graphs[0].y >= 0).sum()


def test_features_match_scikit_learn_fitted_on_the_training_nodes():
    graph = read(domain="day").graphs[0]
    rows = [ROW[name] for name in graph.node_ids]
    numbers = np.array([[float(row[column]) for column in ("price", "score", "visits")] for row in rows])
    scaled = StandardScaler().fit(numbers[graph.masks["train"]]).transform(numbers)
    regions = OneHotEncoder().fit_transform([[row["region"].lower()] for row in rows]).toarray()
    expected = np.hstack([[[row["member"] == "True"] for row in rows], scaled, regions])
    np.testing.assert_allclose(graph.x, expected, atol=1e-6)


def test_test_nodes_do_not_enter_the_statistics():
    first = read(domain="day")
    test = members(first, "ood_test")
    rows = [{**row, "score": "99", "label": "ant"} if row["id"] in test else row for row in NODES]
    assert read(rows, domain="day").encoding == first.encoding


def test_filling():
    rows = with_column(with_column(BARE, "split", ["train"] * 4 + ["val"] * 56), "value", [1, 2, 9, "", *[50] * 56])
    for how, expected in {"mean": 4, "median": 2, "zero": 0}.items():
        dataset = read(rows, fill_missing=how, scale_features=False)
        assert by_id(dataset, dataset.graphs[0].x[:, 0])["-5"] == expected
    dataset = read(with_column(BARE, "kind", ["", "a", "b"]), fill_missing="mean")
    assert by_id(dataset, dataset.graphs[0].x.tolist())["007"] == [0, 0]


def test_options_settle_doubtful_values():
    assert feature(["1.250", "12"], decimal="point") == [1.25, 12]
    assert feature(["1.250", "12"], decimal="comma") == [1250, 12]
    assert feature(["50%", "1,5 %"]) == pytest.approx([0.5, 0.015])
    assert feature(["01/02/1970"], date_order="dmy") == [31]
    assert feature(["01/02/1970"], date_order="mdy") == [1]
    assert feature(["70-01-03"], date_order="ymd") == [2]


def test_scales_that_suit_the_column():
    heavy = np.round(np.exp(np.random.default_rng(0).normal(8, 4, 60)))
    assert np.abs(read(with_column(BARE, "income", heavy)).graphs[0].x).max() < 4
    counts = read(with_column(BARE, "word", [0] * 9 + [4])).graphs[0].x
    assert set(counts.ravel()) == {0, 1}
    assert not read(with_column(BARE, "constant", [2024])).graphs[0].x.any()
    assert not read(with_column(BARE, "zeros", [0])).graphs[0].x.any()


def test_many_categories_stay_sparse():
    nodes = [{"id": row, "label": row % 2, "zip": f"{row % 100:05d}", "note": "x"} for row in range(400)]
    x = read(nodes, "source,target\n0,1\n", category_columns="zip", ignore_columns=["Note"]).graphs[0].x
    assert sp.issparse(x)
    np.testing.assert_array_equal(x.toarray(), np.tile(np.eye(100), (4, 1)))


@pytest.mark.parametrize("train_on", [None, "high"])
def test_dates_train_on_the_early_values_unless_told_otherwise(train_on):
    dataset = read(domain="Day", train_on=train_on)
    days = [sorted(ROW[name]["day"] for name in members(dataset, s)) for s in ("train", "ood_val", "ood_test")]
    first, middle, last = days[::-1] if train_on else days
    assert first[-1] < middle[0] <= middle[-1] < last[0]
    assert "day" not in [feature["column"] for feature in dataset.encoding["features"]]


def test_word_is_the_sum_before_scaling_and_high_values_train():
    dataset = read(without(NODES, "day", "score", "price", "member"), domain="word")
    visits = {s: [int(ROW[name]["visits"]) for name in members(dataset, s)] for s in ("train", "ood_test")}
    assert min(visits["train"]) > max(visits["ood_test"])


def test_held_out_categories_and_ranges():
    def having(column, *starts):
        return {row["id"] for row in NODES if row[column].startswith(starts)}

    dataset = read(domain="region", val_domains="East", test_domains="NA, west")
    assert members(dataset, "ood_val") == having("region", "east")
    assert members(dataset, "ood_test") == having("region", "NA", "west")
    dataset = read(domain="day", val_domains="2011..2012", test_domains=[2001, "2014.."])
    assert members(dataset, "ood_val") == having("day", "2011", "2012")
    assert members(dataset, "ood_test") == having("day", "2001", "2014", "2015")
    dataset = read(changed(NODES, "day", lambda day: day[:4]), domain="day", val_domains=2015, test_domains=2015)
    assert len(members(dataset, "ood_val")) == len(members(dataset, "ood_test")) == 2
    assert members(dataset, "ood_val") | members(dataset, "ood_test") == having("day", "2015")


def test_split_and_env_columns():
    rows = with_column(with_column(NODES, "split", ["Train", "train", "valid", "TEST", ""]), "env", ["b", "a"])
    rows = with_cell(rows, 3, "label", "")
    dataset = read(rows)
    assert members(dataset, "id_val") == {row["id"] for row in rows if row["split"] == "valid"}
    assert members(dataset, "id_test") == {row["id"] for row in rows if row["split"] == "TEST" and row["label"]}
    environments = by_id(dataset, dataset.graphs[0].env_id)
    assert [environments[row["id"]] for row in rows[:3]] == [1, 0, -1]
    assert dataset.num_features == read().num_features
    assert members(read(rows, domain="day"), "ood_test") <= {row["id"] for row in rows[40:]}
    shifted = read(with_column(NODES, "split", ["train", "id_val", "val", "test"]))
    assert set(shifted.graphs[0].masks) == {"train", "id_val", "ood_val", "ood_test"}


def test_only_the_split_seed_changes_a_random_split():
    assert members(read(), "train") == members(read(split_seed=0), "train") != members(read(split_seed=1), "train")


def test_another_table_gets_the_same_features(caplog):
    trained = read(domain="day")
    rows = [dict(reversed(row.items())) for row in without(NODES[6:9], "label", "day")]
    other = read_own_graph(save(with_cell(rows, 2, "region", "moon"), "source,target\n", "other"), trained.encoding)
    old, new = (by_id(dataset, dataset.graphs[0].x.tolist()) for dataset in (trained, other))
    assert new == {"n6": old["n6"], "n7": old["n7"], "n8": [*old["n8"][:4], 0, 0, 0, 0, 0]}
    assert "'moon'" in caplog.text


def test_the_example_trains_with_year_as_a_feature():
    result = good_backbones.run(dataset=EXAMPLE, backbone="GCN", max_epoch=40)
    assert result.mean["id_val"] > 0.6  # three classes of about equal size
