"""Failed feeds, targets that do not overlap, and estimates of other metrics than the accuracy."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from good_backbones import NodeData, load, run
from good_backbones.evaluation.diagnosis.samples import separation
from good_backbones.evaluation.diagnosis.validation import ValidationOutputs
from good_backbones.storage.folders import RunFolder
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


@pytest.mark.parametrize("count", [1, 2, 3, 4, 8])
def test_among_a_few_nodes_only_a_repeated_value_is_stuck(bank, count):
    nodes, edges = accounts(1)
    few = nodes.head(count), edges.head(0)
    assert "stuck" not in [one.kind for one in bank.diagnose(few).shifts]
    if count > 2:
        assert "stuck" in [one.kind for one in bank.diagnose(changed(few, score=0.25)).shifts]


def test_a_column_that_the_model_ignores_may_fail_or_move_and_comes_last(bank):
    found = bank.diagnose(changed(accounts(1), batch=0.5))
    assert found.verdict == "holds" and (found.shifts[-1].kind, found.shifts[-1].name) == ("stuck", "batch")
    moved = changed(accounts(1), batch=lambda nodes: nodes["batch"] + 0.3, score=lambda nodes: nodes["score"] + 0.5)
    first, second = (one for one in bank.diagnose(moved).shifts if one.column)
    assert (first.name, second.name) == ("score", "batch") and first.size < second.size
    assert f"Reliance {first.reliance:.2f}" in bank.diagnose(moved).to_html()


@pytest.mark.parametrize(("before", "after"), [(0.03, 0.12), (0.12, 0.04)])
def test_a_rare_class_that_moves_is_a_shift_and_moves_the_average_precision(before, after):
    """The classes overlap, so the mean probability moves far less than the share."""
    flags = {"backbone": "Trees", "metric": "average_precision", "fill_missing": "mean"}
    model = load(run(dataset=accounts(0, 8000, before, gap=2), **flags, set={"model.leaves": 4}).runs[0].dir)
    found, truth = model.diagnose(new := accounts(1, 6000, after, gap=2)), model.predict(new).attrs["scores"]
    (shift,) = (one for one in found.shifts if one.kind == "class_shares")
    assert (shift.name, shift.target) == ("fraud", pytest.approx(after, abs=0.03))
    estimate = found.estimates["average_precision"]
    assert estimate.low < truth["average_precision"] < estimate.high and (after > before or found.verdict != "holds")


def test_a_stuck_category_among_many_features_never_holds():
    def table(seed):
        rng, (nodes, edges) = np.random.default_rng(seed), accounts(seed, fraud=0.5, gap=0)
        codes = {f"code{at}": [f"c{one}" for one in rng.integers(35, size=len(nodes))] for at in range(4)}
        return nodes.drop(columns="score").assign(
            kind=np.where(nodes["label"] == "fraud", "shop", "bank"), **codes
        ), edges

    found = load(run(dataset=table(0), backbone="Trees").runs[0].dir).diagnose(changed(table(1), kind="shop"))
    assert (found.verdict, found.shifts[0].kind, found.shifts[0].name) == ("unknown", "stuck", "kind")


def test_without_a_stored_sample_a_failed_feed_shows_and_a_rare_flag_is_no_alarm():
    def table(seed):
        return changed(accounts(seed, fraud=0.5), flag=(np.random.default_rng(seed).random(1500) < 0.012).astype(int))

    folder = RunFolder(Path(run(dataset=table(0), **{**SMALL, "backbone": "MLP"}, fill_missing="mean").runs[0].dir))
    replace(ValidationOutputs.load(path := folder.reference("id_val")), samples={}).save(path)
    model = load(folder.path)
    assert (fine := model.diagnose(table(1))).verdict == "holds" and not fine.shifts and "no sample" in str(fine)
    for score in (0.3, lambda nodes: nodes["score"].where(nodes.index % 2 == 0)):
        found = model.diagnose(changed(table(1), score=score))
        assert (found.verdict, found.shifts[0].name) == ("unknown", "score")


def test_half_of_many_edges_lost_never_holds_where_the_degree_counts():
    def graph(seed, kept=1.0):
        rng = np.random.default_rng(seed)
        edges = rng.integers(800, size=(2, 24_000))
        y = (np.bincount(edges[1], minlength=800) >= 30).astype(np.int64)
        return NodeData(rng.random((800, 2), np.float32), edges[:, rng.random(24_000) < kept], y)

    model = load(run(dataset=graph(0), backbone="Trees", set={"dataset.directed": True}).runs[0].dir)
    assert [model.diagnose(graph(1, kept)).verdict for kept in (1, 0.5)] == ["holds", "unknown"]


def test_a_label_that_validation_lacks_is_named():
    (graph,) = (data := with_labels("regression", missing=0)).graphs
    graph.y[graph.masks["id_val"], 1] = np.nan
    found = load(run(dataset=data, **SMALL).runs[0].dir, trained_on=data).diagnose()
    assert found.verdict == "unknown" and "the label 'b'" in found.reasons[0]


def test_the_log_loss_is_that_of_the_probabilities_that_a_run_gives():
    result = run(dataset=accounts(0, fraud=0.5), backbone="Trees", fill_missing="mean", set={"model.rounds": 5})
    assert load(result.runs[0].dir).diagnose().id_scores == pytest.approx(result.metrics["id_val"], abs=1e-5)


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
    found = model.diagnose((nodes, edges.assign(amount=edges["amount"].where(edges.index % 2 == 0, 1.0))))
    assert (found.verdict, found.shifts[0].kind, found.shifts[0].name) == ("unknown", "stuck", "amount")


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
