from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from good_backbones import Output
from good_backbones.nn import TwoBranch
from good_backbones.nn.model import Model
from good_backbones.registry import catalogue
from support.graphs import awkward_graph, dense_normalized, full_batch, randomise


def build(name, **options):
    options = {"hidden_channels": 8, "num_layers": 3, "dropout": 0.0, **options}
    return Model(randomise(catalogue().get("backbone", name).build(options, in_channels=5, out_channels=3)))


@pytest.mark.parametrize("kind", ["plain", "weighted", "sparse"])
def test_two_branches_match_a_dense_recursion(both_paths, kind):
    graph = awkward_graph(weighted=kind == "weighted", sparse=kind == "sparse")
    model, share = build("GCN-"), 0.3
    first, second = torch.tensor([0, 1, 2, 3, 11]), torch.tensor([3, 11, 2, 0, 1])
    operator = dense_normalized(graph)
    own, others = operator.diagonal()[:, None], operator - operator.diagonal().diag()

    clean, mixed = graph.x, share * graph.x[first] + (1 - share) * graph.x[second]
    for layer, finish in zip(model.backbone.layers, model.backbone.finishes, strict=True):
        branches = [(others[nodes] @ clean + own[nodes] * mixed) @ layer.linear.weight for nodes in (first, second)]
        states = [operator @ clean @ layer.linear.weight, *branches]
        if finish.bias is None:  # batch norm, with the clean pass's statistics
            mean, std = states[0].mean(dim=0), (states[0].var(dim=0, correction=0) + 1e-5).sqrt()
            states = [((state - mean) / std * finish.norm.weight + finish.norm.bias).relu() for state in states]
        else:
            states = [state + finish.bias for state in states]
        clean, mixed = states[0], share * states[1] + (1 - share) * states[2]

    branches = TwoBranch(first, second, share)
    logits = model(graph, branches).logits
    assert_close(logits[:12], clean)
    assert_close(branches.mixed(logits), mixed)
    parameters = list(model.parameters())
    got = torch.autograd.grad(branches.mixed(logits).square().sum(), parameters)
    assert_close(got, torch.autograd.grad(mixed.square().sum(), parameters))


@pytest.mark.parametrize("norm", catalogue().names("norm"))
def test_the_extra_nodes_stay_out_of_a_norms_statistics(norm):
    graph, model = awkward_graph(), build("DGAT", norm=catalogue().get("norm", norm).factory)
    branches = TwoBranch(torch.tensor([0, 1, 2]), torch.tensor([5, 6, 7]), 0.5)
    assert_close(model(graph, branches).logits[:12], model(graph).logits)


def test_the_loss_blends_both_labels_each_with_its_own_weight():
    torch.manual_seed(0)
    batch = replace(full_batch(awkward_graph()), weight=torch.rand(10, dtype=torch.float64))
    mixed, seen = torch.randn(10, 3, dtype=torch.float64), []

    def run(graph, branches):
        seen.append(branches)
        return Output(torch.cat([torch.zeros(12, 3), mixed, mixed]), None)

    loss = catalogue().get("algorithm", "Mixup").build({}).losses(run, batch, 0.0)["task"]
    (branches,) = seen
    assert sorted(branches.second.tolist()) == batch.nodes.tolist() != branches.second.tolist()
    against = [
        (F.cross_entropy(mixed, batch.y[nodes], reduction="none") * batch.weight[nodes]).sum()
        for nodes in (branches.first, branches.second)
    ]
    assert_close(loss, branches.share * against[0] + (1 - branches.share) * against[1])
