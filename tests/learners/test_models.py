"""Trees against LightGBM called directly, and RankedLinear against scikit-learn."""

from dataclasses import replace
from types import SimpleNamespace

import lightgbm
import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.class_weight import compute_sample_weight
from torch.testing import assert_close

from good_backbones import Dataset, NodeData, Regression, load, run
from good_backbones.config import resolve_flags
from good_backbones.evaluation.problem import Problem
from good_backbones.training.learning import Learning
from good_backbones_plugins.backbones import trees
from good_backbones_plugins.backbones.aggregates import aggregates
from support.labels import with_labels
from support.payments import payments
from support.shifted import community_graph, scrambled, with_split
from support.third_party import add_component

QUICK = {"model.rounds": 40, "model.patience": 3, "model.learning_rate": 0.3, "model.leaves": 7, "model.leaf_size": 3}
GRAPH = with_split(community_graph(400, shares=(3, 1, 1)))


def learnt(dataset, backbone="Trees", seed=0, **settings):
    """The model, and its logits on the last graph."""
    settings = {**(QUICK if backbone == "Trees" else {}), **settings}
    problem = Problem(dataset, torch.device("cpu"))
    learning = Learning(resolve_flags({"backbone": backbone, "set": settings}), problem, seed)
    learning.learn("id_val")
    model = learning.best("id_val")[0]
    return model, model.evaluate_logits(problem.subsets[-1].graph)


def inputs_of(dataset, ranks=False):
    return aggregates(Problem(dataset, torch.device("cpu")).batch.graph, range(9), ranks)


def by_lightgbm(dataset, y, weight=None, **objective):
    x, masks = inputs_of(dataset), dataset.graphs[0].masks
    train, validation = (
        lightgbm.Dataset(x[rows], y[rows], weight=None if weight is None else weight[rows])
        for rows in (masks[split] & ~np.isnan(y) for split in ("train", "id_val"))
    )
    settings = {"eta": 0.3, "num_leaves": 7, "min_data": 3, "lambda": 1, "subsample": 0.8, "subsample_freq": 1}
    stop = lightgbm.early_stopping(3, verbose=False)
    settings = {**settings, **objective, "seed": 0, "verbosity": -1, "num_threads": 1}
    booster = lightgbm.train(settings, train, 40, [validation], callbacks=[stop])
    assert booster.best_iteration < 40
    return booster.predict(x)


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize(("classes", "one_logit"), [(3, False), (2, False), (2, True)])
def test_classes(classes, one_logit, balanced):
    y = GRAPH.y.clip(max=classes - 1)
    dataset = Dataset.of(replace(GRAPH, y=y), one_logit=one_logit)
    model, logits = learnt(dataset, **({"train.class_weight": "balanced"} if balanced else {}))
    counts = np.bincount(y[GRAPH.masks["train"]])
    weight = (counts.mean() / counts)[y] if balanced else None
    objective = {"objective": "multiclass", "num_class": 3} if classes == 3 else {"objective": "binary"}
    expected = by_lightgbm(dataset, y, weight, **objective)
    np.testing.assert_allclose(model.task.decode(logits)[:, 1 if classes == 2 else slice(None)], expected, atol=1e-5)


@pytest.mark.parametrize(("metric", "objective"), [("mae", "l1"), ("rmse", "l2")])
def test_numbers_with_missing_cells(metric, objective):
    dataset = replace(with_labels("regression"), metric=metric)
    (model, logits), (graph,) = learnt(dataset), dataset.graphs
    for y, predicted in zip(graph.y.T.astype(float), model.task.decode(logits.double()).T, strict=True):
        centre, spread = (of(y[graph.masks["train"]]) for of in (np.nanmean, np.nanstd))
        expected = by_lightgbm(dataset, (y - centre) / spread, objective=objective)
        np.testing.assert_allclose((predicted - centre) / spread, expected, atol=1e-4)


@pytest.mark.parametrize("balanced", [False, True])
def test_several_labels_with_missing_cells(balanced):
    dataset = replace(with_labels("multilabel"), metric="roc_auc")
    _, logits = learnt(dataset, **({"train.class_weight": "balanced"} if balanced else {}))
    for y, predicted in zip(dataset.graphs[0].y.T, logits.sigmoid().T, strict=True):
        share = np.nanmean(y[dataset.graphs[0].masks["train"]], dtype=float)
        weight = 0.5 / np.where(y == 1, share, 1 - share) if balanced else None
        np.testing.assert_allclose(predicted, by_lightgbm(dataset, y, weight, objective="binary"), atol=1e-5)


class Counts(Regression):
    def cell_losses(self, outputs, y):
        return F.poisson_nll_loss(outputs, y, reduction="none")


class UpperQuartile(Regression):
    def cell_losses(self, outputs, y):
        return torch.maximum(0.75 * (errors := self.encode(y) - outputs), -0.25 * errors)


@pytest.mark.parametrize("backbone", ["Trees", "RankedLinear"])
def test_a_plugins_loss_is_the_one_that_is_minimised(backbone, monkeypatch):
    graph, rng = with_split(community_graph(1200)), np.random.default_rng(0)
    rates = np.exp(graph.x[:, :2].clip(-1, 1) + np.array([1, 7]))
    y = np.where(rng.random(rates.shape) < 0.2, np.nan, rng.poisson(rates))
    add_component(monkeypatch, "task", "counts", Counts)
    _, logits = learnt(Dataset.of(replace(graph, y=y), task="counts", metric="mae"), backbone)
    assert (np.median(np.abs(logits.numpy() - np.log(rates)), axis=0) < 0.25).all()
    add_component(monkeypatch, "task", "quartile", UpperQuartile)
    y = graph.x[:, 0] + rng.normal(size=1200)
    model, logits = learnt(Dataset.of(replace(graph, y=y), task="quartile", metric="mae"), backbone)
    assert (y < model.task.decode(logits).numpy()[:, 0]).mean() == pytest.approx(0.75, abs=0.07)


@pytest.mark.parametrize("backbone", ["Trees", "RankedLinear"])
def test_a_class_that_training_lacks_is_never_predicted_and_spoils_no_other(backbone):
    y = np.where(GRAPH.y == 2, 3, GRAPH.y)
    y[np.flatnonzero(GRAPH.masks["id_val"])[0]] = 2
    _, logits = learnt(Dataset.of(replace(GRAPH, y=y)), backbone)
    assert logits.softmax(dim=1)[:, 2].max() < 0.01 and (logits.argmax(dim=1).numpy() == y).mean() > 0.85


@pytest.mark.parametrize("backbone", ["Trees", "RankedLinear"])
def test_labels_that_training_or_validation_hardly_has(backbone):
    dataset = replace(with_labels("multilabel"), metric="roc_auc")
    (graph,) = dataset.graphs
    y = graph.y.copy()
    y[graph.masks["id_val"], 0], y[graph.masks["train"], 1] = np.nan, 0
    _, logits = learnt(replace(dataset, graphs=(replace(graph, y=y),)), backbone)
    assert ((logits[:, 0] > 0).numpy() == y[:, 0])[~np.isnan(y[:, 0])].mean() > 0.8
    assert logits.isfinite().all() and logits[:, 1].sigmoid().max() < 0.01


def test_a_seed_gives_one_model_whatever_the_test_labels():
    first = learnt(Dataset.of(GRAPH))[1]
    assert not first.equal(learnt(Dataset.of(GRAPH), seed=2**32 - 1)[1])
    assert first.equal(learnt(Dataset.of(scrambled(GRAPH, "id_test", "ood_val", "ood_test")))[1])


@pytest.mark.parametrize(("platform", "threads"), [("linux", 2), ("darwin", 1)])
def test_threads_follow_torchs_but_on_macos(platform, threads, monkeypatch):
    monkeypatch.setattr(trees, "_VALUES_PER_THREAD", 1)
    monkeypatch.setattr(trees, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    model, _ = learnt(Dataset.of(GRAPH), **{"model.rounds": 1, "model.leaves": 2})
    assert model.boosters[0].params["num_threads"] == threads


def test_a_few_labels_are_enough_to_split():
    masks = {**GRAPH.masks, "train": GRAPH.masks["train"] & (np.arange(400) < 70)}
    _, logits = learnt(Dataset.of(replace(GRAPH, masks=masks)), **{"model.leaf_size": 20})
    assert (logits.argmax(dim=1).numpy() == GRAPH.y).mean() > 0.7


def test_the_linear_model_is_logistic_or_ridge_regression():
    dataset, train = Dataset.of(GRAPH), GRAPH.masks["train"]
    x, y = inputs_of(dataset, ranks=True).astype(float), GRAPH.y[train]
    logistic = LogisticRegression(C=0.5, tol=1e-8, max_iter=1000).fit(x[train], y, compute_sample_weight("balanced", y))
    _, logits = learnt(dataset, "RankedLinear", **{"model.l2": 2, "train.class_weight": "balanced"})
    np.testing.assert_allclose(logits.softmax(dim=1), logistic.predict_proba(x), atol=2e-3)
    y = GRAPH.x[:, 0] ** 3
    model, logits = learnt(Dataset.of(replace(GRAPH, y=y), task="regression", metric="rmse"), "RankedLinear")
    expected = Ridge(alpha=0.5).fit(x[train], y[train]).predict(x)
    np.testing.assert_allclose(model.task.decode(logits)[:, 0], expected, atol=2e-2)


@pytest.mark.parametrize(("backbone", "settings"), [("Trees", {"model.ranks": True}), ("RankedLinear", {})])
def test_ranks_ignore_the_scale_of_each_graph(backbone, settings):
    graphs = [with_split(community_graph(160, seed)) for seed in range(2)]
    scaled = [replace(graph, x=graph.x * factor) for graph, factor in zip(graphs, (64, 1 / 8), strict=True)]
    assert_close(*(learnt(Dataset.of(*some), backbone, **settings)[1] for some in (graphs, scaled)))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_of_wide_features_those_that_matter_are_kept(form):
    rng = np.random.default_rng(0)
    x = (rng.random((400, 3000)) < (0.01 if form is sp.csr_matrix else 0.2)).astype(np.float32)
    x[:, [700, 2900]], x[:, 5] = rng.random((400, 2)) < 0.5, 2020
    partner = np.arange(400) ^ 4  # outside training
    y = (x[:, 700] + 2 * x[partner, 2900]).astype(int)
    graph = with_split(NodeData(form(x), np.stack([partner, np.arange(400)]), y))
    model, logits = learnt(Dataset.of(graph), **{"model.max_features": 4})
    assert {700, 2900} < set(model.columns) and (logits.argmax(dim=1).numpy() == y).all()
    assert "the 4 of the 3,000 features" in model.notes[0]


@pytest.mark.parametrize("backbone", ["Trees", "RankedLinear"])
def test_labels_that_show_only_in_the_edges(backbone):
    flags = {"dataset": payments(), "backbone": backbone, "exp_round": 1}
    settings = QUICK if backbone == "Trees" else {}
    assert run(**flags, set=settings).mean["id_test"] < 0.7
    result = run(**flags, set={**settings, "dataset.edge_features": "all"})
    nodes, edges = payments(seed=1)
    table = load(result.runs[0].dir).predict((nodes.drop(columns="label"), edges))
    assert result.mean["id_test"] > 0.9 and (table["prediction"] == nodes["label"]).mean() > 0.9
