"""The objectives against GOOD's own values, and against formulas written out."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from scipy.optimize import minimize
from scipy.stats import moment
from torch.testing import assert_close

from good_backbones import Batch, Output, Task
from good_backbones.api.batch import Reference
from good_backbones.registry import catalogue
from good_backbones_plugins.algorithms.kernel_mean_matching import matching_weights
from good_backbones_plugins.algorithms.srgnn import central_moment_discrepancy
from support.graphs import awkward_graph, full_batch


def build(name, **options):
    return catalogue().get("algorithm", name).build(options, num_envs=3, feature_channels=4).double()


def reference_case(shared, name):
    case = json.loads((shared / "reference" / "losses.json").read_text())[name]
    logits, features, weight = (torch.tensor(case[k], dtype=torch.float64) for k in ("logits", "features", "node_norm"))
    nodes = torch.tensor(case["train_mask"]).nonzero()[:, 0]
    y, env = (torch.tensor(case[key]).flatten().long()[nodes] for key in ("y", "env_id"))
    task = Task(2, one_logit=True) if logits.shape[1] == 1 else Task(logits.shape[1])
    batch = Batch(None, task, nodes, y, env, weight.flatten()[nodes])
    return Output(logits.requires_grad_(), features.requires_grad_()), batch, case["results"]


@pytest.mark.parametrize("name", ["uniform", "nonuniform", "binary"])
def test_losses_and_gradients_match_good(shared, name):
    output, batch, results = reference_case(shared, name)
    assert {result["alg"] for result in results} == {"ERM", "IRM", "VREx", "GroupDRO", "Coral"}
    for result in results:
        options = {} if result["alg"] == "ERM" else {"ood_param": result["ood_param"]}
        options.update({"covariance": "good"} if result["alg"] == "Coral" else {})
        loss = sum(build(result["alg"], **options).losses(lambda _: output, batch, 0.0).values())
        assert loss.item() == pytest.approx(result["loss"], abs=1e-9)
        gradients = torch.autograd.grad(loss, output, allow_unused=True)
        np.testing.assert_allclose(gradients[0], result["grad_logits"], atol=1e-9, rtol=0)
        if result["alg"] == "Coral":
            np.testing.assert_allclose(gradients[1], result["grad_features"], atol=1e-9, rtol=0)


@pytest.mark.parametrize("name", ["IRM", "VREx", "Coral", "DANN"])
def test_goods_silent_erm_is_not_copied(shared, name):
    output, batch, _ = reference_case(shared, "extra_env_without_train")
    algorithm = catalogue().get("algorithm", name).build({}, num_envs=3, feature_channels=output.features.shape[1])
    assert algorithm.double().losses(lambda _: output, batch, 0.5)[name.lower()] > 0
    output, batch, _ = reference_case(shared, "extra_one_env")
    assert list(algorithm.losses(lambda _: output, batch, 0.5)) == ["task"]


@pytest.fixture
def step():
    torch.manual_seed(0)
    output = Output(*(torch.randn(12, width, dtype=torch.float64, requires_grad=True) for width in (3, 4)))
    batch = full_batch(awkward_graph(), envs=3)
    losses = F.cross_entropy(output.logits[batch.nodes], batch.y, reduction="none")
    return output, batch, losses


@pytest.mark.parametrize("weighted", [False, True], ids=["full batch", "sampled"])
@pytest.mark.parametrize("width", [3, 1], ids=["multi-class", "one logit"])
@pytest.mark.parametrize("name", ["IRM", "VREx"])
def test_irm_and_vrex_match_their_formulas(name, width, weighted):
    torch.manual_seed(0)
    logits = torch.randn(14, width, dtype=torch.float64, requires_grad=True)
    nodes, env = torch.randperm(14)[:11], torch.tensor([0, 2, 2, 1, 2, 0, 2, 1, 2, 1, 2])
    task = Task(2, one_logit=True) if width == 1 else Task(width)
    y, weight = torch.arange(11) % task.num_classes, torch.rand(11, dtype=torch.float64) + 0.5
    batch = Batch(None, task, nodes, y, env, weight if weighted else None)
    terms = build(name, ood_param=0.7).losses(lambda _: Output(logits, logits), batch, 0.0)

    z = F.pad(logits[nodes], (1, 0)) if width == 1 else logits[nodes]  # one logit is the second of two, after a 0
    p, one_hot, weight = z.softmax(dim=1), F.one_hot(y), 11 * weight if weighted else 1  # the sampler's give a sum
    losses = -(one_hot * p.log()).sum(dim=1) * weight
    slopes = ((p - one_hot) * z).sum(dim=1) * weight  # dl(wz)/dw at w = 1
    risks, risk_slopes = (torch.stack([values[env == e].mean() for e in range(3)]) for values in (losses, slopes))
    penalty = (risk_slopes**2).sum() / 3 if name == "IRM" else ((risks - risks.mean()) ** 2).sum() / (3 - 1)
    expected = {"task": losses.mean(), name.lower(): 0.7 * penalty}
    assert_close(terms, expected)
    assert_close(*(torch.autograd.grad(sum(parts.values()), logits) for parts in (terms, expected)))


@pytest.mark.parametrize("name", ["IRM", "VREx"])
def test_the_penalty_waits_for_the_warmup(step, name):
    output, batch, _ = step
    algorithm = build(name, warmup=0.25)
    assert [len(algorithm.losses(lambda _: output, batch, progress)) for progress in (0.24, 0.25)] == [1, 2]


def test_running_group_dro_multiplies_its_weights(step):
    output, batch, losses = step
    risks = torch.stack([losses[batch.env == env].mean() for env in range(3)])
    algorithm, q = build("GroupDRO", ood_param=0.5, running=True), torch.ones(3) / 3
    for _ in range(3):
        q = q * (0.5 * risks).exp()
        assert_close(algorithm.losses(lambda _: output, batch, 0.0)["task"], (q / q.sum()) @ risks)


def test_coral_uses_the_true_covariance_by_default(step):
    output, batch, _ = step
    covariances = [output.features[batch.nodes[batch.env == env]].T.cov() for env in range(3)]
    pairs = [(covariances[a] - covariances[b]).square().mean() / 4 for a, b in ((0, 1), (0, 2), (1, 2))]
    assert_close(build("Coral", ood_param=2.0).losses(lambda _: output, batch, 0.0)["coral"], 2 * sum(pairs) / 3)


def test_dann_reverses_the_features_gradient_and_not_the_classifiers(step):
    output, batch, _ = step
    algorithm = build("DANN", ood_param=0.3)
    plain = 0.3 * F.cross_entropy(algorithm.classifier(output.features[batch.nodes]), batch.env)
    term = algorithm.losses(lambda _: output, batch, 0.2)["dann"]
    inputs = [output.features, algorithm.classifier.weight]
    got, expected = torch.autograd.grad(term, inputs), torch.autograd.grad(plain, inputs)
    assert_close(term, plain)
    assert_close(got, (-math.tanh(5 * 0.2) * expected[0], expected[1]))


def test_central_moment_discrepancy_matches_scipy():
    first, second = np.random.default_rng(0).gamma(2, size=(2, 30, 4))
    expected = np.linalg.norm(first.mean(0) - second.mean(0))
    expected += sum(np.linalg.norm(moment(first, k) - moment(second, k)) for k in range(2, 6))
    assert central_moment_discrepancy(torch.tensor(first), torch.tensor(second)).item() == pytest.approx(expected)


def test_matching_weights_solve_the_quadratic_programme():
    rng = np.random.default_rng(0)
    rows, reference = rng.random((30, 20)) < np.linspace(0.02, 0.5, 30)[:, None], rng.random((25, 20)) < 0.08
    y = np.arange(30) % 3

    def kernel(first, second):
        distances = (first[:, None] != second[None]).sum(axis=2)
        return sum(np.exp(-g * distances) for g in (1, 0.1, 0.001)) / 3

    def discrepancy(w):
        return w @ kernel(rows, rows) @ w / 2 - 30 / 25 * w @ kernel(rows, reference).sum(axis=1)

    constraint = {"type": "eq", "fun": lambda w: np.bincount(y, w) - 10}
    best = minimize(
        discrepancy, np.ones(30), method="SLSQP", bounds=[(0.2, None)] * 30, constraints=constraint, tol=1e-12
    )
    weights = matching_weights(sp.csr_matrix(rows, dtype=float), sp.csr_matrix(reference, dtype=float), y)
    assert best.x.min() == pytest.approx(0.2)
    np.testing.assert_allclose(weights, best.x, atol=0.01)
    np.testing.assert_allclose(np.bincount(y, weights), 10)


def test_srgnn_weights_the_losses_and_compares_with_the_reference(step):
    output, batch, losses = step
    batch = replace(batch, env=torch.zeros_like(batch.env), reference=Reference(batch.graph, torch.tensor([10, 11])))
    terms = build("SRGNN", ood_param=0.5).losses(lambda _: output, batch, 0.0)
    rows = torch.zeros(12, 12).index_put_(tuple(batch.graph.edge_index), torch.tensor(1.0), accumulate=True).double()
    weights = matching_weights(sp.csr_matrix(rows[:10]), sp.csr_matrix(rows[10:]), batch.y.numpy())
    assert terms["task"].item() == pytest.approx((torch.tensor(weights) * losses).mean().item(), rel=1e-3)
    assert terms["task"].item() != pytest.approx(losses.mean().item(), rel=5e-3)
    assert_close(terms["cmd"], 0.5 * central_moment_discrepancy(output.features[:10], output.features[10:]))
