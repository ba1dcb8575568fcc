import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import spearmanr
from sklearn import metrics as sk

from good_backbones import Multilabel, Regression, UsageError, compare, load, predict, run
from good_backbones.cli import invoke
from good_backbones.registry import catalogue
from good_backbones.testing import checks_for
from support.labels import as_frames, with_labels
from support.studies import as_json

SMALL = {"dim_hidden": 16, "backbone": "GraphSAGE", "lr": 0.03}
REFERENCES = {
    "regression": {
        "mae": sk.mean_absolute_error,
        "rmse": lambda y, p: sk.mean_squared_error(y, p) ** 0.5,
        "r2": sk.r2_score,
        "spearman": lambda y, p: spearmanr(y, p)[0],
    },
    "multilabel": {
        "roc_auc": sk.roc_auc_score,
        "average_precision": sk.average_precision_score,
        "macro_f1": lambda y, p: sk.f1_score(y, p > 0.5),
        "log_loss": sk.log_loss,
    },
}
TASKS = list(REFERENCES)
SERVING = {"ERM", "IRM", "VREx", "GroupDRO", "Coral", "DANN", "Mixup", "EERM", "DropEdge", "SWAD"}


def written(dataset, folder):
    Path(folder).mkdir()
    for name, frame in zip(("nodes", "edges"), as_frames(dataset), strict=True):
        frame.to_csv(f"{folder}/{name}.csv", index=False)
    return folder


def cells(rows, task):
    """For each label, its known values and their predictions."""
    value = "p" if task == "multilabel" else "prediction"
    return [rows[[f"label_{name}", f"{value}_{name}"]].dropna().to_numpy().T for name in "ab"]


@pytest.mark.parametrize("task", TASKS)
def test_from_a_table_to_predictions_that_give_the_reported_scores(task, capsys):
    old, new = (written(with_labels(task, seed=seed), name) for seed, name in enumerate(("old", "new")))
    flags = ["--task", task, "--label_column", "a", "--label_column", "b", "--backbone", "GraphSAGE", "--runs", 2]
    result = as_json(capsys, "run", "--dataset", old, *flags, "--max_epoch", 40, "--dim_hidden", 16, "--lr", 0.03)
    first = result["runs"][0]
    assert result["metric"] == next(iter(REFERENCES[task]))
    rows = predict(first["dir"]).query("split == 'id_test'")
    expected = {name: np.mean([f(*one) for one in cells(rows, task)]) for name, f in REFERENCES[task].items()}
    if task == "multilabel":
        y, p = np.hstack(cells(rows, task))
        expected["micro_f1"] = sk.f1_score(y, p > 0.5)
        assert (rows["prediction_a"] == (rows["p_a"] > 0.5)).all()
    assert first["metrics"]["id_test"] == pytest.approx(expected, rel=1e-4)
    assert expected.get("r2", expected.get("roc_auc")) > 0.8 and not result["notes"]

    printed = as_json(capsys, "predict", "runs", "--dataset", new, "--to", "new.csv")
    table, score = pd.read_csv("new.csv"), REFERENCES[task][result["metric"]]
    assert printed["scores"] == {result["metric"]: pytest.approx(np.mean([score(*one) for one in cells(table, task)]))}
    each = [load(one["dir"]).predict_proba(new) for one in result["runs"]]
    np.testing.assert_allclose(table.filter(regex="^p_" if task == "multilabel" else "^prediction"), np.mean(each, 0))


def test_one_number_has_a_plain_column():
    nodes, edges = as_frames(with_labels("regression", missing=0))
    folder = run(dataset=(nodes.drop(columns="b"), edges), task="regression", label_column="a", max_epoch=2).runs[0].dir
    assert list(predict(folder)) == ["id", "prediction", "label", "split"]


@pytest.mark.parametrize("task", [Regression(2, "rmse"), Regression(2), Multilabel(2)])
def test_a_missing_label_has_no_loss_and_no_gradient(task):
    logits, y = torch.randn(3, 2, requires_grad=True), torch.tensor([[1, np.nan], [0, 1], [np.nan, 0]])
    losses = task.losses(logits, y)
    whole = task.cell_losses(logits, y.nan_to_num(7))
    torch.testing.assert_close(losses, torch.stack([whole[0, 0], whole[1].mean(), whole[2, 1]]))
    assert (torch.autograd.grad(losses.sum(), logits)[0] == 0).equal(y.isnan())


def test_balanced_labels_weigh_their_yeses_as_much_as_their_noes():
    y = np.float32([[1, 0], [0, 0], [0, 1], [0, 1]])
    losses = Multilabel(2).balanced(y).cell_losses(torch.zeros(4, 2), torch.tensor(y)).numpy()
    np.testing.assert_allclose([(losses * y).sum(0), (losses * (1 - y)).sum(0)], 2 * np.log(2), rtol=1e-6)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("kind", ["algorithm", "regularizer", "adaptation"])
def test_each_method_works_or_is_refused_by_name_before_training(task, kind):
    flag = {"algorithm": "ood_alg", "regularizer": "regularizer", "adaptation": "adapt"}[kind]
    for name in catalogue().names(kind):
        train = partial(run, dataset=with_labels(task, 160), **SMALL, **{flag: name}, max_epoch=3, out=name)
        if name in SERVING or "Energy" in name or (kind == "regularizer" and name != "Consistency"):
            assert np.isfinite(train().mean["ood_test"])
        else:
            cause = (
                "whole graphs" if name in ("GSAT", "DIR", "CIGA") else f"classification, and cannot be used for {task}"
            )
            with pytest.raises(UsageError, match=f"{name} is for {cause}"):
                train()
            assert not Path(name).exists()


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("sampler", ["saint", "neighbor"])
def test_sampled_training_learns(task, sampler):
    result = run(dataset=with_labels(task), **SMALL, sampler=sampler, train_bs=64, max_epoch=8, ood_alg="VREx")
    assert result.metrics["ood_test"]["r2" if task == "regression" else "roc_auc"] > 0.7


@pytest.mark.parametrize(
    ("task", "flags", "words"),
    [
        ("regression", {"metric": "accuracy"}, "accuracy does not apply to regression"),
        ("multilabel", {"metric": "mae"}, "mae does not apply to multilabel"),
        ("regression", {"set": {"train.class_weight": "balanced"}}, "regression has none"),
        ("regression", {"positive_class": "a"}, "regression has none"),
        ("regression", {"task": "regresion"}, "Did you mean 'regression'"),
    ],
)
def test_what_does_not_apply_is_refused(task, flags, words):
    with pytest.raises(UsageError, match=words):
        run(dataset=with_labels(task, 80), **flags)


def test_amounts_are_no_yeses_and_noes():
    with pytest.raises(UsageError, match=r"'b' has the value 0.01.*--task regression"):
        run(dataset=as_frames(with_labels("regression", 80)), task="multilabel", label_column=["a", "b"])


def test_a_model_that_learns_nothing_gets_a_note():
    data = with_labels("regression")
    np.random.default_rng(0).shuffle(data.graphs[0].y)
    assert any("not clearly better than that of a constant" in note for note in run(dataset=data, max_epoch=5).notes)


def test_a_study_ranks_the_lowest_error_first():
    report = compare(dataset=with_labels("regression"), lr=[1e-6, 0.03], backbone="MLP", max_epoch=20, runs=2, jobs=1)
    (table,) = report.to_dict()["tables"]
    best = min(table["rows"], key=lambda row: row["rank"])
    assert "0.03" in json.dumps(best["options"]) and table["metric_facts"]["title"] == "MAE"
    assert "Always answering the typical label" in report._repr_html_()


COUNTS = '''
import numpy as np
import torch.nn.functional as F

from good_backbones import Regression, UsageError, hookimpl


class Counts(Regression):
    """Whole numbers, with a Poisson loss."""

    @classmethod
    def check_labels(cls, y, names):
        if (y < 0).any():
            raise UsageError("A count cannot be negative.")

    def cell_losses(self, outputs, y):
        return F.poisson_nll_loss(outputs, y, reduction="none")

    def decode(self, logits):
        return logits.exp()

    def encode(self, values):
        return values.log()


@hookimpl
def register_tasks(register):
    register("counts", Counts)
'''


def test_a_new_kind_of_label_is_one_class(capsys):
    Path("counts.py").write_text(COUNTS)
    nodes, edges = as_frames(with_labels("multilabel", 800))
    rate = np.exp(1 + 2 * nodes[["x0", "x3", "x6"]].mean(axis=1))
    nodes = nodes.drop(columns=["a", "b"]).assign(label=np.random.default_rng(0).poisson(rate))
    flags = {"task": "counts", "plugin": "counts.py", "ood_alg": "VREx", "ood_param": 0.01, "domain": "degree"}
    result = run(dataset=(nodes, edges), **flags, **SMALL, max_epoch=80)
    table = predict(result.runs[0].dir, (nodes.drop(columns="label"), edges))
    assert table["prediction"].min() > 0 and (table["prediction"] / rate).median() == pytest.approx(1, abs=0.15)
    assert np.corrcoef(table["prediction"], rate)[0, 1] > 0.9
    with pytest.raises(UsageError, match="cannot be negative"):
        run(dataset=(nodes.assign(label=nodes["label"] - 1), edges), **flags)
    assert invoke(["check", "counts", "--plugin", "counts.py"]) == 0
    Path("counts.py").write_text(COUNTS.replace("values.log()", "values"))
    assert invoke(["check", "counts", "--plugin", "counts.py"]) == 1


@pytest.mark.parametrize("task", TASKS)
def test_the_checks_take_a_task(task):
    assert {check.outcome().status for check in checks_for("VREx", task=task)} == {"passed"}
    assert f"cannot be used for {task}" in checks_for("CIA", task=task)[0].outcome().reason
