"""Edge features from tables and arrays."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import good_backbones
from good_backbones import NodeData, UsageError
from good_backbones.api.dataset import join
from good_backbones.data.checks import fingerprint
from good_backbones.data.edges import induced
from good_backbones.data.formats.export import export_npz
from good_backbones.data.own import read_own_graph
from good_backbones.storage.datasets import read_dataset, write_dataset
from support.payments import payments

NODES, EDGES = payments(60)


def read(edges=EDGES, edge_features="all", **options):
    return read_own_graph((NODES, edges), edge_features=edge_features, **options)


def between(dataset, source, target):
    graph = dataset.graphs[0]
    return graph.edge_attr[((source, target) == graph.edge_index.T).all(axis=1)]


def test_columns_are_encoded_by_the_training_edges():
    nodes, edges = payments(120)
    data = read_own_graph((nodes, edges), edge_features="all")
    train = data.graphs[0].masks["train"]
    inner = train[edges.source] & train[edges.target]
    assert inner.sum() >= 100
    numbers = edges[["amount"]].assign(day=pd.to_datetime(edges.day).astype("int64"))
    scaled = (numbers - numbers[inner].mean()) / numbers[inner].std(ddof=0)
    expected = pd.concat([scaled, pd.get_dummies(edges.channel)], axis=1).to_numpy(float)
    for ends in (edges[["source", "target"]], edges[["target", "source"]]):
        np.testing.assert_allclose(np.concatenate([between(data, *pair) for pair in ends.values]), expected, atol=1e-5)


def test_without_the_option_they_are_only_noted():
    plain, with_amount = read(edge_features=None), read(edge_features="amount")
    assert plain.graphs[0].edge_attr is None
    assert "Not used: amount, channel, day" in plain.notes[0] and "dataset.edge_features" in plain.notes[0]
    assert "Not used: channel, day" in with_amount.notes[0]
    assert fingerprint(plain) == fingerprint(read(EDGES[["source", "target"]], None)) != fingerprint(with_amount)
    assert fingerprint(with_amount) != fingerprint(read(EDGES.assign(amount=EDGES.amount[::-1].values), "amount"))


def test_the_order_of_rows_and_columns_and_the_kind_of_file_change_nothing(tmp_path):
    NODES.to_csv(tmp_path / "nodes.csv", index=False)
    shuffled = EDGES.sample(frac=1, random_state=0).iloc[:, ::-1].assign(edge_id=range(len(EDGES)))
    shuffled.to_csv(tmp_path / "edges.csv", sep=";", decimal=",")
    assert fingerprint(read_own_graph(tmp_path, edge_features="all")) == fingerprint(read())


def test_repeated_edges():
    again = pd.concat([EDGES, EDGES[:1], EDGES[:1].assign(source=1, target=0, amount=500.0)])
    options, first = {"edge_features": "amount", "scale_features": False}, np.float32(EDGES.amount[0])
    apart = read(again, **options)
    assert sorted(between(apart, 0, 1)[:, 0]) == sorted(between(apart, 1, 0)[:, 0]) == [first, 500]
    assert "1 edges join the same nodes" in str(apart.notes) and "1 edges repeat another" in str(apart.notes)
    assert between(read(again, **options, directed=True), 0, 1).tolist() == [[first]]
    assert between(read(again, **options, repeated_edges="max"), 1, 0).tolist() == [[500]]
    summed = read(again, **options, repeated_edges="sum")
    assert between(summed, 0, 1) == pytest.approx((2 * first + 500) / 3)
    assert summed.graphs[0].edge_weight[0] == 3 and "the mean of its features" in str(summed.notes)


def test_edges_that_stay_apart_keep_their_weights():
    weighted = pd.concat([EDGES.assign(weight=1), EDGES[:1].assign(amount=500, weight=7)])
    graph = read(weighted, "amount", scale_features=False).graphs[0]
    assert ((graph.edge_attr[:, 0] == 500) == (graph.edge_weight == 7)).all() and (graph.edge_weight == 7).sum() == 2
    with pytest.raises(UsageError, match="with another weight"):
        read(pd.concat([EDGES.assign(weight=1), EDGES[:1].assign(weight=7)]))


def test_options_on_columns_apply_to_edges():
    coded = EDGES.assign(kind=np.arange(len(EDGES)) % 3, place=[[0.5, row] for row in range(len(EDGES))])
    data = read(coded, category_columns="kind", ignore_columns="day,channel,noise")
    assert [(one["column"], one["kind"]) for one in data.encoding["edge_features"]] == [
        *(("amount", "number"), ("kind", "category"), ("place_0", "number"), ("place_1", "number"))
    ]
    like = read_own_graph((NODES, coded), data.encoding)
    np.testing.assert_array_equal(like.graphs[0].edge_attr, data.graphs[0].edge_attr)
    assert not like.notes[0].count("place") and read(coded, "place").edge_dim == 2
    gap = EDGES.assign(amount=[None, *EDGES.amount[1:]])
    assert between(read(gap, "amount", fill_missing="mean"), 0, 1) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        (EDGES, {"edge_features": "amont"}, "no column 'amont'.*amount"),
        (EDGES, {"edge_features": "source"}, "is an end of the edges"),
        (EDGES, {"category_columns": "chanel"}, "no column 'chanel'"),
        (EDGES, {"edge_features": "day", "category_columns": "amount"}, "neither a feature"),
        (EDGES[["source", "target"]], {}, "finds no column"),
        (EDGES.assign(amount=[None, *EDGES.amount[1:]]), {}, "column 'amount': the value is missing"),
        (EDGES.assign(source=[999, *EDGES.source[1:]]), {}, "'999' is not among"),
    ],
)
def test_refused_tables(edges, options, message):
    with pytest.raises(UsageError, match=message):
        read(edges, **options)


def test_another_table_is_encoded_alike():
    trained = read(EDGES.assign(day=pd.to_datetime(EDGES.day).dt.strftime("%d/%m/%Y")))
    row = EDGES[pd.to_datetime(EDGES.day).dt.day <= 12][:1]  # its date alone does not show the order
    ends, row = row.values[0, :2], row.assign(day=pd.to_datetime(row.day).dt.strftime("%d/%m/%Y"))
    np.testing.assert_array_equal(
        between(read_own_graph((NODES, row), trained.encoding), *ends), between(trained, *ends)
    )
    assert read_own_graph((NODES, EDGES[:0]), trained.encoding).graphs[0].edge_attr.shape == (0, 5)
    with pytest.raises(UsageError, match=r"no column 'amount'.*trained with it as an edge feature"):
        read_own_graph((NODES, row.drop(columns="amount")), trained.encoding)


def arrays(**changes):
    edges = EDGES[["source", "target"]].to_numpy().T
    return {
        "x": NODES[["noise"]].to_numpy(),
        "y": np.arange(60) % 2,
        "edge_index": edges,
        "edge_attr": edges.T,
    } | changes


def test_arrays(tmp_path):
    np.savez(path := tmp_path / "graph.npz", **arrays())
    plain = read_own_graph(path)
    assert plain.graphs[0].edge_attr is None and "dataset.edge_features=all" in plain.notes[0]
    for source in (path, arrays()):
        graph = read_own_graph(source, edge_features="all", directed=False).graphs[0]
        assert graph.edge_attr.shape == (480, 2)
        np.testing.assert_array_equal(np.sort(graph.edge_attr), np.sort(graph.edge_index.T))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edge_attr": None}, "has no 'edge_attr'"),
        ({"edge_attr": np.ones((7, 2))}, r"expected \[240, features\]"),
        ({"edge_attr": np.full(240, np.nan)}, "NaN"),
        ({"edge_index": None, "adj": sp.eye(60)}, "which edge a row"),
    ],
)
def test_refused_arrays(changes, message):
    with pytest.raises(UsageError, match=message):
        read_own_graph({key: one for key, one in arrays(**changes).items() if one is not None}, edge_features="all")


def test_they_are_stored_exported_joined_and_induced(tmp_path):
    data = read()
    write_dataset(tmp_path / "data.npz", data)
    export_npz(data, tmp_path / "export.npz")
    for back in (read_dataset(tmp_path / "data.npz"), read_own_graph(tmp_path / "export.npz")):
        np.testing.assert_array_equal(back.graphs[0].edge_attr, data.graphs[0].edge_attr)
    (graph,) = data.graphs
    second = induced(join([induced(graph, np.arange(60) < 9), graph]), np.arange(69) >= 9)
    np.testing.assert_array_equal(second.edge_attr, graph.edge_attr)
    with pytest.raises(UsageError, match="0 and 5 edge features"):
        join([graph, NodeData(graph.x, graph.edge_index, graph.y)])


def test_describe():
    described = good_backbones.describe((NODES, EDGES), set={"dataset.edge_features": "amount,channel"})
    assert described.to_dict()["edge_features"] == 4
    assert "Edge features: amount, channel (3)" in described.blocks()
    assert "edge_features" not in good_backbones.describe((NODES, EDGES)).to_dict()
