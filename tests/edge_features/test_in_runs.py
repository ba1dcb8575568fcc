"""Training and predicting where the labels show only in the edges' features."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch_geometric.nn import TransformerConv

import good_backbones
from good_backbones import Graph, UsageError
from good_backbones.data.own import read_own_graph
from support.graphs import trainer_for
from support.payments import payments
from support.third_party import add_component

TABLES, OTHER = payments(), payments(seed=1)
SAMPLERS = {
    "full": {"max_epoch": 30},
    "neighbor": {"max_epoch": 8, "train_bs": 64},
    "saint": {"max_epoch": 4, "train_bs": 200},
}


class Plain(nn.Module):
    def __init__(self, in_channels, out_channels, edge_dim=None):
        super().__init__()
        self.conv, self.head = TransformerConv(in_channels, 16, edge_dim=edge_dim), nn.Linear(16, out_channels)

    def forward(self, x, edge_index, edge_attr=None):
        return self.head(self.conv(x, edge_index, edge_attr).relu())


def train(backbone="DGAT", dataset=TABLES, columns="all", options=None, **flags):
    options = {"dataset.edge_features": columns, **(options or {})}
    flags = {"max_epoch": 30, "lr": 0.02, "device": "cpu", **flags}
    return good_backbones.run(backbone=backbone, dataset=dataset, set=options, **flags).runs[0]


def accuracy(model, tables=OTHER):
    return (model.predict(tables).prediction.to_numpy() == tables[0].label.to_numpy()).mean()


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("backbone", ["DGAT", "GAT", "GraphSAGE", "Plain"])
def test_they_are_learnt(monkeypatch, caplog, backbone, sampler):
    add_component(monkeypatch, "backbone", "Plain", Plain)
    run = train(backbone, sampler=sampler, **SAMPLERS[sampler])
    assert "edge features" not in caplog.text
    assert accuracy(good_backbones.load(run.dir)) > 0.75


def test_a_backbone_that_cannot_use_them_says_so_and_learns_nothing(caplog):
    run = train("GCN")
    assert "GCN cannot use the edge features" in caplog.text
    assert accuracy(good_backbones.load(run.dir)) < 0.65


def test_a_stored_model_needs_them():
    model = good_backbones.load(train(columns="amount,channel", max_epoch=3).dir)
    (graph,) = read_own_graph(TABLES, edge_features="amount,channel").graphs
    x, edges, attr = map(torch.tensor, (graph.x, graph.edge_index, graph.edge_attr))
    logits = model.module(Graph(x, edges, edge_attr=attr))[0]
    assert logits.argmax(dim=1).tolist() == model.predict_proba().argmax(axis=1).tolist()
    given = {"x": graph.x, "edge_index": graph.edge_index}
    np.testing.assert_allclose(model.predict_proba({**given, "edge_attr": attr}), model.predict_proba(), atol=1e-5)
    for other, message in [
        ((OTHER[0], OTHER[1].drop(columns="channel")), "no column 'channel'"),
        (given, "no 'edge_attr'.*the run was trained with"),
        ({**given, "edge_attr": attr[:, :2]}, "has 2 edge features, and the run was trained on 4"),
    ]:
        with pytest.raises(UsageError, match=message):
            model.predict(other)
    with pytest.raises(UsageError, match="takes 4 edge features"):
        model.module(Graph(x, edges))


def test_linked_new_nodes_are_predicted_as_in_the_whole_graph():
    (nodes, edges), (graph,) = TABLES, read_own_graph(TABLES, edge_features="all").graphs
    is_new = (edges.source == 299) | (edges.target == 299)
    model = good_backbones.load(train(dataset=(nodes[:-1], edges[~is_new]), max_epoch=3).dir)
    np.testing.assert_allclose(model.predict_proba((nodes[-1:], edges[is_new])), model.predict_proba(TABLES)[-1:], 1e-4)

    old, new = (graph.edge_index < 299).all(axis=0), graph.edge_index[0] == 299
    known = {"x": graph.x[:-1], "y": graph.y[:-1], "edge_index": graph.edge_index[:, old]}
    known["edge_attr"] = graph.edge_attr[old]
    model = good_backbones.load(train(dataset=known, max_epoch=3).dir, trained_on=known)
    whole = model.predict_proba({"x": graph.x, "edge_index": graph.edge_index, "edge_attr": graph.edge_attr})
    added = (graph.x[-1:], graph.edge_index[:, new], graph.edge_attr[new])
    np.testing.assert_allclose(model.predict_proba(added), whole[-1:], 1e-4)
    with pytest.raises(UsageError, match=r"give \(x, edge_index, edge_attr\)"):
        model.predict(added[:2])


def test_a_target_and_an_inductive_split():
    run = train("GraphSAGE", target=OTHER, adapt="GTrans", domain="noise", options={"dataset.inductive": True})
    assert run.scores["ood_test"] > 0.75


def test_the_training_table_with_other_amounts_is_another_graph():
    model = good_backbones.load(train(columns="amount", max_epoch=3).dir)
    pd.testing.assert_frame_equal(model.predict(TABLES), model.predict())
    doubled = (TABLES[0], TABLES[1].assign(amount=2 * TABLES[1].amount))
    assert not np.allclose(model.predict_proba(doubled), model.predict_proba(), atol=1e-3)


@pytest.mark.parametrize("flags", [{"ood_alg": "EERM"}, {"ood_alg": "Mixup"}, {"regularizer": "DropEdge"}], ids=str)
def test_methods_that_edit_the_graph_train_the_edges_weights(flags):
    trainer = trainer_for(read_own_graph(payments(60), edge_features="all"), backbone="DGAT", weight_decay=0, **flags)
    before = trainer.model.backbone.edges.weight.clone()
    trainer.run_epoch()
    assert not trainer.model.backbone.edges.weight.equal(before)


def test_edge_dim_follows_the_data(monkeypatch):
    add_component(monkeypatch, "backbone", "Needs", lambda out_channels, edge_dim: Plain(1, out_channels, edge_dim))
    data = read_own_graph(payments(60), edge_features="all")
    assert trainer_for(data, backbone="Needs", dim_hidden=None).model.backbone.module.conv.edge_dim == 5
    with pytest.raises(UsageError, match="edge_dim is 2, and the graph has 5"):
        trainer_for(data, backbone="Needs", dim_hidden=None, options={"model.edge_dim": 2})


def test_a_model_for_which_they_are_optional_misses_them(monkeypatch):
    add_component(monkeypatch, "backbone", "Plain", Plain)
    data = read_own_graph(payments(60), edge_features="all")
    trainer = trainer_for(data, backbone="Plain", dim_hidden=None)
    with pytest.raises(UsageError, match="takes 5 edge features"):
        trainer.model.evaluate(Graph(trainer.batch.graph.x, trainer.batch.graph.edge_index))
