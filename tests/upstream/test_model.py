"""What the adapter gives GOOD's algorithms. These tests need no GOOD."""

import sys
from types import SimpleNamespace

import pytest
import torch
from munch import munchify
from torch_geometric.nn import GCN, ChebConv

from good_backbones import RunFailed, UsageError
from good_backbones.cli import invoke
from good_backbones.config import IN_MEMORY, resolve_flags
from good_backbones.training.probe import random_graph
from good_backbones.upstream.adapter import GoodModel
from good_backbones.upstream.settings import Settings
from support.third_party import add_component

GRAPH = random_graph(6, 30, seed=3)
DATA = SimpleNamespace(x=GRAPH.x, edge_index=GRAPH.edge_index, train_mask=torch.arange(30) < 20)


def build(algorithm="ERM", classes=3, task=None, level="node", **flags):
    config = resolve_flags({"dataset": IN_MEMORY, "dropout_rate": 0, "dim_hidden": 8, **flags})
    good = {
        "random_seed": 1,
        "model": {"model_level": level},
        "dataset": {"dataset_name": "Toy", "dim_node": 6, "num_classes": classes, "num_envs": torch.tensor(2)},
        "train": {"alpha": 0.25},
        "metric": {"dataset_task": task},
    }
    return GoodModel(Settings(config, algorithm, None), munchify(good))


def test_gradient_is_that_of_loss_plus_penalty():
    model = build(regularizer="Mahalanobis", set=["regularizer.Mahalanobis.weight=0.1"])
    parameters = list(model.parameters())
    got = torch.autograd.grad(3 * model(data=DATA).square().mean(), parameters)
    loss = 3 * model.gnn(GRAPH).logits.square().mean() + model.gnn.take_penalties()["Mahalanobis"]
    torch.testing.assert_close(got, torch.autograd.grad(loss, parameters))


def test_penalty_that_is_not_finite_ends_the_run():
    with pytest.raises(RunFailed, match="Dirichlet"):
        build(regularizer="Dirichlet", set=["regularizer.Dirichlet.weight=1e38"])(data=DATA)


@pytest.mark.parametrize("share", [0.0, 1.0])
def test_mixup_rows_follow_goods_pairing(share):
    model, partner = build("Mixup"), torch.cat([torch.arange(20).roll(1), torch.arange(20, 30)])
    clean = model.gnn(GRAPH).logits
    mixed = model(data=DATA, ood_algorithm=SimpleNamespace(lam=share, id_a2b=partner))
    torch.testing.assert_close(mixed, clean if share else clean[partner])


def test_mixup_never_trains_unmixed():
    with pytest.raises(UsageError, match="ood_algorithm"):
        build("Mixup")(data=DATA)


def test_dann_reverses_by_alpha():
    model = build("DANN")
    weight = model.gnn.backbone.first.weight
    (got,) = torch.autograd.grad(model(data=DATA)[1].square().sum(), weight)
    (plain,) = torch.autograd.grad(model.environment_classifier(model.gnn(GRAPH).features).square().sum(), weight)
    torch.testing.assert_close(got, -0.25 * plain)


def test_edge_weights_are_used():
    model, weight = build(backbone="GCN").eval(), torch.rand(GRAPH.num_edges)
    expected = model.gnn.evaluate(GRAPH.with_edges(GRAPH.edge_index, weight)).logits
    torch.testing.assert_close(model(data=DATA, edge_weight=weight), expected)
    assert not model(data=DATA).equal(expected)


@pytest.mark.parametrize("classes", [1, 2])
def test_binary_data_gets_one_logit_even_after_srgnn_changed_the_class_count(classes):
    logits, _ = build("SRGNN", classes, "Binary classification")(data=DATA)
    assert logits.shape == (30, 1)


def test_parameter_groups_reach_goods_optimiser():
    model = build(backbone="GPRGNN")
    optimizer = torch.optim.Adam(model.parameters(), weight_decay=0.1)
    for _ in range(2):
        model(data=DATA, ood_algorithm=SimpleNamespace(optimizer=optimizer))
    decays = [(id(one), group["weight_decay"]) for group in optimizer.param_groups for one in group["params"]]
    expected = [(id(one), 0.0 if one is model.gnn.backbone.hop_weights else 0.1) for one in model.parameters()]
    assert sorted(decays) == sorted(expected)


def test_what_cannot_be_right_is_refused_before_training(monkeypatch):
    add_component(monkeypatch, "backbone", "Cached", GCN, fixed={"cached": True})
    add_component(monkeypatch, "backbone", "Cheb", ChebConv, fixed={"K": 2})
    with pytest.raises(UsageError, match="cached=True"):
        build(backbone="Cached")
    with pytest.raises(UsageError, match="Mixup cannot"):
        build("Mixup", backbone="Cheb")
    with pytest.raises(UsageError, match="label nodes or graphs"):
        build(level="link")
    with pytest.raises(UsageError, match="EERM is for the nodes"):
        build("EERM", level="graph")


def test_without_good_the_command_says_so(monkeypatch, capsys):
    for name in ("GOOD", "GOOD.definitions"):
        monkeypatch.setitem(sys.modules, name, None)
    assert invoke(["upstream", "--config_path", "any.yaml"]) == 2
    assert "This needs GOOD" in capsys.readouterr().err


def test_a_learner_is_refused():
    with pytest.raises(UsageError, match="Trees is not trained by gradients"):
        Settings.read(munchify({"model": {}}), "Trees")
