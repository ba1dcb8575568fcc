import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from good_backbones import diagnose, load, predict, run
from good_backbones.cli import invoke
from support import ROOT
from support.shifted import community_graph, saved, scrambled, unlabelled
from support.studies import as_json

SETTINGS = {"noise": 1.5, "homophily": 0.85}
FRESH = community_graph(1500, seed=1, **SETTINGS)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Trained on an object, so that no test can lean on the training data."""
    result = run(dataset=community_graph(3000, **SETTINGS), max_epoch=30, out=tmp_path_factory.mktemp("runs"))
    return load(result.runs[0].dir)


def accuracy(model, graph):
    return (model.predict_proba(graph).argmax(axis=1) == graph.y).mean()


@pytest.mark.parametrize("seed", range(2, 8))
def test_another_draw_of_the_same_graph_holds(model, seed):
    graph = community_graph(1500, seed, **SETTINGS)
    found = model.diagnose(graph)
    assert (found.verdict, found.shifts) == ("holds", [])
    assert found.estimate.score == pytest.approx(accuracy(model, graph), abs=0.04)


def test_weaker_evidence_is_degraded_by_about_the_true_amount(model):
    graph = replace(FRESH, edge_index=FRESH.edge_index[:, :0])
    found = model.diagnose(graph)
    assert accuracy(model, graph) < found.id_score - 0.1
    assert found.verdict != "holds"
    assert found.estimate.low < accuracy(model, graph) < found.estimate.high
    (degree,) = (shift for shift in found.shifts if shift.kind == "degree")
    assert (degree.source, degree.target) == (pytest.approx(4, abs=0.2), 0)


DAMAGE = {
    "offset": (replace(FRESH, x=FRESH.x + np.float32([3, 0, -3] * 3)), "feature"),
    "noise": (community_graph(1500, seed=1, noise=5, homophily=0.85), "feature"),
    "rewired": (community_graph(1500, seed=1, noise=1.5, homophily=0), "homophily"),
    "zeroed": (replace(FRESH, x=FRESH.x * np.float32([1] + [0] * 8)), "feature"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_large_drop_never_holds(model, name):
    graph, kind = DAMAGE[name]
    found = model.diagnose(graph)
    assert accuracy(model, graph) < found.id_score - 0.1
    assert found.verdict != "holds"
    assert kind in {shift.kind for shift in found.shifts}


def test_a_confident_and_wrong_model_is_unknown(model):
    graph = DAMAGE["noise"][0]
    assert model.predict_proba(graph).max(axis=1).mean() > 0.8 > 0.6 > accuracy(model, graph)
    found = model.diagnose(graph)
    assert found.verdict == "unknown"
    assert "confident and wrong" in found.reasons[0]
    assert found.estimate.low < accuracy(model, graph)


def test_it_names_the_feature_and_the_class_that_moved(model):
    x = FRESH.x.copy()
    x[:, 4] += 1.6
    (feature, *_) = model.diagnose(replace(FRESH, x=x)).shifts
    assert (feature.name, feature.size) == ("4", pytest.approx(1.6 / x[:, 4].std(), abs=0.1))
    shifts = model.diagnose(community_graph(1500, seed=1, shares=(1, 6, 1), **SETTINGS)).shifts
    (shares,) = (shift for shift in shifts if shift.kind == "class_shares")
    assert (shares.name, shares.target) == ("1", pytest.approx(0.7, abs=0.1))


def test_labels_change_nothing(model):
    first, *others = (model.diagnose(one).to_dict() for one in (FRESH, scrambled(FRESH), unlabelled(FRESH)))
    assert others == [first, first]


def test_too_few_nodes_are_unknown(model):
    assert model.diagnose(community_graph(12, seed=3, **SETTINGS)).verdict == "unknown"


def test_unfamiliar_nodes_are_more_often_wrong(model):
    table = model.predict(FRESH, unfamiliarity=True)
    right = (table["prediction"] == table["label"]).groupby(table["unfamiliarity"] > 0.7).mean()
    assert right[True] < right[False] - 0.1
    assert table["unfamiliarity"].mean() == pytest.approx(0.5, abs=0.05)
    least = model.diagnose(FRESH).least_familiar
    assert [node["unfamiliarity"] for node in least] == table["unfamiliarity"].nlargest(len(least)).tolist()


def test_predict_prints_the_estimate_warns_and_scores(model, capsys):
    def printed(graph):
        words = ["predict", str(model.seeds[0].folder.path), "--dataset", saved(graph, "g.npz"), "--to", "p.csv"]
        assert invoke(words) == 0
        return capsys.readouterr()

    fine, damaged = printed(FRESH), printed(unlabelled(DAMAGE["noise"][0]))
    assert f"Estimated accuracy: {model.diagnose(FRESH).estimate}. Verdict: holds." in fine.out
    assert f"On its 1,500 labelled nodes: accuracy {accuracy(model, FRESH):.1%}" in fine.out
    assert "accuracy" not in fine.err
    assert "is unknown" in damaged.err
    assert "labelled" not in damaged.out


def test_tables_are_described_in_their_own_words_and_stay_text(capsys):
    folder = run(dataset=ROOT / "examples" / "papers", max_epoch=10).runs[0].dir
    shutil.copytree(ROOT / "examples" / "papers", "new")
    nodes = pd.read_csv("new/nodes.csv")
    column = nodes.select_dtypes("float").columns[0]
    nodes.loc[:199, "venue"], nodes.loc[:2, column] = "Elsewhere", -999
    nodes.to_csv("new/nodes.csv", index=False)
    for name in ("nodes", "edges"):
        path = Path(f"new/{name}.csv")
        path.write_text(re.sub(rf"\b{nodes['id'][0]}\b", "<b>0", path.read_text()))
    found = as_json(capsys, "diagnose", folder, "--dataset", "new", "--to", "page.html")
    by_kind = {shift["kind"]: shift for shift in found["shifts"]}
    assert (by_kind["unseen_categories"]["name"], by_kind["unseen_categories"]["size"]) == (
        "venue",
        pytest.approx(1 / 3),
    )
    assert re.search(rf"'{column}'.* in 3 nodes, and reaches -999", by_kind["range"]["text"])
    assert found["verdict"] == "unknown"
    page = Path("page.html").read_text(encoding="utf-8")
    assert re.search(r"<body>\s*<h1[^>]*>(.*)</h1>", page)[1] == found["conclusion"]
    assert "&lt;b&gt;0" in page
    assert [source[:26] for source in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:image/svg+xml;base64,"] * 3


def test_a_run_without_a_stored_reference_gives_the_same():
    folder = Path(run(dataset=saved(FRESH, "g.npz"), domain="degree", max_epoch=5).runs[0].dir)
    stored = diagnose(folder).to_dict()
    (folder / "reference-id_val.safetensors").unlink()
    assert diagnose(folder).to_dict() == stored
    Path("g.npz").unlink()
    assert predict(folder, FRESH).attrs["verdict"] == "unknown"


def test_ood_validation_shows_a_change_in_what_the_labels_mean():
    blind, told = (diagnose(run(select=rule, max_epoch=40).runs[0].dir) for rule in ("id_val", "ood_val"))
    assert told.verdict == "degraded"
    assert told.estimate.score < blind.estimate.score - 0.1


def test_an_adaptation_that_breaks_right_answers_lowers_the_estimate():
    clean = {"noise": 1.2, "homophily": 0.95}
    source, skewed = community_graph(800, **clean), community_graph(600, 4, shares=(8, 1, 1), **clean)
    folder = run(dataset=source, max_epoch=40).runs[0].dir
    before, after = (predict(folder, skewed, trained_on=source, adapt=name).attrs for name in ("none", "InfoMax"))
    assert after["scores"]["accuracy"] < before["scores"]["accuracy"] - 0.05
    assert after["estimate"]["score"] < before["estimate"]["score"] - 0.05 and after["verdict"] != "holds"


def test_a_model_that_hardly_beats_the_commonest_class_is_unknown():
    weak = {"noise": 30, "homophily": 0.3}
    folder = run(dataset=community_graph(2000, shares=(3, 1, 1), **weak), max_epoch=20).runs[0].dir
    found = diagnose(folder, community_graph(600, 1, shares=(1, 3, 1), **weak))
    assert found.verdict == "unknown" and "commonest class" in found.reasons[0]
