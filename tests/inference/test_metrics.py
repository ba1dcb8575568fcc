import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn import metrics as sk

from good_backbones import Dataset, NodeData, Predictions, Task, predict, run
from good_backbones.evaluation.calibration import calibrate
from good_backbones.registry import catalogue
from support.graphs import SMALL, several_graphs, trained, trainer_for
from support.studies import as_json


def calibration_error(y, p):
    confidence, right = p.max(axis=1), p.argmax(axis=1) == y
    bins = [(low / 15 <= confidence) & (confidence < (low + 1) / 15 + (low == 14)) for low in range(15)]
    return sum(one.mean() * abs(confidence[one].mean() - right[one].mean()) for one in bins if one.any())


def one_against_rest(score):
    return lambda y, p: score(y, p[:, 1]) if p.shape[1] == 2 else score(np.eye(p.shape[1])[y], p)


REFERENCES = {
    "accuracy": lambda y, p: sk.accuracy_score(y, p.argmax(axis=1)),
    "balanced_accuracy": lambda y, p: sk.balanced_accuracy_score(y, p.argmax(axis=1)),
    "macro_f1": lambda y, p: sk.f1_score(y, p.argmax(axis=1), average="macro"),
    "roc_auc": one_against_rest(sk.roc_auc_score),
    "average_precision": one_against_rest(sk.average_precision_score),
    "log_loss": sk.log_loss,
    "calibration_error": calibration_error,
}


def sample(classes, count=400, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(classes, count, p=softmax(np.arange(classes) / 2))
    logits = rng.standard_normal((count, classes)) + np.eye(classes)[y]
    logits[: count // 4] = logits[0]  # ties
    return Predictions(logits, y)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("name", REFERENCES)
def test_against_scikit_learn(name, classes):
    one = sample(classes)
    assert catalogue().metric(name).score(one) == pytest.approx(REFERENCES[name](one.y, softmax(one.logits, axis=1)))


def test_by_class():
    one, metric = sample(4), catalogue().metric
    hot = np.eye(4)[one.y]
    assert metric("accuracy").by_class(one) == pytest.approx(sk.recall_score(one.y, one.classes, average=None))
    assert metric("macro_f1").by_class(one) == pytest.approx(sk.f1_score(one.y, one.classes, average=None))
    assert metric("roc_auc").by_class(one) == pytest.approx(sk.roc_auc_score(hot, one.probabilities, average=None))
    assert np.isnan(metric("accuracy").by_class(one[one.y != 2])[2])


@pytest.mark.parametrize("name", ["accuracy", "macro_f1", "log_loss"])
def test_the_standard_error_is_the_spread_over_fresh_draws(name):
    metric, many = catalogue().metric(name), sample(3, 200_000)
    draws = [many[np.random.default_rng(seed).integers(len(many), size=3000)] for seed in range(150)]
    assert metric.standard_error(draws[0]) == pytest.approx(np.std([metric.score(one) for one in draws]), rel=0.2)


def test_the_temperature_has_the_lowest_log_loss():
    one = sample(4, 4000)
    one = Predictions(3 * one.logits, one.y)
    best = minimize_scalar(
        lambda t: sk.log_loss(one.y, softmax(one.logits / t, axis=1)), bounds=(0.5, 20), method="bounded"
    )
    assert calibrate(one).temperature == pytest.approx(best.x, rel=0.01)


def test_a_result_holds_what_the_predictions_give(capsys):
    sets = [word for key, value in SMALL.items() for word in ("--set", f"{key}={value}")]
    result = as_json(capsys, "run", "--max_epoch", 8, "--metric", "Macro-F1", *sets)
    (one,) = result["runs"]
    assert (result["metric"], result["saw"], one["unadapted"]) == ("macro_f1", "source", None)
    for split, rows in predict(one["dir"]).query("split != ''").groupby("split"):
        y, p = rows["label"].astype(int), rows.filter(like="p_").to_numpy()
        if y.nunique() == p.shape[1]:
            assert one["metrics"][split] == pytest.approx(
                {k: f(y.to_numpy(), p) for k, f in REFERENCES.items()}, abs=1e-5
            )
        assert one["scores"][split] == one["metrics"][split]["macro_f1"]
    widths = {name: high - low for name, (low, high) in one["intervals"].items()}
    assert widths["gap"] > max(widths["id_test"], widths["ood_test"]) > 0
    assert np.mean(one["intervals"]["gap"]) == pytest.approx(one["scores"]["gap"])


def test_groups_are_years_or_graphs():
    rng = np.random.default_rng(0)
    y, year = np.arange(600) % 2, 2000 + np.arange(600) // 60
    x = (rng.standard_normal((600, 4)) + y[:, None] * np.where(year == 2009, -2, 2)[:, None]).astype(np.float32)
    data = NodeData(x, np.stack([np.arange(600)] * 2), y, columns={"year": year})
    (one,) = run(dataset=data, domain="year", backbone="MLP", max_epoch=30).runs
    rows = predict(one.dir, data)
    right = (rows["prediction"] == rows["label"]).groupby(year).mean()
    assert one.groups == {str(at): {"score": pytest.approx(right[at]), "nodes": 60} for at in (2008, 2009)}
    assert one.worst_group == "2009"
    (one,) = run(dataset=several_graphs(), max_epoch=3).runs
    assert {name: group["score"] for name, group in one.groups.items()} == one.graphs["ood_test"]


def test_a_metric_where_lower_is_better_chooses_its_lowest_epoch():
    trainer = trained(metric="log_loss", max_epoch=25, lr=0.1)
    losses = [record["scores"]["id_val"] for record in trainer.history]
    assert trainer.selections["id_val"].epoch == 1 + np.argmin(losses) != 1 + np.argmax(losses)


def test_selection_and_patience_by_loss():
    by_loss = trained(max_epoch=60, lr=0.1, patience=5, options={"train.select_by": "loss"})
    same = trained(max_epoch=60, lr=0.1, patience=5, metric="log_loss")
    assert len(by_loss.history) == len(same.history) < 60
    assert by_loss.selections["id_val"].epoch == same.selections["id_val"].epoch
    assert by_loss.chosen("id_val")["scores"]["id_val"] == same.chosen("id_val")["metrics"]["id_val"]["accuracy"]


@pytest.mark.parametrize("one_logit", [False, True])
def test_balanced_weights_give_the_mean_of_the_classes_losses(one_logit):
    y = (np.arange(100) % 10 == 0).astype(np.int64)
    masks = {"train": np.arange(100) < 70, "id_val": np.arange(100) >= 70}
    data = Dataset.of(
        NodeData(np.eye(100, 4, dtype=np.float32), np.zeros((2, 0), np.int64), y, masks=masks), one_logit=one_logit
    )
    batch = trainer_for(data=data, options={"train.class_weight": "balanced"}).batch
    logits = torch.randn(100, 2 - one_logit)
    plain = F.cross_entropy(Task(2, one_logit=one_logit).class_logits(logits)[:70], batch.y, reduction="none")
    torch.testing.assert_close(
        batch.losses(logits).mean(), (plain[batch.y == 0].mean() + plain[batch.y == 1].mean()) / 2
    )
