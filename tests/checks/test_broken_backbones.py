"""Each check must fail for a backbone with the fault that it looks for."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.nn import GCN, ChebConv, GCNConv

from good_backbones import Backbone
from good_backbones.ops.backend import kernels_for
from good_backbones.testing import checks_for
from support.third_party import add_component


class Faulty(Backbone):
    def __init__(self, in_channels, out_channels, fault="none"):
        super().__init__()
        self.fault = fault
        self.first = nn.Linear(in_channels, 8)
        width = {"fixed width": 1, "two logits at least": max(2, out_channels)}.get(fault, out_channels)
        self.head = nn.Linear(8, width)
        self.spare = nn.Linear(1, 1) if fault == "unused layer" else None
        self.kept = None

    def forward(self, graph, tap):
        fault, x, operator = self.fault, graph.x, graph.normalized_adjacency
        if fault == "in place":
            x.mul_(2)
        if fault == "scales the cached matrix":
            operator.values.mul_(0.5)
        if fault == "keeps the graph":
            self.kept = operator = operator if self.kept is None else self.kept
        if fault == "sparse differs" and graph.features.is_sparse:
            x = 2 * x
        h = self.first(x)
        if fault == "position":
            h = h + torch.arange(len(h)).unsqueeze(1) / 40
        if fault == "edges by position" and graph.edge_dim:
            h = h + graph.edge_attr[: len(h), :1]
        if fault == "mean over nodes":
            h = h - h.mean(dim=0)
        if fault == "dropout always":
            h = F.dropout(h, 0.5)
        if fault == "infinite gradient":
            h = h + (h - h.detach()).sqrt()
        for _ in range(2):
            h = (h if fault == "no edges" else operator @ h).tanh()
            if fault == "drops the tap's result":
                tap(h)
            elif fault != "no tap":
                h = tap(h)
        logits = self.head(h)
        if fault == "fused past the features" and kernels_for(h):
            h = h * 1
        if fault == "detached term":
            return logits, h, {"size": h.detach().square().mean()}
        ends = {"softmax": logits.softmax(1), "log_softmax": logits.log_softmax(1), "sigmoid": logits.sigmoid()}
        return ends.get(fault, logits * (fault != "constant")), h.mean(dim=0) if fault == "pooled features" else h

    def parameter_groups(self):
        return [{"params": list((self.head if self.fault == "short groups" else self).parameters())}]


FAULTS = [
    ("shapes", "fixed width", "expected [40, 3]"),
    ("shapes", "pooled features", "features have shape"),
    ("one_logit", "two logits at least", "expected [40, 1]"),
    ("no_trailing_softmax", "softmax", "never negative"),
    ("no_trailing_softmax", "sigmoid", "never negative"),
    ("no_trailing_softmax", "log_softmax", "log-probabilities"),
    ("gradients", "unused layer", "spare.weight, spare.bias"),
    ("gradients", "infinite gradient", "NaN or infinite"),
    ("gradients", "short groups", "leaves out first.weight"),
    ("same_gradients_on_both_paths", "fused past the features", "the features"),
    ("loss_terms", "detached term", "'size' has no gradient"),
    ("repeatable_evaluation", "dropout always", "dropout"),
    ("permutation_equivariance", "position", "order of the nodes"),
    ("second_graph", "keeps the graph", "depends on the first"),
    ("edges_matter", "keeps the graph", "same output"),
    ("edges_matter", "no edges", "ignores_edges"),
    ("edge_features", "edges by position", "order of the edges"),
    ("sparse_features", "sparse differs", "Sparse"),
    ("inputs_unmodified", "in place", "changes x"),
    ("inputs_unmodified", "scales the cached matrix", "normalized_adjacency"),
    ("taps", "no tap", "2 hops"),
    ("taps", "drops the tap's result", "h = tap(h)"),
    ("mixup_at_one", "mean over nodes", "λ = 1"),
    ("trains", "constant", "as it was"),
]


def failures(monkeypatch, factory, **keywords):
    add_component(monkeypatch, "backbone", "Tried", factory, **keywords)
    outcomes = {check.name: check.outcome() for check in checks_for("Tried")}
    return {name: one.reason for name, one in outcomes.items() if one.status == "failed"}


def test_without_a_fault_it_passes(monkeypatch):
    assert failures(monkeypatch, Faulty) == {}


@pytest.mark.parametrize(("name", "fault", "message"), FAULTS)
def test_fault_is_found(monkeypatch, name, fault, message):
    add_component(monkeypatch, "backbone", "Tried", Faulty, fixed={"fault": fault})
    (check,) = (check for check in checks_for("Tried") if check.name == name)
    with pytest.raises(AssertionError) as failure:
        check()
    assert message in str(failure.value)


def test_every_check_has_a_fault():
    assert {name for name, *_ in FAULTS} == {check.name for check in checks_for("GCN")}


@pytest.mark.parametrize(("fault", "failed"), [("no edges", set()), ("none", {"edges_matter"})])
def test_ignores_edges_must_be_true(monkeypatch, fault, failed):
    assert failures(monkeypatch, Faulty, fixed={"fault": fault}, ignores_edges=True).keys() == failed


def test_cached_pyg_layers(monkeypatch):
    found = failures(monkeypatch, GCN, fixed={"cached": True})
    assert "cached=True" in found["edges_matter"]
    assert "cached=True" in found["second_graph"]


def test_cheb_conv_fails_mixup_only(monkeypatch):
    found = failures(monkeypatch, lambda in_channels, out_channels: ChebConv(in_channels, out_channels, K=2))
    assert found.keys() == {"mixup_at_one"}


def test_plain_module_that_also_propagates_by_hand(monkeypatch):
    class Mixed(nn.Module):
        def __init__(self, in_channels, out_channels):
            super().__init__()
            self.first, self.second = GCNConv(in_channels, 8), GCNConv(8, out_channels)

        def forward(self, x, edge_index):
            h = self.first(x, edge_index)
            return self.second(h.index_add(0, edge_index[1], h[edge_index[0]]), edge_index)

    assert failures(monkeypatch, Mixed).keys() == {"taps"}


def test_a_crash_fails_the_check_and_the_others_still_run(monkeypatch):
    found = failures(monkeypatch, lambda in_channels: 1 / 0)
    assert len(found) == len(checks_for("GCN"))
    assert set(found.values()) == {"ZeroDivisionError: division by zero"}
