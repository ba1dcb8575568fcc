"""Each adaptation against a plain transcription of its formula, on a dense two-layer network."""

from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

from good_backbones import Batch, Graph, Output, Predictor, Target, Task, UsageError
from good_backbones.api.inference import Calibration
from good_backbones.registry import catalogue
from good_backbones_plugins.adaptations import nearest

NODES = torch.arange(10, 50)


class Plain(Predictor):
    def __init__(self, hops=0):
        super().__init__()
        self.task, self.calibration, self.hops = Task(3), Calibration(1.5, [0.5, 0.3, 0.2]), hops
        self.body = nn.Sequential(nn.Linear(6, 5), nn.BatchNorm1d(5), nn.Tanh())
        self.head = nn.Linear(5, 3)

    def forward(self, graph):
        features = self.body(graph.x)
        logits = self.head(features)
        for _ in range(self.hops):
            logits = graph.normalized_adjacency @ logits
        return Output(logits, features)


@pytest.fixture
def setting():
    torch.manual_seed(0)
    source, target = (Graph(2 * torch.randn(50, 6).double() + shift, torch.randint(50, (2, 120))) for shift in (0, 1))
    batch = Batch(source, Task(3), torch.arange(30), torch.arange(30) % 4 % 3, torch.zeros(30, dtype=torch.long))
    return Plain().double().eval(), target, batch


def adapt(name, model, graph, batch, **options):
    adaptation = catalogue().get("adaptation", name).build(options)
    return adaptation.adapt(deepcopy(model), Target(graph, NODES), batch).evaluate(graph).logits[NODES]


def entropy(p):
    return -(p * p.log()).sum(dim=1)


def descend(parameters, loss, steps, lr, weight_decay=0.0):
    optimizer = torch.optim.Adam(parameters, lr=lr, weight_decay=weight_decay)
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()


def source_loss(model, batch):
    return F.cross_entropy(model(batch.graph).logits[batch.nodes], batch.y)


def test_info_max(setting):
    model, graph, batch = setting
    got = adapt("InfoMax", *setting, steps=5, lr=0.05, weight=0.5, balance=2, weight_decay=0.01)

    def loss():
        p = model(graph).logits[NODES].softmax(dim=1)
        mean, shares = p.mean(dim=0), batch.y.bincount() / 30
        return source_loss(model, batch) + 0.5 * (entropy(p).mean() + 2 * (mean * (mean / shares).log()).sum())

    descend(model.parameters(), loss, 5, 0.05, 0.01)
    assert_close(got, model(graph).logits[NODES], atol=1e-5, rtol=0)


def test_self_training(setting):
    model, graph, batch = setting
    got = adapt("SelfTraining", *setting, rounds=2, share=0.5, steps=3, lr=0.05, weight_decay=0, warmup=2)
    descend(model.parameters(), lambda: source_loss(model, batch), 2, 0.05)
    for quarters in (1, 2):
        confidence, classes = model(graph).logits.softmax(dim=1).max(dim=1)
        chosen = []
        for index in range(3):
            members = sorted((node for node in NODES.tolist() if classes[node] == index), key=lambda n: -confidence[n])
            chosen += members[: -(-len(members) * quarters // 4)]

        def loss(chosen=chosen, classes=classes):
            return source_loss(model, batch) + F.cross_entropy(model(graph).logits[chosen], classes[chosen])

        descend(model.parameters(), loss, 3, 0.05)
    assert_close(got, model(graph).logits[NODES])


def test_prior_shift(setting):
    model, graph, _ = setting
    p, before = (model(graph).logits[NODES] / 1.5).softmax(dim=1), torch.tensor([0.5, 0.3, 0.2])
    shares = before
    for _ in range(5):
        shares = F.normalize(p * shares / before, p=1).mean(dim=0)
    expected = F.normalize(p * shares / before, p=1)
    assert_close(adapt("PriorShift", *setting, rounds=5).softmax(dim=1), expected, atol=1e-6, rtol=0)


def test_tent(setting):
    model, graph, _ = setting
    got = adapt("Tent", *setting, steps=3, lr=0.05)
    model.train()  # the batch's statistics; it has no dropout
    descend(model.body[1].parameters(), lambda: entropy(model(graph).logits[NODES].softmax(dim=1)).mean(), 3, 0.05)
    assert_close(got, model(graph).logits[NODES])


def test_t3a(setting):
    model, graph, _ = setting
    features = model(graph).features[NODES]
    pool = torch.cat([model.head.weight, features])
    p = model.head(pool).softmax(dim=1)
    prototypes = []
    for index in range(3):
        members = sorted((row for row in range(len(pool)) if p[row].argmax() == index), key=lambda row: entropy(p)[row])
        prototypes.append(F.normalize(pool[members[:4]]).sum(dim=0))
    assert_close(adapt("T3A", *setting, supports=4), features @ F.normalize(torch.stack(prototypes)).T)


def test_t3a_takes_the_hops_after_the_features_into_its_representation(setting):
    model, graph, _ = setting
    model.hops, a = 2, graph.normalized_adjacency.to_dense()
    adapted = catalogue().get("adaptation", "T3A").build({}).adapt(model, Target(graph, NODES), None)
    assert_close(adapted(graph).features, a @ a @ model(graph).features)


def test_t3a_refuses_logits_that_the_features_do_not_explain(setting):
    model, graph, _ = setting
    model.forward = lambda graph: Output(graph.x[:, :3], graph.x[:, 3:])
    with pytest.raises(UsageError, match="linear"):
        catalogue().get("adaptation", "T3A").build({}).adapt(model, Target(graph, NODES), None)


def test_lame(setting):
    model, graph, _ = setting
    logits, features = (one[NODES] for one in model(graph))
    distances = torch.cdist(F.normalize(features), F.normalize(features)).fill_diagonal_(9)
    w = torch.zeros_like(distances).scatter(1, distances.argsort(dim=1)[:, :5], 1)
    y = q = logits.softmax(dim=1)
    for _ in range(4):
        y = (q.log() + w @ y).softmax(dim=1)
    assert_close(adapt("LAME", *setting, rounds=4).softmax(dim=1), y)


def test_the_trees_find_most_of_the_nearest_rows(monkeypatch):
    torch.manual_seed(0)
    x = F.normalize(torch.randn(2000, 6))
    exact = (x @ x.T).fill_diagonal_(-9).topk(5).indices
    assert nearest.nearest_rows(x, 5).equal(exact)
    monkeypatch.setattr(nearest, "LEAF_ROWS", 200)
    found = nearest.nearest_rows(x, 5)
    assert 0.9 < (found.unsqueeze(2) == exact.unsqueeze(1)).any(dim=2).float().mean() < 1
    assert all(len({node, *row}) == 6 for node, row in enumerate(found.tolist()))
