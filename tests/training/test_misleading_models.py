"""Models and plugins whose scores would mislead get a note, or are refused."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.nn import GCN, GCNConv

from good_backbones import Backbone, UsageError, predict, run
from good_backbones.nn.model import Model
from good_backbones.training.building import uses_edge_weights
from support.graphs import awkward_graph, flat_weights, trained
from support.shifted import community_graph, scrambled, with_split
from support.third_party import add_component, for_nodes

GRAPH = with_split(community_graph(400))


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "roc_auc", "log_loss"])
def test_chance_is_noted_and_learning_is_not(metric):
    assert run(dataset=GRAPH, metric=metric, max_epoch=20).notes == []
    notes = run(dataset=scrambled(GRAPH), metric=metric, max_epoch=20).notes
    assert [note.split()[1] for note in notes if "not clearly above chance" in note] == ["id_test", "ood_test"]


def test_one_answer_everywhere():
    result = run(dataset=community_graph(), target=community_graph(seed=1, shift=4), max_epoch=20)
    assert "The model answers '0' for 95% or more of the ood_test nodes." in result.notes


class Seeded(nn.Module):
    def __init__(self, in_channels, out_channels, where="nowhere"):
        super().__init__()
        self.where = where
        if where == "constructor":
            torch.manual_seed(5)
        self.layer = GCNConv(in_channels, out_channels)
        if where == "generator":
            nn.init.normal_(self.layer.lin.weight.data).copy_(torch.tensor(np.random.default_rng(1).random((3, 9))))

    def forward(self, x, edge_index):
        if self.where == "forward":
            torch.manual_seed(5)
        return self.layer(x, edge_index)


@pytest.mark.parametrize("where", ["nowhere", "constructor", "generator", "forward"])
def test_a_model_that_fixes_its_seed(monkeypatch, where):
    add_component(monkeypatch, "backbone", "Seeded", Seeded, fixed={"where": where})
    notes = run(dataset=GRAPH, backbone="Seeded", max_epoch=2, runs=2).notes
    assert any("spread" in note for note in notes) == (where != "nowhere")


class Embedding(nn.Module):
    def __init__(self, out_channels, sliced=False):
        super().__init__()
        self.table, self.layer, self.sliced = nn.Embedding(400, 4), GCNConv(4, out_channels), sliced

    def forward(self, x, edge_index):
        return self.layer(self.table.weight[: len(x)] if self.sliced else self.table.weight, edge_index)


@pytest.mark.parametrize("sliced", [False, True])
def test_an_embedding_of_each_node_needs_its_own_numbering(monkeypatch, sliced):
    add_component(monkeypatch, "backbone", "Embedding", Embedding, fixed={"sliced": sliced})
    flags = {"dataset": GRAPH, "backbone": "Embedding", "max_epoch": 2}
    other = community_graph(400, seed=1)
    for more in ({"ood_alg": "EERM"}, {"train_bs": 20}, {"target": other}, {"set": {"dataset.inductive": True}}):
        with pytest.raises(UsageError, match="embedding of each node"):
            run(**flags, **more)
    folder = run(**flags, ood_alg="VREx").runs[0].dir
    assert len(predict(folder, GRAPH)) == 400
    with pytest.raises(UsageError, match="embedding of each node"):
        predict(folder, other)


def test_rounding_is_not_taken_for_a_use_of_edge_weights():
    class Unordered(Backbone):
        """Sums differ in their last bits from pass to pass, as on CUDA."""

        def forward(self, graph, tap):
            return graph.x * (1 + 1e-7 * torch.randn_like(graph.x)), graph.x

    assert not uses_edge_weights(Model(Unordered()), awkward_graph(weighted=True))


class WithTerm(Backbone):
    def __init__(self, in_channels, out_channels, weight=1.0, name="size"):
        super().__init__()
        self.first, self.head = nn.Linear(in_channels, 8), nn.Linear(8, out_channels)
        self.weight, self.name = weight, name

    def forward(self, graph, tap):
        h = tap(graph.mean_adjacency @ self.first(graph.x))
        return self.head(h), h, {self.name: self.weight * self.head.weight.square().sum()}


@pytest.mark.parametrize("algorithm", for_nodes("algorithm"))
def test_a_backbones_term_applies_under_every_algorithm(monkeypatch, algorithm):
    add_component(monkeypatch, "backbone", "WithTerm", WithTerm)
    flags = {"backbone": "WithTerm", "ood_alg": algorithm, "max_epoch": 1}
    on, off, still = (
        trained(**flags, lr=lr, options={"model.weight": w}) for w, lr in ((9, 0.1), (0, 0.1), (9, 1e-12))
    )
    expected = 9 * still.model.backbone.head.weight.square().sum().item()
    assert on.history[0]["losses"]["size"] == pytest.approx(expected, rel=1e-5)
    assert not flat_weights(on).equal(flat_weights(off))


def test_a_term_cannot_replace_another(monkeypatch):
    add_component(monkeypatch, "backbone", "WithTerm", WithTerm, fixed={"name": "vrex"})
    with pytest.raises(UsageError, match="Two loss terms are named 'vrex'"):
        trained(backbone="WithTerm", ood_alg="VREx")


def test_an_extreme_feature_is_named(monkeypatch):
    add_component(monkeypatch, "backbone", "PyGGCN", GCN)
    x = GRAPH.x.copy()
    x[7, 4] = 1e30
    with pytest.raises(UsageError, match=r"(?s)7.*4|4.*7") as refusal:
        run(dataset=replace(GRAPH, x=x), backbone="PyGGCN", max_epoch=2)
    assert "--lr" not in str(refusal.value)
