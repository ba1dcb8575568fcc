"""`goodb predict` and its Python form."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch_geometric.data import Data

import good_backbones
from good_backbones import UsageError, predict
from good_backbones.cli import invoke
from support.own_graph import EXAMPLE, changed, edge_rows, node_rows, save, with_cell, without

PLUGIN = """
import numpy as np
import torch
from good_backbones import Dataset, NodeData, hookimpl

def four_graphs():
    rng = np.random.default_rng(0)
    def graph(name, split):
        x = rng.normal(size=(40, 3)).astype(np.float32)
        y = (x[:, 0] + rng.normal(size=40) > 0).astype(np.int64)
        return NodeData(x, rng.integers(40, size=(2, 60)), y, masks={split: np.ones(40, bool)}, name=name)
    graphs = graph("a", "train"), graph("b", "ood_val"), graph("c", "ood_test"), graph("d", "ood_test")
    return Dataset(graphs, ("no", "yes"), "roc_auc", one_logit=True)

class Plain(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x, edge_index):
        return +self.linear(x)

@hookimpl
def register_datasets(register):
    register("Several", four_graphs)

@hookimpl
def register_backbones(register):
    register("Plain", Plain)
"""


def train(dataset, **flags):
    return good_backbones.run(dataset=dataset, **{"max_epoch": 8, "dim_hidden": 16, **flags})


def written(run_dir, *flags):
    assert invoke(["predict", str(run_dir), "--to", "out.csv", *map(str, flags)]) == 0
    return pd.read_csv("out.csv", dtype=str, keep_default_na=False)


def probabilities(table):
    return table.filter(regex="^p_").astype(float).to_numpy()


def accuracies(table):
    scored = table[table["split"] != ""]
    return (scored["prediction"] == scored["label"]).groupby(scored["split"]).mean().to_dict()


def reported(scores):
    return {split: score for split, score in scores.items() if score is not None and split != "gap"}


@pytest.mark.parametrize(
    "flags",
    [
        {"dataset": EXAMPLE, "domain": "year"},
        {"dataset": EXAMPLE, "backbone": "GCN", "ood_alg": "DANN", "regularizer": "Mahalanobis"},
        {"dataset": EXAMPLE, "backbone": "MGAT", "set": "regularizer.Mahalanobis=false"},
        {"dataset": "SpuriousSBM", "backbone": "GCN", "norm": "PairNorm", "sampler": "saint", "max_epoch": 1},
    ],
)
def test_predictions_reproduce_the_reported_scores(flags, capsys):
    (run,) = train(**flags).runs
    table = written(run.dir)
    assert accuracies(table) == pytest.approx(reported(run.scores), abs=1e-12)
    np.testing.assert_allclose(probabilities(table).sum(axis=1), 1)
    assert "now scores" not in capsys.readouterr().err


def test_select_takes_the_other_checkpoint():
    (run,) = train(EXAMPLE, domain="year", max_epoch=40).runs
    selected = json.loads(Path(run.dir, "result.json").read_text())["selected"]
    assert selected["ood_val"]["epoch"] != selected["id_val"]["epoch"]
    assert accuracies(written(run.dir, "--select", "ood_val")) == pytest.approx(reported(selected["ood_val"]["scores"]))


def test_several_graphs_and_one_logit():
    Path("plugin.py").write_text(PLUGIN)
    (run,) = train("Several", plugin="plugin.py").runs
    table = predict(run.dir)
    assert table["id"].tolist() == [*range(40)] * 4
    for name in "cd":
        rows = table[table["graph"] == name]
        assert roc_auc_score(rows["label"] == "yes", rows["p_yes"]) == pytest.approx(run.graphs["ood_test"][name])


def test_an_edited_backbone_is_noticed(caplog):
    Path("plugin.py").write_text(PLUGIN)
    (run,) = train("Several", plugin="plugin.py", backbone="Plain", dim_hidden=None, max_epoch=40).runs
    Path("plugin.py").write_text(PLUGIN.replace("+self.linear", "- self.linear"))
    predict(run.dir)
    assert "now scores" in caplog.text
    Path("plugin.py").write_text(PLUGIN.replace("self.linear", "self.renamed"))
    with pytest.raises(UsageError, match="do not fit Plain"):
        predict(run.dir)


def test_several_seeds_are_averaged(capsys):
    first, second = train(save(), runs=2).runs
    table = written(Path(first.dir).parent)
    assert "mean of seeds 110, 207" in capsys.readouterr().out
    expected = (probabilities(predict(first.dir)) + probabilities(predict(second.dir))) / 2
    np.testing.assert_allclose(probabilities(table), expected)
    assert table["prediction"].tolist() == [("ant", "bee", "élan")[index] for index in expected.argmax(axis=1)]
    Path(second.dir, "result.json").unlink()
    written("runs", "--json")
    output = capsys.readouterr()
    assert json.loads(output.out)["seeds"] == [110]
    assert "seed207 is not finished" in output.err


def test_different_runs_are_never_mixed():
    (one,), (other,) = train(save()).runs, train(save(), lr=0.1, exp_round=2).runs
    with pytest.raises(UsageError, match="2 different runs"):
        predict("runs")
    shutil.move(other.dir, Path(one.dir).parent)
    with pytest.raises(UsageError, match="2 different runs"):
        predict(Path(one.dir).parent)


def test_ids_stay_as_they_are_and_formulas_stay_text():
    names = {"n6": "=1+1", "n7": "@SUM(A1)", "n8": "-2+3", "n9": "@ada", "n10": 'a,"b"', "n11": "+1e-5"}
    nodes = changed(changed(node_rows(), "id", lambda old: names.get(old, old)), "label", lambda old: "=" + old)
    table = written(train(save(nodes, "source,target\n007,NA\n")).runs[0].dir)
    expected = {"007", "7", "NA", "-5", "Zoë", "'=1+1", "'@SUM(A1)", "'-2+3", "@ada", 'a,"b"', "+1e-5"}
    assert expected <= set(table["id"])
    assert set(table["prediction"]) <= set(table["label"]) == {"'=ant", "'=bee", "'=élan"}


def test_another_table_without_labels_after_the_first_is_gone():
    (run,) = train(save(), domain="day").runs
    expected = probabilities(predict(run.dir))
    shutil.rmtree("graph")
    with pytest.raises(UsageError, match="is gone"):
        predict(run.dir)
    rows = [{"key": row["id"], **dict(reversed(row.items()))} for row in without(node_rows(), "label", "day")[::-1]]
    table = written(run.dir, "--dataset", save(without(rows, "id"), folder="other"), "--id_column", "key")
    np.testing.assert_allclose(probabilities(table), expected)
    assert not {"label", "split"} & set(table)


def test_faults_of_another_table():
    (run,) = train(save()).runs
    with pytest.raises(UsageError, match=r"no column 'score'.*trained with it"):
        predict(run.dir, save(without(node_rows(), "score"), folder="other"))
    gap = save(with_cell(with_cell(node_rows(), 0, "score", ""), 0, "label", "wasp"), edge_rows(), "other")
    with pytest.raises(UsageError, match=r"row 2, column 'score'.*--fill_missing"):
        predict(run.dir, gap)
    assert predict(run.dir, gap, fill_missing="mean").set_index("id")["label"]["007"] == "wasp"
    with pytest.raises(UsageError, match="applies to training only"):
        predict(run.dir, gap, set="dataset.directed=true")
    with pytest.raises(UsageError, match="and the run was trained on 10"):
        predict(run.dir, "SpuriousSBM")


def test_changed_training_data_is_noticed(capsys):
    (run,) = train(save()).runs
    save(node_rows()[::-1])
    assert len(predict(run.dir)) == 60
    save(with_cell(node_rows(), 0, "score", "5"))
    assert invoke(["predict", run.dir, "--to", "out.csv"]) == 2
    assert "has changed since the run" in capsys.readouterr().err
    assert not Path("out.csv").exists()


def test_a_run_from_a_gpu_predicts_on_a_cpu():
    (run,) = train(save()).runs
    expected, path = predict(run.dir), Path(run.dir, "result.json")
    record = json.loads(path.read_text())
    record["config"].update(device="cuda:7", gpu_idx=7)
    path.write_text(json.dumps(record))
    np.testing.assert_allclose(probabilities(predict(run.dir)), probabilities(expected), atol=1e-5)


def test_a_graph_in_memory_and_arrays_without_labels():
    generator = torch.Generator().manual_seed(0)
    fields = {
        "x": torch.randn(50, 4, generator=generator),
        "edge_index": torch.randint(50, (2, 90), generator=generator),
    }
    data = Data(**fields, y=torch.tensor([0, 1, 3, 3, 1] * 10))
    (run,) = train(data, set={"dataset.directed": False}).runs
    with pytest.raises(UsageError, match="passed in Python"):
        predict(run.dir)
    table = predict(run.dir, data)
    assert list(table.filter(regex="^p_")) == ["p_0", "p_1", "p_3"]
    assert accuracies(table) == pytest.approx(reported(run.scores))
    torch.save(Data(**fields), "new.pt")
    np.savez("new.npz", **{name: value.numpy() for name, value in fields.items()})
    for other in (Data(**fields), "new.pt", "new.npz"):
        np.testing.assert_allclose(probabilities(predict(run.dir, other)), probabilities(table))
    with pytest.raises(UsageError, match="not trained on tables"):
        predict(run.dir, save())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--to", "out.csv", "--select", "ood_val"], "no such checkpoint"),
        (["--to", "out.csv", "--set", "model.dim_hidden=3"], "fixed by training"),
        (["--to", "out.csv", "--fill_missing", "mean"], "applies to another graph"),
        (["--to", "out.xlsx"], "ends in .csv or .tsv"),
        (["--to", "graph/nodes.csv"], "not overwritten"),
        (["--to", "graph/nodes.csv/out.csv"], "Cannot write"),
    ],
)
def test_bad_usage(flags, message, capsys):
    assert invoke(["predict", train(save(), max_epoch=1).runs[0].dir, *flags]) == 2
    assert message in capsys.readouterr().err


def test_a_folder_without_runs(tmp_path):
    with pytest.raises(UsageError, match="no finished run"):
        predict(tmp_path)
