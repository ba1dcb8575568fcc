"""Each check of a regularizer, norm, algorithm or data set must fail for the fault that it looks for."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch import nn

from good_backbones import Algorithm, Graph, NodeData, Regularizer
from good_backbones.testing import checks_for
from support.third_party import add_component


class FaultyRegularizer(Regularizer):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault
        self.spare = nn.Linear(1, 1) if fault == "unused layer" else None

    def edit(self, graph):
        if self.fault == "new graph":
            return Graph(graph.x, graph.edge_index, graph.edge_weight)
        if self.fault == "in place":
            graph.edge_index[0, 0] = 7
        if self.fault == "stray edge":
            return graph.with_edges(graph.edge_index + 2, graph.edge_weight)
        return graph.with_edges(graph.edge_index) if self.fault == "loses weights" else graph

    def penalty(self, layers, graph):
        h = layers[0]
        return {
            "vector": lambda: h.square().mean(dim=0),
            "root": lambda: h.var(dim=0).sum().sqrt(),
            "detached": lambda: h.detach().square().mean(),
            "first node": lambda: h[0].square().mean(),
            "infinite": lambda: h.square().mean() / 0,
        }.get(self.fault, lambda: h.square().mean())()

    def logit_penalty(self, logits, another_pass):
        if self.fault == "softmax of one":
            return (logits.softmax(dim=1) - another_pass().softmax(dim=1)).square().mean()
        return None if self.fault == "detached" else logits.square().mean()


class FaultyNorm(nn.Module):
    def __init__(self, width, fault):
        super().__init__()
        self.fault = fault

    def forward(self, x):
        return {
            "narrower": lambda: x[:, 1:],
            "no epsilon": lambda: x / x.std(dim=0),
            "detached": lambda: x.detach(),
            "first node": lambda: x - x[0],
            "in place": lambda: x.mul_(2),
            "all rows": lambda: x - x.mean(dim=0),
        }.get(self.fault, lambda: x.tanh())()


class FaultyAlgorithm(Algorithm):
    def __init__(self, fault):
        super().__init__()
        self.fault, self.steps = fault, 0
        self.spare = nn.Linear(1, 1) if fault == "unused layer" else None

    def losses(self, run, batch, progress):
        self.steps += 1
        if self.fault == "in place":
            batch.y[0] = (batch.y[0] + 1) % 2
        logits = run(batch.graph).logits
        losses = batch.losses(logits)
        term = {
            "vector": lambda: losses,
            "constant": lambda: 0 * losses.mean(),
            "variance of one": lambda: losses.mean() + batch.risks(losses).var(),
            "unweighted": lambda: batch.task.losses(logits[batch.nodes], batch.y).mean(),
            "unsaved counter": lambda: self.steps * losses.mean(),
        }.get(self.fault, losses.mean)()
        return {"task": term}


def faulty_dataset(fault):
    nodes = np.arange(90)
    y = nodes % 3
    x = (np.random if fault == "unseeded" else np.random.default_rng(0)).random((90, 4)).astype(np.float32)
    if "leak" in fault:
        x[:, 2] = y
    masks = {"train": nodes < 60, "id_val": nodes >= (50 if fault == "overlap" else 60)}
    return NodeData(sp.csr_matrix(x) if "sparse" in fault else x, np.stack([nodes, nodes[::-1]]), y, masks=masks)


FACTORIES = {
    "regularizer": FaultyRegularizer,
    "norm": FaultyNorm,
    "algorithm": FaultyAlgorithm,
    "dataset": faulty_dataset,
}
FAULTS = [
    ("regularizer", "valid_edit", "stray edge", "does not exist"),
    ("regularizer", "valid_edit", "loses weights", "loses the edge weights"),
    ("regularizer", "edge_features", "new graph", "loses the edge features"),
    ("regularizer", "finite_penalty", "vector", "scalar"),
    ("regularizer", "finite_penalty", "root", "gradient is NaN or infinite on states with equal rows"),
    ("regularizer", "finite_logit_penalty", "softmax of one", "With 1 logit"),
    ("regularizer", "has_effect", "detached", "neither"),
    ("regularizer", "gradients", "unused layer", "spare.weight"),
    ("regularizer", "permutation_invariance", "first node", "order"),
    ("regularizer", "inputs_unmodified", "in place", "edge_index"),
    ("regularizer", "trains", "infinite", "not finite"),
    ("norm", "shapes", "narrower", "[40, 6]"),
    ("norm", "shapes", "no epsilon", "NaN or infinite"),
    ("norm", "gradients", "detached", "no gradient"),
    ("norm", "permutation_equivariance", "first node", "order"),
    ("norm", "inputs_unmodified", "in place", "in place"),
    ("norm", "mixup_rows", "all rows", "NodeNorm"),
    ("norm", "trains", "narrower", "Error"),
    ("algorithm", "named_scalars", "vector", "not a scalar"),
    ("algorithm", "gradients", "unused layer", "spare.weight"),
    ("algorithm", "gradients", "constant", "backbone"),
    ("algorithm", "sampled_batch", "variance of one", "few environments"),
    ("algorithm", "sampled_batch", "unweighted", "sampler's weights"),
    ("algorithm", "inputs_unmodified", "in place", "changes y"),
    ("algorithm", "resumes", "unsaved counter", "resumed"),
    ("algorithm", "trains", "constant", "as it was"),
    ("dataset", "valid", "overlap", "in both"),
    ("dataset", "repeatable", "unseeded", "split_seed"),
    ("dataset", "labels_not_in_features", "leak", "Feature 2"),
    ("dataset", "labels_not_in_features", "sparse leak", "Feature 2"),
]


def checks(monkeypatch, kind, fault):
    add_component(monkeypatch, kind, "Tried", FACTORIES[kind], fixed={"fault": fault})
    return {check.name: check for check in checks_for("Tried")}


@pytest.mark.parametrize("kind", FACTORIES)
def test_without_a_fault_it_passes_and_every_check_has_one(monkeypatch, kind):
    statuses = {name: check.outcome().status for name, check in checks(monkeypatch, kind, "none").items()}
    assert statuses == {name: "passed" for of_kind, name, *_ in FAULTS if of_kind == kind}


@pytest.mark.filterwarnings("ignore:var")
@pytest.mark.parametrize(("kind", "name", "fault", "message"), FAULTS)
def test_fault_is_found(monkeypatch, kind, name, fault, message):
    status, reason = checks(monkeypatch, kind, fault)[name].outcome()
    assert status == "failed"
    assert message in reason


def test_random_penalty_is_skipped_not_failed(monkeypatch):
    class Noisy(Regularizer):
        def penalty(self, layers, graph):
            return (layers[0] * torch.rand_like(layers[0])).mean()

    add_component(monkeypatch, "regularizer", "Noisy", Noisy)
    statuses = {check.name: check.outcome().status for check in checks_for("Noisy")}
    assert statuses.pop("permutation_invariance") == statuses.pop("finite_logit_penalty") == "skipped"
    assert set(statuses.values()) == {"passed"}
