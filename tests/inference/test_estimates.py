"""Failed feeds, targets that do not overlap, and estimates of other metrics than the accuracy."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from good_backbones import load, run
from good_backbones.evaluation.diagnosis.samples import separation
from support.labels import with_labels
from support.payments import payments
from support.shifted import community_graph

SMALL = {"backbone": "GraphSAGE", "dim_hidden": 16, "max_epoch": 40, "lr": 0.03}


def accounts(seed, count=1500, fraud=0.04, gap=2.5):
    """Synthetic. `score` tells the class, `noise` and `batch` do not, and the edges are random."""
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(count) < fraud
    nodes = pd.DataFrame({"id": range(count), "label": np.where(is_fraud, "fraud", "legit")})
    nodes = nodes.assign(score=rng.normal(gap * is_fraud), noise=rng.normal(size=count), batch=rng.random(count))
    nodes.loc[:4, "score"] = np.nan
    return nodes, pd.DataFrame(rng.integers(count, size=(2 * count, 2)), columns=["source", "target"])


def changed(tables, **columns):
    return tables[0].assign(**columns), tables[1]


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    flags = {"metric": "average_precision", "fill_missing": "median"}
    linear = {
        **SMALL,
        **flags,
        "backbone": "MLP",
        "model_layer": 1,
        "max_epoch": 150,
        "lr": 0.1,
        "set": {"train.select_by": "loss"},
    }
    return load(run(dataset=accounts(0, 6000), **linear, out=tmp_path_factory.mktemp("runs")).runs[0].dir)


def test_a_good_ranking_of_a_rare_class_holds_and_each_metric_has_an_estimate(bank):
    new = accounts(1)
    found, truth = bank.diagnose(new), bank.predict(new).attrs["scores"]
    assert (found.verdict, found.metric, found.shifts) == ("holds", "average_precision", [])
    assert {"accuracy", "roc_auc", "macro_f1", "average_precision"} <= found.to_dict()["estimates"].keys()
    assert found.estimate == found.estimates["accuracy"]
    assert all(found.estimates[name].low < score < found.estimates[name].high for name, score in truth.items())
    assert (
        str(found).startswith("The average precision of 'fraud' on these 1,500 nodes holds") and len(repr(found)) < 600
    )
    assert pickle.loads(pickle.dumps(found)).conclusion == found.conclusion


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        ("missing", lambda score: score.where(score.index % 2 == 0)),
        ("missing", lambda score: score.where(score.index < 3)),
        ("stuck", lambda score: 0.25),
        ("stuck", lambda score: score.where(score.index % 5 > 1, -0.5)),
    ],
)
def test_a_failed_feed_is_named_and_never_holds(bank, kind, damage, caplog):
    broken = changed(accounts(1), score=lambda nodes: damage(nodes["score"]))
    found = bank.diagnose(broken)
    assert (found.shifts[0].kind, found.shifts[0].name, found.verdict) == (kind, "score", "unknown")
    assert found.estimates["average_precision"].score < found.id_scores["average_precision"] - 0.1
    assert bank.predict(broken).attrs["verdict"] == "unknown" and "'score'" in caplog.text


def test_a_column_that_the_model_ignores_may_fail_or_move_and_comes_last(bank):
    found = bank.diagnose(changed(accounts(1), batch=0.5))
    assert found.verdict == "holds" and (found.shifts[-1].kind, found.shifts[-1].name) == ("stuck", "batch")
    moved = changed(accounts(1), batch=lambda nodes: nodes["batch"] + 0.3, score=lambda nodes: nodes["score"] + 0.5)
    first, second = (one for one in bank.diagnose(moved).shifts if one.column)
    assert (first.name, second.name) == ("score", "batch") and first.size < second.size
    assert f"Reliance {first.reliance:.2f}" in bank.diagnose(moved).to_html()


def test_a_rare_class_that_doubles_is_a_shift(bank):
    (shift,) = (one for one in bank.diagnose(accounts(1, 4000, fraud=0.11)).shifts if one.kind == "class_shares")
    assert shift.name == "fraud" and shift.size < 0.05


def test_without_overlap_nothing_holds_and_it_says_how_many_labels_would_tell(bank):
    """The column keeps its mean and its spread, and no value repeats."""
    found = bank.diagnose(changed(accounts(1), noise=lambda nodes: np.sign(nodes["noise"]) + nodes["noise"] / 1000))
    assert found.verdict == "unknown" and "hardly overlap" in found.reasons[0]
    assert f"goodb audit --budget {found.labels_needed}" in str(found)


@pytest.mark.parametrize(("distance", "expected"), [(0, 0), (2, 0.62), (8, 1)])
def test_separation_is_the_power_of_a_test_at_five_percent(distance, expected):
    """For two normals 2 apart, that is Φ(2 - 1.645) = 0.64, less the false alarms."""
    known, target = np.random.default_rng(0).standard_normal((2, 1000, 1))
    assert separation(known, target + distance) == pytest.approx(expected, abs=0.08)


def test_lost_edges_are_unknown_only_to_a_model_that_uses_them():
    bare = replace(new := community_graph(600, 1, noise=1.5), edge_index=new.edge_index[:, :0])
    for backbone, verdict in (("GCN", "unknown"), ("MLP", "holds")):
        model = load(run(dataset=community_graph(3000, noise=1.5), **{**SMALL, "backbone": backbone}).runs[0].dir)
        found = model.diagnose(bare)
        assert found.verdict == verdict and ("lost most of their edges" in str(found)) == (backbone == "GCN")


def test_an_edge_feature_that_moved_is_named():
    model = load(run(dataset=payments(600), set={"dataset.edge_features": "amount"}, **SMALL).runs[0].dir)
    nodes, edges = payments(600, seed=1)
    found = model.diagnose((nodes, edges.assign(amount=edges["amount"] + 15)))
    assert found.verdict == "unknown" and ("edge_feature", "amount") in [(one.kind, one.name) for one in found.shifts]


def test_the_error_of_a_regression_follows_the_noise_that_the_features_show():
    def table(seed, loud):
        rng = np.random.default_rng(seed)
        x, is_loud = rng.standard_normal(3000), rng.random(3000) < loud
        label = 10 * x + np.where(is_loud, 6, 1) * rng.standard_normal(3000)
        nodes = pd.DataFrame({"id": range(3000), "x": x, "loud": is_loud.astype(int), "label": label})
        return nodes, pd.DataFrame({"source": range(2999), "target": range(1, 3000)})

    model = load(run(dataset=table(0, 0.3), task="regression", **{**SMALL, "backbone": "MLP"}).runs[0].dir)
    for loud, verdict in ((0.3, "holds"), (0.85, "degraded")):
        attrs = model.predict(table(1, loud)).attrs
        assert attrs["verdict"] == verdict and attrs["estimate"] == attrs["estimates"]["mae"]
        assert attrs["estimate"]["low"] < attrs["scores"]["mae"] < attrs["estimate"]["high"]
    assert "The MAE on these 3,000 nodes" in model.diagnose(table(1, 0.3)).to_html()


def test_several_labels_get_estimates_that_fall_with_the_signal():
    model = load(run(dataset=with_labels("multilabel", 1600), **SMALL).runs[0].dir)
    (same,) = (new := with_labels("multilabel", 800, seed=1, split=False)).graphs
    fine, faint = (model.diagnose(replace(new, graphs=(one,))) for one in (same, replace(same, x=same.x / 8 + 0.4)))
    assert fine.verdict == "holds" != faint.verdict
    assert fine.estimate.low < model.predict(new).attrs["scores"]["roc_auc"] < fine.estimate.high
    assert faint.estimate.score < fine.estimate.score - 0.1 and "<img" in faint.to_html()
