from dataclasses import astuple

import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, roc_auc_score

from good_backbones import Predictions, Regression, Task
from good_backbones.data.given_labels import GivenLabels
from good_backbones.evaluation.labels.conformal import Conformal
from good_backbones.evaluation.labels.correction import Correction, folds_of
from good_backbones.evaluation.labels.intervals import estimates_of
from good_backbones.evaluation.labels.sampling import Design, is_sample
from good_backbones.registry import catalogue

TASK, RNG = Task(2), np.random.default_rng(0)
MARGINS = RNG.normal(-1.5, 3, 1500)
LOGITS = torch.from_numpy(np.column_stack([np.zeros(1500), MARGINS]))
Y = (RNG.logistic(size=1500) < MARGINS / 2 - 0.5).astype(np.int64)
"""The model is too sure, and expects too many positives."""
EVERYONE = Predictions(LOGITS.numpy(), Y)


def estimate(name, rows, weights, nodes=1500):
    return estimates_of({name: catalogue().metric(name)}, EVERYONE[rows], weights, nodes).get(name)


def draws(count, budget=100):
    return map(Design(TASK, LOGITS, budget).draw, [np.random.default_rng(1)] * count)


@pytest.mark.parametrize("budget", [100, 1300, 2000])
def test_each_node_is_drawn_as_often_as_its_weight_says(budget):
    totals = np.zeros(1500)
    for rows, weights in draws(400, budget):
        assert len(set(rows)) == min(budget, 1500)
        totals[rows] += weights / 400
    np.testing.assert_allclose(totals[np.abs(MARGINS).argsort()].reshape(5, -1).mean(axis=1), 1, atol=0.03)


@pytest.mark.parametrize("count", [1, 7, 100])
def test_a_uniform_sample_of_an_endless_target_gets_wilsons_interval(count):
    test = binomtest(int((EVERYONE.classes == Y)[:count].sum()), count)
    found = estimate("accuracy", np.arange(count), np.full(count, 3.0), np.inf)
    assert astuple(found) == pytest.approx((test.statistic, *test.proportion_ci(0.9, "wilson")))


@pytest.mark.parametrize(
    ("name", "score"), [("roc_auc", roc_auc_score), ("average_precision", average_precision_score)]
)
def test_scores_are_weighted_and_exact_once_every_node_is_labelled(name, score):
    ((rows, weights),) = draws(1)
    expected = score(Y[rows], MARGINS[rows], sample_weight=weights)
    assert estimate(name, rows, weights).score == pytest.approx(expected, abs=0.002)
    assert astuple(estimate(name, np.arange(1500), np.ones(1500))) == pytest.approx([score(Y, MARGINS)] * 3)


def test_a_few_positives_prove_no_perfect_ranking_and_none_give_no_score():
    positives, negatives = np.flatnonzero((Y == 1) & (MARGINS > 0))[:3], np.flatnonzero((Y == 0) & (MARGINS < 0))[:60]
    found = estimate("roc_auc", np.append(positives, negatives), np.ones(63))
    assert found.low < 0.9 < found.score == 1
    assert estimate("roc_auc", negatives, np.ones(60)) is None


@pytest.mark.parametrize(("name", "count"), [("accuracy", 500), ("roc_auc", 60)])
def test_intervals_cover_under_a_shift(name, count):
    truth, found = catalogue().metric(name).score(EVERYONE), [estimate(name, *one) for one in draws(count)]
    assert 0.85 <= np.mean([one.low <= truth <= one.high for one in found]) < 0.99


def test_only_a_plainly_chosen_set_of_nodes_is_no_sample():
    assert all(is_sample(TASK, LOGITS, *one) for one in draws(20))
    assert is_sample(TASK, LOGITS, np.arange(50), np.ones(50))
    for rows in (MARGINS.argsort()[-20:], np.abs(MARGINS).argsort()[:20], np.flatnonzero(Y)[:60]):
        assert not is_sample(TASK, LOGITS, rows, np.ones(len(rows)))


@pytest.mark.parametrize("by_class", [False, True])
def test_sets_cover_under_a_shift(by_class):
    values = TASK.decode(LOGITS).numpy()
    each = (Conformal.calibrated(TASK, values[rows], Y[rows], weights, 0.9, by_class) for rows, weights in draws(200))
    covered = np.mean([one.sets(values)[np.arange(1500), 0, Y] for one in each], axis=0)
    assert 0.895 < covered.mean() < 0.93
    assert not by_class or min(covered[one == Y].mean() for one in (0, 1)) > 0.895


@pytest.mark.parametrize(("count", "expected"), [(8, np.inf), (9, 9), (19, 18), (100, 91)])
def test_an_interval_reaches_the_residual_of_the_textbooks_rank(count, expected):
    y = np.arange(1.0, count + 1)[:, None]
    found = Conformal.calibrated(Regression(1), 0 * y, y, np.ones(count), 0.9).columns(np.ones((1, 1)), ["y"])
    assert (found["low"], found["high"]) == (1 - expected, 1 + expected)


def test_a_correction_finds_a_feature_that_matters_and_ignores_noise():
    features, rows, unseen = (
        torch.from_numpy(np.random.default_rng(2).normal(size=(1500, 8))),
        np.arange(100),
        np.full(1500, -1),
    )

    def gain(y):
        labels = GivenLabels(rows, y[rows], np.ones(100), 0)
        correction = Correction.learnt(TASK, LOGITS[..., None], features, labels, folds_of(100, 5))
        corrected = correction.applied(LOGITS[..., None], features, unseen)
        return roc_auc_score(y, corrected[:, 1] - corrected[:, 0]) - roc_auc_score(y, MARGINS)

    assert gain(Y) > -0.01
    assert gain((MARGINS / 3 + 2 * features[:, 0].numpy() > 0).astype(np.int64)) > 0.2
