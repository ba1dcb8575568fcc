"""The policy's and the estimate's own functions, against values worked out by hand or by SciPy."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from scipy.stats import norm

from good_backbones import Batch, Graph, Task, fit, load
from good_backbones.evaluation.diagnosis.estimate import Coefficients
from good_backbones.evaluation.diagnosis.signals import Predicted, Signals, Validated
from good_backbones.evaluation.diagnosis.statistics import Statistics
from good_backbones.evaluation.diagnosis.validation import ValidationOutputs
from good_backbones.evaluation.diagnosis.verdict import outlook
from good_backbones.evaluation.subsets import to_graph
from good_backbones.models import finishing
from good_backbones.models.adapting import reweighted
from good_backbones.models.policy import Policy
from good_backbones.models.weighting import stacked_weights
from good_backbones.registry import catalogue
from support.shifted import community_graph, with_split

POLICY = Policy.current()
Y = np.arange(1000) % 2
SOURCE = replace(with_split(community_graph(800, noise=1.2, homophily=0.95)), env_id=None)
TARGET = community_graph(400, seed=1, noise=1.2, homophily=0.95)
FAINT = replace(TARGET, x=TARGET.x / 4)


def answering(wrong=slice(0), sureness=2.0):
    """The statistics of a model that is right about `Y`, but for some nodes."""
    classes = Y.copy()
    classes[wrong] ^= 1
    return Statistics(sureness * np.eye(2, dtype=np.float32)[classes], np.zeros(len(Y)), None, 0.2)


def stored(**by_split):
    return ValidationOutputs(None, by_split, dict.fromkeys(by_split, Y), None)


def signals(validation, target):
    validated = Validated(Task(2), [stored(id_val=one) for one in validation], [1] * len(validation))
    return Signals(validated, Predicted(validated.average, target), len(validation) > 1)


def accuracy_of(signals, coefficients):
    found = outlook(signals, {"accuracy": catalogue().metric("accuracy")}, signals.target.classes, (), coefficients)
    return found.estimates["accuracy"], found.verdict


def test_an_id_validation_node_counts_a_quarter_of_an_ood_one():
    members = [
        stored(id_val=answering(slice(100)), ood_val=answering(slice(300))),
        stored(id_val=answering(slice(100, 400)), ood_val=answering(slice(300, 400))),
    ]
    temperatures = Validated(Task(2), members, [1, 1]).average.temperatures

    def loss(first):
        total = 5 * math.log(first * (1 - first))  # the ten imagined nodes
        for split, count in (("id_val", 0.25), ("ood_val", 1)):
            each = [softmax(one.statistics[split].logits / t, 1) for one, t in zip(members, temperatures, strict=True)]
            total += count * np.log((first * each[0] + (1 - first) * each[1])[np.arange(1000), Y]).sum()
        return -total

    best = minimize_scalar(loss, bounds=(0.001, 0.999), method="bounded").x
    assert stacked_weights(Task(2), members, POLICY.weighting) == pytest.approx([best, 1 - best], abs=0.005)
    assert best < 0.4


@pytest.mark.parametrize(("evenness", "aim"), [(0, [0.2, 0.8]), (0.5, [0.35, 0.65]), (1, [0.5, 0.5])])
def test_reweighting_gives_the_source_the_class_priors_that_it_aims_at(evenness, aim):
    y = torch.tensor([0] * 9 + [1])
    source = Batch(Graph(torch.zeros(10, 1), torch.zeros(2, 0, dtype=torch.long)), Task(2), torch.arange(10), y, 0 * y)
    losses = reweighted(source, np.array([0.2, 0.8]), evenness).losses(torch.zeros(10, 2))
    assert (torch.zeros(2).index_add(0, y, losses) / losses.sum()).tolist() == pytest.approx(aim)


def test_without_a_shift_the_interval_is_the_90_percent_one_of_two_samples():
    same = signals([answering(slice(200))], [answering(slice(200))])
    estimate, verdict = accuracy_of(same, Coefficients())
    margin = norm.ppf(0.95) * math.sqrt(2 * 0.8 * 0.2 / 1000)
    assert (estimate.low, estimate.score, estimate.high) == pytest.approx((0.8 - margin, 0.8, 0.8 + margin), abs=2e-4)
    assert verdict == "holds"


@pytest.mark.parametrize("coefficients", [POLICY.estimate, POLICY.estimate_on_tables, Coefficients()])
def test_lost_agreement_lowers_the_estimate(coefficients):
    agreeing = answering(slice(200))
    split = signals([agreeing] * 3, [agreeing, agreeing, answering(slice(500), sureness=0.01)])
    assert split.target.agreement.mean() == pytest.approx(0.9)
    estimate, _ = accuracy_of(split, coefficients)
    per_confidence, per_agreement, _ = coefficients.together
    assert per_agreement > 0
    assert estimate.score == pytest.approx(0.8 - per_confidence * split.confidence_loss - per_agreement * 0.1)


@pytest.mark.parametrize("is_harmful", [True, False])
def test_an_adaptation_that_harms_ood_validation_is_not_used_here_or_later(monkeypatch, is_harmful):
    def adapted_to(subset, members, data, policy, decision):
        if subset.split == "ood_val":
            right = torch.eye(3, dtype=torch.float64)[subset.y]
            return replace(decision, adaptation="InfoMax"), -right if is_harmful else right
        return adapt(subset, members, data, policy, decision)

    adapt = finishing.adapted_to
    monkeypatch.setattr(finishing, "adapted_to", adapted_to)
    result = fit(dataset=SOURCE, target=FAINT, select="ood_val")
    assert ("InfoMax did harm on OOD validation" in result.decisions[-1]["reason"]) == is_harmful
    assert result.decisions[-1]["adaptation"] == (None if is_harmful else "InfoMax")
    assert load(result.runs[0].dir).predict(FAINT).attrs["adapted_by"] == ([] if is_harmful else ["InfoMax"])


def test_a_stored_fit_keeps_its_policy_and_is_one_predictor(monkeypatch):
    short = Policy.current()
    never = short.adapting.model_copy(update={"fewest_nodes": 10**6})
    monkeypatch.setattr(Policy, "current", lambda: short.model_copy(update={"adapting": never}))
    folder = fit(dataset=SOURCE, runs=2, out="fitted").runs[0].dir
    monkeypatch.undo()
    model = load(folder + "/..")
    table = model.predict(FAINT)
    assert table.attrs["adapted_by"] == []
    logits = model.predictor.evaluate(to_graph(FAINT, torch.device("cpu"))).logits
    np.testing.assert_allclose(logits.softmax(dim=1), table.filter(like="p_"), atol=1e-6)
