import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import confusion_matrix, precision_recall_curve

import good_backbones
from good_backbones import UsageError
from good_backbones.cli import invoke
from good_backbones.evaluation.labels.alerts import AlertRule, alerts_of
from support.accounts import accounts
from support.molecules import AMOUNTS, QUICK, measured

OPEN = np.full(3000, np.nan)


def drawn(rng, count):
    """Scores that are too sure, and too high."""
    margins = rng.normal(-3, 2, count)
    return expit(2 * margins + 2), (rng.random(count) < expit(margins)).astype(float)


@pytest.mark.parametrize(
    "rule, name, wanted", [(AlertRule(min_recall=0.8), "recall", 0.8), (AlertRule(min_precision=0.6), "precision", 0.6)]
)
def test_a_threshold_gives_what_was_asked_on_average_and_its_interval_holds(rule, name, wanted):
    rng, reached, held = np.random.default_rng(0), [], []
    for _ in range(60):
        scores, y = drawn(rng, 3000)
        alerts = alerts_of(rule, scores, OPEN, *drawn(rng, 400))
        assert (alerts.raised == (scores >= alerts.threshold)).all()
        reached.append(y[alerts.raised].sum() / (y.sum() if name == "recall" else alerts.raised.sum()))
        held.append(getattr(alerts, name).low <= reached[-1] <= getattr(alerts, name).high)
    assert np.mean(reached) == pytest.approx(wanted, abs=0.025)
    assert 0.8 <= np.mean(held) < 1


def test_known_labels_count_as_they_are_and_equal_scores_stay_together():
    scores, y = np.array([0.9, 0.5, 0.5, 0.5, 0.1]), np.array([1.0, 1, 0, 0, 1])
    alerts = alerts_of(AlertRule(min_recall=0.6), scores, y, scores, y)
    assert alerts.raised.tolist() == [True] * 4 + [False]
    assert (alerts.precision.low, alerts.precision.high, alerts.recall.score) == (0.5, 0.5, 2 / 3)
    assert alerts_of(AlertRule(alerts=2), scores, y, scores, y).raised.sum() == 2
    assert not alerts_of(AlertRule(min_precision=0.9), scores[1:], y[1:], scores, y).raised.any()


def test_a_budget_takes_the_likeliest_of_the_test_nodes(network):
    table = good_backbones.predict(network.runs[0].dir, alerts=7)
    test = table[table["split"] == "ood_test"]
    assert table.index[table["alert"]].tolist() == sorted(test["p_bad"].nlargest(7).index)
    assert table.attrs["alerts"]["threshold"] == table["p_bad"][table["alert"]].min()


def test_the_command_takes_labels_and_prints_what_to_expect(network, tmp_path, capsys):
    nodes, edges = accounts(400, seed=1, prefix="m")
    (tmp_path / "new").mkdir()
    nodes.drop(columns="label").to_csv("new/nodes.csv", index=False)
    edges.to_csv("new/edges.csv", index=False)
    nodes[["id", "label"]][:150].to_csv("labels.csv", index=False)
    words = ["predict", network.runs[0].dir, "--dataset", "new", "--to", "p.csv", "--labels", "labels.csv"]
    assert invoke([*words, "--min_recall", "0.7"]) == 0
    assert "Expect a precision of" in capsys.readouterr().out
    assert pd.read_csv("p.csv")["alert"][nodes["label"] == "bad"].mean() == pytest.approx(0.7, abs=0.07)
    assert invoke([*words, "--alerts", "5", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["alerts"]["basis"] == "labels"


@pytest.mark.parametrize(
    "asked, message",
    [({"alerts": 0}, "1 or more"), ({"min_recall": 80}, "such as 0.8"), ({"alerts": 3, "min_recall": 0.5}, "only one")],
)
def test_a_bad_rule_is_refused(network, asked, message):
    with pytest.raises(UsageError, match=message):
        good_backbones.predict(network.runs[0].dir, **asked)


def test_each_yes_or_no_label_gets_alerts_and_numbers_get_none():
    table = measured().assign(low=lambda one: one["solubility"] < -3, high=lambda one: one["solubility"] > -2)
    several = good_backbones.run(dataset=table, task="multilabel", label_column=["low", "high"], **QUICK)
    found = good_backbones.predict(several.runs[0].dir, table[["smiles"]], alerts=4)
    assert found.index[found["alert_high"]].tolist() == sorted(found["p_high"].nlargest(4).index)
    with pytest.raises(UsageError, match="predicts numbers"):
        good_backbones.predict(good_backbones.run(dataset=table, **AMOUNTS, **QUICK).runs[0].dir, alerts=4)


def test_results_have_scikit_learns_confusion_matrix_and_curve(network):
    (run,), test = network.runs, good_backbones.predict(network.runs[0].dir).query("split == 'ood_test'")
    assert run.confusion["ood_test"] == confusion_matrix(test["label"], test["prediction"]).tolist()
    theirs = np.column_stack(precision_recall_curve(test["label"] == "bad", test["p_bad"])[:2])
    curve = run.precision_recall["ood_test"]
    assert curve["recall"][-1] == 1
    for point in zip(curve["precision"], curve["recall"], strict=True):
        assert np.abs(theirs - point).sum(axis=1).min() < 1e-5
    diagnosis = good_backbones.diagnose(run.dir, labels=test[["id", "label"]])
    assert diagnosis.to_dict()["confusion"] == run.confusion["ood_test"]
    assert "Confusion matrix" in diagnosis.to_html()


@pytest.mark.parametrize("asked", [{}, {"min_precision": 0.8}, {"alerts": 5, "coverage": 0.9}], ids=str)
def test_labels_that_mark_only_the_positives_are_refused_and_confirmed_alerts_are_not(network, asked):
    model, (nodes, edges) = good_backbones.load(network.runs[0].dir), accounts(300, seed=1, prefix="m")
    marked = nodes[["id"]].assign(label=nodes["label"].where(nodes["label"] == "bad"))
    for labels in (marked[:60], marked.dropna()):
        with pytest.raises(UsageError, match="Every label that is given says 'bad'"):
            model.predict((nodes, edges), labels=labels, **asked)
    confirmed = marked.loc[model.predict((nodes, edges))["p_bad"].nlargest(10).index]
    assert model.predict((nodes, edges), labels=confirmed, alerts=5).attrs["labels"]["used"] == 10


def test_a_budget_that_parts_equal_scores_says_so(network):
    nodes, edges = accounts(1, prefix="m")
    twins = pd.concat([nodes] * 7).assign(id=list("abcdefg")), edges
    assert "4 later rows have the threshold's" in str(
        good_backbones.predict(network.runs[0].dir, twins, alerts=3).attrs
    )
