"""A known graph that grows gives what the whole graph, written out, gives."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GCN, ChebConv

import good_backbones
from good_backbones import UsageError
from good_backbones.training.probe import random_graph
from support.accounts import accounts, split_off

WHOLE = accounts(600)
KNOWN, NEW = split_off(*WHOLE, 4)


def trained(data=KNOWN, **flags):
    quick = {} if flags.get("backbone") == "Trees" else {"max_epoch": 5}
    return good_backbones.run(dataset=data, **quick, **flags).runs[0].dir


def rows(model, graph, ids):
    return model.predict(graph).set_index("id")["p_bad"][list(ids)].to_numpy()


class Cheb(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.conv = ChebConv(in_channels, out_channels, 2)

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)


@pytest.mark.parametrize(
    "flags, reach",
    [
        *(({"backbone": name}, 2) for name in ("DGAT", "GCN", "GAT", "GraphSAGE")),
        ({"backbone": GCN}, 2),
        ({"backbone": "GIN"}, 3),
        ({"backbone": "Trees"}, 1),
        ({"backbone": "MLP"}, 0),
        ({"backbone": "SGFormer"}, None),
        ({"norm": "PairNorm"}, None),
        ({"backbone": Cheb}, None),
        ({"backbone": "Trees", "set": {"model.ranks": True}}, None),
    ],
    ids=str,
)
def test_new_nodes_get_their_values_in_the_whole_graph_from_what_the_model_reaches(flags, reach):
    model = good_backbones.load(trained(**flags))
    np.testing.assert_allclose(model.predict_proba(NEW)[:, 0], rows(model, WHOLE, NEW[0]["id"]), atol=1e-5)
    assert model._local.reach == reach
    read = model._inputs(NEW, None, lambda _: 0).data.graphs[0].num_nodes
    assert read == 600 if reach is None else read < (450 if reach < 3 else 600)


def test_a_fit_gives_the_whole_graphs_values_and_stored_states_come_close(fitted):
    nodes, edges = accounts()
    new = accounts(3, seed=5, prefix="z")[0]
    links = pd.DataFrame({"source": new["id"].repeat(3).to_numpy(), "target": nodes["id"][:9].to_numpy()})
    model, whole = good_backbones.load(fitted.runs[0].dir), (pd.concat([nodes, new]), pd.concat([edges, links]))
    expected = rows(model, whole, new["id"])
    np.testing.assert_allclose(model.predict_proba((new, links))[:, 0], expected, atol=1e-5)
    quick = good_backbones.load(fitted.runs[0].dir, stored_states=True)
    assert 0 < np.abs(quick.predict_proba((new, links))[:, 0] - expected).max() < 0.03
    known = nodes["id"][:20].tolist()
    np.testing.assert_allclose(quick.predict_proba(ids=known), model.predict_proba(ids=known), atol=1e-5)


@pytest.mark.parametrize("weighted", [False, True])
def test_nodes_edges_and_features_are_kept(weighted, caplog):
    def with_weights(edges):
        return edges.assign(weight=1 + edges["source"].str[1:5].astype(int) % 3) if weighted else edges

    nodes, edges = WHOLE[0], with_weights(WHOLE[1])
    earlier, november = split_off(nodes, edges, 30)
    history, october = split_off(*earlier, 60)
    late, model = history[1][::40], good_backbones.load(trained((history[0], history[1].drop(history[1].index[::40]))))
    with pytest.raises(UsageError, match="is not among"):
        model.predict(november)
    changed = nodes.assign(a=nodes["a"].mask(nodes.index % 100 == 3, 9))
    model.add(october)
    model.add((None, pd.concat([late, history[1][1:3]])))
    model.add((changed[3:570:100], None))
    expected = good_backbones.load(model.seeds[0].folder.path).predict((changed, edges)).set_index("id")["p_bad"]
    for one in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(one.predict(november)["p_bad"], expected[november[0]["id"]], atol=1e-5)
    model.add(november)
    np.testing.assert_allclose(rows(model, None, nodes["id"]), expected, atol=1e-5)
    table = model.predict(ids=["n0103x", "n0002x"])
    np.testing.assert_allclose(table["p_bad"], expected[table["id"]], atol=1e-5)
    assert table["id"].tolist() == ["n0103x", "n0002x"]
    with pytest.raises(UsageError, match="has no node 'nobody'"):
        model.predict(ids=["nobody"])


def test_one_call_takes_changed_rows_and_edges_between_known_nodes_and_keeps_nothing(caplog):
    model, (nodes, edges) = good_backbones.load(trained()), WHOLE
    before, changed = model.predict_proba(NEW), nodes.assign(b=nodes["b"].mask(nodes.index == 0, 5))
    more = pd.DataFrame({"source": ["n0000x", "n0001x"], "target": ["n0001x", "n0002x"]})
    table = model.predict((changed.iloc[[0, *range(596, 600)]], pd.concat([NEW[1], more])))
    np.testing.assert_allclose(table["p_bad"], rows(model, (changed, pd.concat([edges, more])), table["id"]), atol=1e-5)
    assert "1 of its rows ('n0000x') are known too" in caplog.text
    np.testing.assert_array_equal(model.predict_proba(NEW), before)


def test_arrays_keep_their_numbers():
    made = random_graph(5, 60)
    data = Data(made.x, made.edge_index, y=made.x[:, :3].argmax(1))
    model = good_backbones.load(trained(data), trained_on=data)
    model.add((torch.ones(2, 5), torch.tensor([[3, 60, 8], [60, 7, 9]])), changed=[7])
    x, edges = (
        torch.cat([made.x, torch.ones(2, 5)]).index_fill(0, torch.tensor(7), 1),
        torch.tensor([[3, 60, 8, 60], [60, 7, 9, 61]]),
    )
    expected = model.predict_proba(Data(x, torch.cat([made.edge_index, edges], 1).unique(dim=1)))
    np.testing.assert_allclose(model.predict_proba((torch.ones(1, 5), edges[:, 3:])), expected[61:], atol=1e-5)
    with pytest.raises(UsageError, match="distinct nodes"):
        model.add((torch.ones(2, 5), edges[:, :0]), changed=[7, 7])


def test_a_target_may_be_new_nodes_that_are_linked_to_the_source():
    history, new = split_off(*WHOLE, 100)
    result = good_backbones.run(dataset=history, target=new, max_epoch=20)
    model = good_backbones.load(result.runs[0].dir)
    test = model.predict().query("graph == 'target'")
    assert test["id"].tolist() == new[0]["id"].tolist()
    np.testing.assert_allclose(test["p_bad"], rows(model, WHOLE, test["id"]), atol=1e-5)
    assert result.mean["ood_test"] == pytest.approx((test["prediction"] == test["label"]).mean())
    assert model.diagnose().nodes == 100


def test_a_grown_graph_raises_no_alert_on_training_rows_and_groups_its_new_ones():
    known, new = split_off(*WHOLE, 100)
    folder = trained(known, domain="day")
    plain, model = (good_backbones.load(folder, trained_on=known, known=one) for one in (None, new))
    used = set(plain.predict().query("split in ('train', 'id_val', 'ood_val')")["id"])
    table = model.predict(alerts=150)
    assert (len(table), table["alert"].sum(), used & set(table.query("alert")["id"])) == (600, 150, set())
    rest = WHOLE[0][~WHOLE[0]["id"].isin(used)]
    for by, values in (("kind", rest["kind"]), ("month", rest["day"].dt.strftime("%Y-%m"))):
        groups = pickle.loads(pickle.dumps(model)).diagnose(by=by).groups
        assert {name: group.nodes for name, group in groups.items()} == values.value_counts().to_dict()
    assert model.to_pyg()[1].num_nodes == 600


def test_ids_and_orders_that_would_mislead_are_named(caplog):
    ids = {name: f"{index:05}" for index, name in enumerate(WHOLE[0]["id"])}
    nodes, edges = WHOLE[0].assign(id=list(ids.values())), WHOLE[1].map(ids.get).assign(amount=2.0)
    model = good_backbones.load(trained((nodes, edges), set={"dataset.weight_column": "amount"}))
    assert model.predict(ids=np.str_("00003"))["id"].tolist() == ["00003"]
    with pytest.raises(UsageError, match="'00003' twice"):
        model.predict_proba(ids=["00003", "00004", "00003"])
    model.predict_proba((nodes[:50], edges[:0]))
    assert "sorted by id" not in caplog.text
    for call, note in (
        (lambda: model.predict_proba((nodes[:50][::-1], edges[:0])), "sorted by id"),
        (lambda: model.embed((nodes[::-1], edges)), "sorted by id"),
        (lambda: model.add((nodes[7:8].assign(id=7), None)), "the known '00007' without its zeros"),
        (lambda: model.add((None, edges[:1])), "do not add up"),
    ):
        caplog.clear()
        call()
        assert note in caplog.text


def test_labels_may_have_the_runs_own_column_names(tmp_path):
    nodes = WHOLE[0].rename(columns={"id": "acct", "label": "outcome"})
    model = good_backbones.load(trained((nodes, WHOLE[1]), id_column="acct", label_column="outcome"))
    test = nodes[(model.predict()["split"] == "id_test")][["acct", "outcome"]]
    test.to_csv("labels.csv", index=False)
    assert model.diagnose(labels=test).estimate == model.diagnose(labels="labels.csv").estimate
