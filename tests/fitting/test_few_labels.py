import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from good_backbones import Dataset, UsageError, audit, diagnose, fit, load, predict, run
from good_backbones.models.policy import Policy
from support.labels import with_labels
from support.shifted import community_graph, saved, scrambled, unlabelled, with_split
from support.studies import as_json, refusal

NAMES = np.array(["cat", "=dog", "Ému"])
TARGET = community_graph(300, seed=1, shift=1.0)


def frames(graph, ids, labelled=True):
    nodes = pd.DataFrame(graph.x).add_prefix("x").assign(id=ids, **({"label": NAMES[graph.y]} if labelled else {}))
    return nodes, pd.DataFrame(ids[graph.edge_index.T], columns=["source", "target"])


IDS = np.array([*(f"{number:04d}" for number in range(280)), *(f"=Acc {number}" for number in range(20))])
NEW = frames(TARGET, IDS, labelled=False)
TRUTH = pd.Series(NAMES[TARGET.y], IDS)


@pytest.fixture(autouse=True)
def _few_steps(monkeypatch):
    monkeypatch.setattr("good_backbones.evaluation.labels.correction._STEPS", 8)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    nodes, edges = frames(community_graph(400), np.arange(400))
    nodes["split"] = np.array(["train", "train", "val", "test"])[nodes.id % 4]
    out = tmp_path_factory.mktemp("runs")
    return load(run(dataset=(nodes, edges), backbone="GCN", max_epoch=30, lr=0.03, out=out).runs[0].dir)


@pytest.fixture(scope="module")
def filled(model):
    drawn = model.audit(NEW, budget=100)
    return drawn.assign(label=TRUTH[drawn.id].to_numpy())


def test_an_audit_is_weighted_back_to_the_true_accuracy(model, filled):
    assert list(filled) == ["id", "label", "weight", "drawn_from"]
    assert filled.id.is_unique
    assert filled.weight.sum() == pytest.approx(300, rel=0.05)
    right = model.predict(NEW).set_index("id").prediction.astype(str).reindex(IDS) == TRUTH
    found = model.diagnose(NEW, labels=filled.assign(label=filled.label.mask(filled.index >= 97)))
    assert found.basis == "labels"
    assert found.estimate.score == pytest.approx(np.average(right[filled.id[:97]], weights=filled.weight[:97]))
    assert found.estimate.low < right.mean() < found.estimate.high
    assert "3 rows of the file are still empty" in repr(found)


def test_a_file_gives_the_same_estimate_in_a_spreadsheets_spellings(model, filled):
    model.audit(NEW, budget=100, to="clean.csv")
    clean = pd.read_csv("clean.csv", dtype=str).assign(label=filled.label.str.replace("=", "'="))
    assert clean.id.str.startswith("'=").any()
    clean.to_csv("clean.csv", index=False)
    typed = clean.assign(id=[f"{int(one)}.0" if one.isdigit() else one.upper() for one in clean.id])
    typed = typed.assign(label=clean.label.str.upper(), weight=clean.weight.str.replace(".", ","))
    text = pd.concat([typed[::-1], typed[:2]]).rename(columns=str.title).to_csv(sep=";", index=False)
    Path("typed.csv").write_text(f"Audit of May;;;\n\n{text};;;\n", encoding="utf-16")
    clean.to_excel("book.xlsx", index=False, startrow=2)
    expected = model.diagnose(NEW, labels=filled).estimates
    for name in ("clean.csv", "typed.csv", "book.xlsx"):
        assert model.diagnose(NEW, labels=name).estimates == expected
    with pytest.raises(UsageError, match="not overwritten"):
        model.audit(NEW, budget=5, to="clean.csv")
    with pytest.raises(UsageError, match="not overwritten"):
        model.write_predictions("clean.csv", NEW, labels="clean.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,label\n3,cat\nnobody,cat", "row 3, column 'id': 'nobody' is an unknown id"),
        ("id,label\n3,cow", "'cow' is an unknown class"),
        ("id,label\n3,cat\n7,cat\n3.0,ému", "row 4: the id '3.0' has two different labels, here and in row 2"),
        ("id,label\n3,cat\n4,cat", "'4' names a training node"),
        ("id,label\n2,cat", "'2' names a node in id_val"),
        ("id,label,weight\n3,cat,2\n7,cat,", "row 3, column 'weight': a weight must be a number above 0"),
        ("id,label,weight\n3,cat,-2", "a weight must be a number above 0"),
        ("id,label,drawn_from\n3,cat,g00000000", "drawn from another graph"),
        ("id,label\n3,\n7,n/a", "has no labels yet"),
        ("account,label\n3,cat", "has no column 'id'"),
        ("id,verdict\n3,cat", "has no column 'label'"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(model, text, message):
    Path("bad.csv").write_text(text, encoding="utf-8")
    with pytest.raises(UsageError, match=message):
        model.diagnose(labels="bad.csv")


def test_a_file_is_refused_for_another_graph_with_the_same_ids(model, filled):
    with pytest.raises(UsageError, match="drawn from another graph"):
        model.diagnose(frames(community_graph(300, seed=2), IDS), labels=filled)


def test_reviewed_alerts_are_scored_for_themselves_and_guarantee_nothing(model):
    alerts = model.predict(NEW).nlargest(40, "p_cat")
    reviewed = pd.DataFrame({"id": alerts.id, "label": TRUTH[alerts.id].to_numpy()})
    found = model.diagnose(NEW, labels=reviewed)
    assert (found.verdict, found.estimate.score) == ("unknown", pytest.approx((reviewed.label == "cat").mean()))
    assert "those rows alone" in repr(found)
    assert not model.predict(NEW, labels=reviewed, coverage=0.9).attrs["conformal"]["guaranteed"]


def test_recalibration_helps_and_no_node_is_predicted_from_its_own_label(model, filled):
    wrong = filled.copy()
    wrong.loc[0, "label"] = next(name for name in NAMES if name != filled.label[0])
    plain, right, other = (model.predict(NEW, labels=one).set_index("id") for one in (None, filled, wrong))
    plain_loss, loss = (-np.log([one.at[at, f"p_{TRUTH[at]}"] for at in IDS]).mean() for one in (plain, right))
    assert loss < 0.9 * plain_loss
    same_fold = right.index[right.p_cat == other.p_cat]
    assert filled.id[0] in same_fold
    assert len(same_fold) == 10


def test_sets_are_guaranteed_by_labels_alone(model, filled):
    table = model.predict(NEW, labels=filled, coverage=0.9)
    assert table.attrs["conformal"]["guaranteed"]
    assert 0.83 < np.mean([TRUTH[at] in json.loads(one) for at, one in zip(table.id, table.set, strict=True)]) < 0.97
    np.testing.assert_array_equal(table.filter(like="p_"), model.predict_proba(NEW))
    assert not model.predict(NEW, coverage=0.9).attrs["conformal"]["guaranteed"]
    few = model.predict(NEW, labels=filled[:12], coverage=0.95, by_class=True)
    assert set(map(len, map(json.loads, few.set))) == {3}
    assert "too few labels" in few.attrs["conformal"]["notes"][-1]
    for asked in ({"coverage": 90}, {"by_class": True}):
        with pytest.raises(UsageError, match="--coverage"):
            model.predict(**asked)


def test_a_fit_learns_from_the_audited_labels_alone_and_scores_none_with_itself(capsys, monkeypatch):
    policy = Policy.current()
    monkeypatch.setattr(Policy, "current", lambda: policy.model_copy(update={"candidates": policy.candidates[:2]}))
    source = saved(replace(with_split(community_graph(400)), env_id=None), "source.npz")
    target = replace(community_graph(90, seed=1, noise=0.5), y=(community_graph(90, seed=1).y + 1) % 3)
    flags = {"dataset": source, "target": saved(target, "target.npz"), "select": "id_val"}
    plain = fit(**flags, out="out")
    as_json(capsys, "audit", "out", "--budget", 40, "--to", "labels.csv")
    assert "no labels yet" in refusal(capsys, "diagnose", "out", "--labels", "labels.csv")
    labels = pd.read_csv("labels.csv").assign(label=lambda table: target.y[table.id])
    labels.to_csv("labels.csv", index=False)
    result = as_json(
        capsys, "fit", *(f"--{key}={value}" for key, value in flags.items()), "--labels=labels.csv", "--out=out"
    )
    assert (result["saw"], result["basis"]) == ("labels", "labels")
    assert plain.mean["ood_test"] < 0.4 < 0.7 < result["mean"]["ood_test"]

    table = predict("out", "target.npz")
    right = (table.prediction.astype(int) == target.y).to_numpy()
    assert result["mean"]["ood_test"] == pytest.approx(np.delete(right, labels.id).mean())
    assert result["estimate"]["score"] == pytest.approx(np.average(right[labels.id], weights=labels.weight))
    assert diagnose(plain.runs[0].dir, labels=labels).estimate.score < 0.5
    shutil.move(Path(result["runs"][0]["dir"]).parent, "moved")
    shutil.rmtree("out")
    for given in ([], ["--labels", "labels.csv"]):
        assert as_json(capsys, "diagnose", "moved", *given)["estimate"] == pytest.approx(result["estimate"])
    assert not predict("moved", labels=labels, coverage=0.8).attrs["conformal"]["guaranteed"]
    second = audit("moved", budget=40, random_seed=1).assign(label=lambda table: target.y[table.id])
    (note, _) = predict("moved", labels=second, coverage=0.8).attrs["conformal"]["notes"]
    assert f"on {len(set(second.id) - set(labels.id))} labels, is guaranteed" in note
    again = predict("moved", "target.npz", labels=second).p_0
    assert set(table.id[again == table.p_0]) == set(labels.id)
    assert diagnose("moved", unlabelled(community_graph(90, seed=2))).basis == "unlabelled"

    labels.loc[0, "label"] = (labels.label[0] + 1) % 3
    other = fit(**{**flags, "target": saved(scrambled(target), "scrambled.npz")}, labels=labels)
    changed = np.abs(load(other.runs[0].dir).predict_proba("target.npz") - table.filter(like="p_").to_numpy())
    assert changed[labels.id[0]].max() < 1e-12 < 1e-3 < changed.max()


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_columns_of_labels_are_audited_measured_and_covered(task):
    folder = run(dataset=with_labels(task), backbone="MLP", max_epoch=20, lr=0.03).runs[0].dir
    (graph,) = with_labels(task, 300, seed=1, split=False).graphs
    new = Dataset.of(replace(graph, x=graph.x + np.float32([0.5, 0, 0] * 3)), task=task, class_names=("a", "b"))
    labels = audit(folder, new, budget=100)
    labels[["label_a", "label_b"]] = graph.y[labels.id]
    metric, before, after = (
        "mae" if task == "regression" else "log_loss",
        predict(folder, new),
        predict(folder, new, labels=labels),
    )
    found = diagnose(folder, new, labels=labels)
    assert found.estimates[found.metric].score == pytest.approx(before.attrs["scores"][found.metric], rel=0.1)
    assert after.attrs["estimates"][metric]["score"] < 0.8 * found.estimates[metric].score
    table = predict(folder, new, labels=labels, coverage=0.9).dropna()
    if task == "regression":
        covered = table.label_a.between(table.low_a, table.high_a)
        with pytest.raises(UsageError, match="regression has none"):
            predict(folder, new, coverage=0.9, by_class=True)
    else:
        covered = [label in json.loads(one) for label, one in zip(table.label_a, table.set_a, strict=True)]
    assert 0.82 < np.mean(covered) < 0.98


def test_test_graphs_that_share_ids_are_told_apart_by_name():
    source = community_graph(200)
    source = replace(source, masks={"train": np.arange(200) < 150, "id_val": np.arange(200) >= 150})
    tests = [
        replace(community_graph(30, seed), name=name, masks={"ood_test": np.ones(30, bool)})
        for seed, name in enumerate("ab", 1)
    ]
    data = Dataset.of(source, *tests)
    result = run(dataset=data, backbone="MLP", max_epoch=5)
    model = load(result.runs[0].dir, trained_on=data)
    labels = model.audit(budget=60)
    labels["label"] = [tests[name == "b"].y[at] for name, at in zip(labels.graph, labels.id, strict=True)]
    found = model.diagnose(labels=labels).estimate
    assert (found.low, found.score, found.high) == pytest.approx([result.mean["ood_test"]] * 3)
    with pytest.raises(UsageError, match="name the graph of each"):
        model.diagnose(labels=labels.drop(columns="graph"))
