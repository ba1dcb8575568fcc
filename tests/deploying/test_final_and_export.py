import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import good_backbones
from good_backbones import UsageError
from good_backbones.cli import invoke
from good_backbones.models.policy import Policy
from support.accounts import accounts, split_off
from support.molecules import AMOUNTS, QUICK, measured

OTHER = accounts(150, seed=1, prefix="m")


@pytest.fixture
def _few_candidates(monkeypatch):
    policy = Policy.current()
    some = [
        one.with_epochs(4) if one.node_passes else one
        for one in policy.candidates[::-1]
        if one.name in ("Trees", "GraphSAGE", "vGIN")
    ]
    monkeypatch.setattr(Policy, "current", lambda: policy.model_copy(update={"candidates": some}))


def with_a_new_trick(count, seed, prefix):
    """From day 150 on, which is the test set, some accounts are bad by another sign."""
    nodes, edges = accounts(count, seed, prefix=prefix)
    trick = (nodes["day"] >= "2025-05-30") & (np.arange(count) % 2 == 0)
    return nodes.assign(c=nodes["c"].mask(trick, 4), label=nodes["label"].mask(trick, "bad")), edges, trick


@pytest.mark.usefixtures("_few_candidates")
def test_the_final_model_learns_the_latest_labels_and_keeps_the_scores_from_before():
    (*graph, _), (*later, trick) = with_a_new_trick(600, 0, "n"), with_a_new_trick(300, 1, "m")
    plain, final = (good_backbones.fit(dataset=tuple(graph), domain="day", final=one) for one in (False, True))
    assert final.mean == plain.mean
    assert any("learnt from all 600 labelled nodes" in note and "from before" in note for note in final.notes)
    before, after = (
        good_backbones.predict(one.runs[0].dir, tuple(later))["prediction"][trick] for one in (plain, final)
    )
    assert (before == "bad").mean() < 0.5 < 0.9 < (after == "bad").mean()
    assert good_backbones.load("runs").record["final"] == {"rows": 600}
    with pytest.raises(UsageError, match="has learnt from the labels of these rows"):
        good_backbones.diagnose(final.runs[0].dir)


@pytest.mark.usefixtures("_few_candidates")
def test_a_final_model_of_molecules_learns_from_the_targets_audited_labels(caplog):
    table = measured(260)
    old, new = table[:200], table[200:].assign(solubility=lambda one: one["solubility"] + 6)
    labels = new[["id"]].assign(label=new["solubility"])[:40]
    final = good_backbones.fit(dataset=old, target=new[["id", "smiles"]], labels=labels, final=True, **AMOUNTS)
    model = good_backbones.load(final.runs[0].dir)
    assert model.record["final"]["rows"] == 240
    assert model.predict(new[:40])["prediction"].mean() > old["solubility"].mean() + 1
    assert "scores on them are too good" in caplog.text
    with pytest.raises(UsageError, match="has learnt"):
        model.diagnose(new[:40])
    with pytest.raises(UsageError, match="cannot measure it"):
        model.diagnose(new[35:], labels=labels[35:])
    good_backbones.export(final.runs[0].dir, "model")
    assert traces("model", [f" {one}" for one in new["id"]], []) == []


@pytest.mark.usefixtures("_few_candidates")
def test_a_rare_class_gets_a_better_metric_named(fitted):
    nodes, edges = accounts()
    rare = nodes.assign(label=np.where(nodes["b"] > 1.6, "bad", "fine")), edges
    assert any("--metric average_precision" in note for note in good_backbones.fit(dataset=rare).notes)
    assert not any("--metric average_precision" in note for note in fitted.notes)


def traces(folder, ids, rows):
    """The files that hold one of the ids, or two neighbouring features of one of the rows."""
    pairs = [np.float32(row[:2]).tobytes() for row in rows]
    files = {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
    return [path.name for path, held in files.items() if any(one in held for one in [*map(str.encode, ids), *pairs])]


@pytest.mark.parametrize("kind", ["fitted", "network"])
def test_an_export_has_no_training_row_and_predicts_as_the_original(request, kind, tmp_path, capsys):
    original = Path(request.getfixturevalue(kind).runs[0].dir)
    model, ids = good_backbones.load(original), accounts()[0]["id"]
    rows = model.to_pyg()[1].x.numpy()
    assert invoke(["export", str(original), "--to", "first"]) == 0
    assert "The category names of 'kind'" in capsys.readouterr().out
    assert traces(original.parent, ids, rows)
    assert traces(shutil.move("first", tmp_path / "moved"), ids, rows) == []
    assert not any(str(original.parents[2]) in path.read_text() for path in (tmp_path / "moved").rglob("*.json"))
    copy = good_backbones.load(tmp_path / "moved")
    pd.testing.assert_frame_equal(
        copy.predict(OTHER, alerts=5, coverage=0.9), model.predict(OTHER, alerts=5, coverage=0.9)
    )
    assert copy.diagnose(OTHER).estimate.score == pytest.approx(model.diagnose(OTHER).estimate.score, abs=0.05)
    assert copy.explain(OTHER, id="m0001x").value == pytest.approx(model.predict(OTHER)["p_bad"][1])
    for graph in (None, split_off(*accounts(502), 2)[1]):
        with pytest.raises(UsageError, match="holds no training data"):
            copy.predict(graph)
    with pytest.raises(UsageError, match="not overwritten"):
        model.export(tmp_path / "moved")


def test_an_export_says_where_the_original_might_predict_otherwise(fitted, caplog):
    good_backbones.export(fitted.runs[0].dir, "model")
    good_backbones.predict("model", OTHER)
    assert "cannot tell whether this graph is unlike the known nodes" in caplog.text


@pytest.mark.usefixtures("_few_candidates")
def test_an_export_keeps_a_correction_and_not_its_labelled_ids():
    nodes, edges = accounts()
    result = good_backbones.fit(dataset=(nodes, edges), domain="day", labels=nodes[["id", "label"]][-40:])
    good_backbones.export(result.runs[0].dir, "model")
    assert traces("model", nodes["id"], []) == []
    np.testing.assert_allclose(
        *(good_backbones.load(one).predict_proba(OTHER) for one in ("model", result.runs[0].dir))
    )


def test_an_export_of_molecules_has_no_smiles_or_fingerprint():
    table = measured()
    folder = good_backbones.run(dataset=table, **AMOUNTS, **QUICK, runs=2).runs[0].dir
    good_backbones.export(Path(folder).parent, "model")
    assert traces("model", table["smiles"], []) == []
    for path, has_bits in ((Path(folder), True), (Path("model") / Path(folder).name, False)):
        arrays = load_file(path / "reference-id_val.safetensors").values()
        assert any(one.shape[1:] == (256,) for one in arrays) == has_bits
    np.testing.assert_allclose(
        *(good_backbones.load(one).predict_proba(table[:9]) for one in ("model", Path(folder).parent))
    )


@pytest.mark.usefixtures("_few_candidates")
def test_a_final_model_audits_diagnoses_and_alerts_only_on_rows_that_it_has_not_learnt(caplog):
    nodes, edges = OTHER
    labels, target = nodes[["id", "label"]][:100], (nodes.drop(columns="label"), edges)
    fitted = good_backbones.fit(dataset=accounts(), domain="day", target=target, labels=labels, final=True)
    model, unseen = good_backbones.load(fitted.runs[0].dir), set(nodes["id"][100:])
    assert model.diagnose().nodes == 50
    assert sum(group.nodes for group in model.diagnose(OTHER, by="kind").groups.values()) == 50
    assert set((audit := model.audit(budget=30))["id"]) < unseen
    assert model.diagnose(labels=audit.assign(label=audit["id"].map(nodes.set_index("id")["label"]))).basis == "labels"
    table = model.predict(OTHER, alerts=20)
    assert set(table.query("alert")["id"]) < unseen
    assert table.attrs["scores"]["accuracy"] == (table["prediction"] == table["label"])[100:].mean()
    assert "other features" not in caplog.text
    nodes, edges = accounts()
    model.predict((nodes.assign(a=nodes["a"] + 0.01), edges))
    assert "500 of these rows have the id of a node that the final model has learnt from" in caplog.text
    assert any("labels it has learnt from" in one for one in model.export("model")["cannot"])


def test_an_export_names_no_value_of_the_domain():
    domains = {"dataset.val_domains": "c", "dataset.test_domains": "Lindenhof"}
    nodes, edges = accounts()
    nodes = nodes.drop(columns="day").assign(branch=np.resize(["a", "b", "c", "Lindenhof"], len(nodes)))
    folder = good_backbones.run(dataset=(nodes, edges), domain="branch", set=domains, max_epoch=2).runs[0].dir
    good_backbones.export(folder, "model")
    assert traces(folder, ["Lindenhof"], []) != [] == traces("model", ["Lindenhof"], [])
    assert len(good_backbones.predict("model", OTHER)) == 150
