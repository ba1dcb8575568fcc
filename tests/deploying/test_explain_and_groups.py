from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from torch_geometric.explain import Explainer, GNNExplainer

import good_backbones
from good_backbones import UsageError
from good_backbones.cli import invoke
from support.accounts import accounts
from support.molecules import QUICK, measured, rings_and_paths


def found_bad(model, count):
    return model.predict().query("label == 'bad' and prediction == 'bad' and split != 'train'")["id"][:count]


@pytest.mark.parametrize("kind", ["network", "fitted"])
def test_the_planted_column_ranks_first(request, kind):
    model, nodes = good_backbones.load(request.getfixturevalue(kind).runs[0].dir), accounts()[0].set_index("id")
    explained = [model.explain(id=one) for one in found_bad(model, 10)]
    assert np.mean([one.parts["columns"][0]["name"] == "b" for one in explained]) >= 0.9
    first, columns = explained[0], {one["name"]: one for one in explained[0].parts["columns"]}
    assert first.value == pytest.approx(model.predict().set_index("id")["p_bad"][first.id], abs=1e-5)
    assert columns["b"]["effect"] > 0
    assert (float(columns["b"]["value"]), columns["kind"]["value"]) == tuple(nodes.loc[first.id, ["b", "kind"]])


@pytest.mark.parametrize("train", [good_backbones.run, good_backbones.fit])
def test_the_planted_neighbour_ranks_first(train):
    nodes, edges = accounts(700, cause="neighbour")
    flags = {"backbone": "GraphSAGE"} if train is good_backbones.run else {}
    model, flagged = (
        good_backbones.load(train(dataset=(nodes, edges), **flags).runs[0].dir),
        set(nodes.query("flag == 1")["id"]),
    )
    firsts = [model.explain(id=one).parts["neighbours"][0]["name"] for one in found_bad(model, 10)]
    assert np.mean([one in flagged for one in firsts]) >= 0.9


def test_pygs_explainer_takes_the_model(network, fitted):
    model = good_backbones.load(network.runs[0].dir)
    module, data = model.to_pyg()
    np.testing.assert_allclose(module(data.x, data.edge_index).softmax(dim=1), model.predict_proba(), atol=1e-5)
    settings = {"model_config": {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}}
    explainer = Explainer(module, GNNExplainer(epochs=5), "model", edge_mask_type="object", **settings)
    mask = explainer(data.x, data.edge_index, index=3).edge_mask
    assert mask[data.edge_index[1] == 3].all()
    assert (mask > 0).float().mean() < 0.2
    explanation = model.explain(id=found_bad(model, 1).iloc[0], method="gnnexplainer")
    assert explanation.parts["columns"][0]["name"] == "b"
    with pytest.raises(UsageError, match="holds trees"):
        good_backbones.explain(fitted.runs[0].dir, id="n0001x", method="gnnexplainer")


@pytest.mark.parametrize(
    "flags", [{"backbone": "Trees"}, {**QUICK, "max_epoch": 25, "lr": 0.01}], ids=["trees", "network"]
)
def test_the_planted_atom_ranks_first_and_is_drawn(flags, capsys):
    table = measured(300).drop(columns="solubility").assign(label=lambda one: one["smiles"].str.contains("Cl"))
    folder = good_backbones.run(dataset=table, **flags).runs[0].dir
    pd.DataFrame({"id": ["<b>", "broken"], "smiles": ["OCc1ccc(CCl)cn1", "C1"]}).to_csv("new.csv", index=False)
    explanation = good_backbones.explain(folder, "new.csv", id="<b>")
    assert explanation.parts["atoms"][0]["name"] == "Cl7"
    assert [len(explanation.parts[kind]) for kind in ("atoms", "bonds")] == [10, 10]
    assert invoke(["explain", folder, "--dataset", "new.csv", "--id", "<b>", "--to", "why.html"]) == 0
    assert "<img" in (text := Path("why.html").read_text(encoding="utf-8"))
    assert "<b>" not in text
    for name, message in (("broken", "no prediction to explain: row 3"), ("absent", "No molecule has the id")):
        with pytest.raises(UsageError, match=message):
            good_backbones.explain(folder, "new.csv", id=name)


def test_an_edge_of_a_whole_graph_is_removed_in_both_directions():
    graphs = rings_and_paths()
    model = good_backbones.load(good_backbones.run(dataset=graphs, backbone="Trees").runs[0].dir)
    explanation, (path, ring) = model.explain(id=1), model.predict_proba([graphs[12], graphs[1]])[:, 1]
    assert [one["effect"] for one in explanation.parts["edges"]] == pytest.approx([ring - path] * 5)


def test_by_month_finds_the_month_in_which_a_feed_failed(network):
    nodes, edges = accounts(900, seed=2, prefix="m")
    nodes["b"] = nodes["b"].mask(nodes["day"].dt.month == 4, 0.0)
    model = good_backbones.load(network.runs[0].dir)
    diagnosis = model.diagnose((nodes, edges), by="month")
    assert {name: one.nodes for name, one in diagnosis.groups.items()} == nodes["day"].dt.strftime(
        "%Y-%m"
    ).value_counts().to_dict()
    assert list(diagnosis.groups) == sorted(diagnosis.groups)
    stuck = [name for name, one in diagnosis.groups.items() if any(shift.kind == "stuck" for shift in one.shifts)]
    assert stuck == ["2025-04"]
    assert diagnosis.groups["2025-04"].verdict != "holds"
    assert [one["group"] for one in diagnosis.to_dict()["groups"]] == list(diagnosis.groups)
    assert "By month" in diagnosis.to_html()

    measured_groups = model.diagnose((nodes, edges), by="kind", labels=nodes[["id", "label"]]).groups
    right = model.predict((nodes, edges)).eval("prediction == label").groupby(nodes["kind"]).mean()
    assert {name: one.estimate.score for name, one in measured_groups.items()} == pytest.approx(right.to_dict())
    with pytest.raises(UsageError, match="no column 'kinds'"):
        model.diagnose((nodes, edges), by="kinds")


def test_by_month_on_the_runs_own_data_leaves_out_training(fitted):
    groups = good_backbones.diagnose(fitted.runs[0].dir, by="month").groups
    splits = good_backbones.predict(fitted.runs[0].dir)["split"]
    assert sum(one.nodes for one in groups.values()) == splits.isin(["id_test", "ood_val", "ood_test"]).sum()
