import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from good_backbones.studies.reports.statistics import holm, paired_test, ranks, summarise


@given(st.integers(2, 30), st.integers(0, 1000), st.sampled_from([0.9, 0.95, 0.99]))
def test_paired_test_matches_scipy(count, seed, confidence):
    ours, theirs = np.random.default_rng(seed).random((2, count))
    expected = stats.ttest_rel(ours, theirs)
    test = paired_test(dict(enumerate(ours)), dict(enumerate(theirs)), confidence)
    assert (test.t, test.p) == pytest.approx((expected.statistic, expected.pvalue))
    assert (test.low, test.high) == pytest.approx(expected.confidence_interval(confidence))
    assert summarise(ours.tolist()).std == pytest.approx(np.std(ours, ddof=1))


def test_runs_pair_by_seed_whatever_their_order_and_the_seeds_left_over():
    test = paired_test({1: 0.5, 2: 0.7, 3: 0.9, 4: 0.0}, {9: 1.0, 3: 0.85, 2: 0.68, 1: 0.49})
    assert test.pairs == 3
    assert test.p == pytest.approx(stats.ttest_rel([0.5, 0.7, 0.9], [0.49, 0.68, 0.85]).pvalue)


@pytest.mark.parametrize(
    ("baseline", "p", "remark"),
    [
        ({1: 0.3, 2: 0.7}, 1.0, "identical scores"),
        ({1: 0.1 + 0.2, 2: float(np.float32(0.7))}, 1.0, "identical scores"),
        ({1: 0.2, 2: 0.6}, None, "constant difference"),
        ({2: 0.1, 3: 0.2}, None, "needs 2 shared seeds"),
        ({}, None, "needs 2 shared seeds"),
    ],
)
def test_no_t_is_made_up(baseline, p, remark):
    test = paired_test({1: 0.3, 2: 0.7}, baseline)
    assert (test.t, test.low, test.p, test.remark) == (None, None, p, remark)


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9, 0.6]) == pytest.approx([0.05, 0.12, 0.12, 0.03, 1, 1])


@given(st.lists(st.integers(0, 5), min_size=1, max_size=12))
def test_ranks_match_scipy(values):
    assert ranks([value / 7 for value in values]) == list(stats.rankdata([-value for value in values]))
