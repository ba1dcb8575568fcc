"""A learner works wherever a backbone's name does, or is refused by name."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from good_backbones import Learner, Output, UsageError, compare, diagnose, load, predict, run
from good_backbones.cli import invoke
from good_backbones.config import resolve_flags
from good_backbones.errors import OutOfTime
from good_backbones.registry import catalogue
from good_backbones.studies.plan import make_plan
from good_backbones.studies.spec import checked_study
from good_backbones.testing import checks_for
from good_backbones.training.experiment import run_config
from good_backbones_plugins.backbones.trees import Trees
from support.labels import as_frames, with_labels
from support.shifted import community_graph, saved, unlabelled, with_split
from support.third_party import add_component

GRAPH, OTHER = with_split(community_graph()), community_graph(seed=1)
TREES = {"backbone": "Trees", "exp_round": 1, "set": {"model.rounds": 15, "model.learning_rate": 0.3}}

CENTROIDS = '''
import torch

from good_backbones import Learner, Output, hookimpl


class Centroids(Learner):
    """The nearest mean of a class."""

    def learn(self, train, validation, seed):
        x = train.graph.x[train.nodes]
        return {"centres": torch.stack([x[train.y == one].mean(dim=0) for one in range(self.task.num_classes)])}

    def restore(self, state):
        self.register_buffer("centres", state["centres"])

    def forward(self, graph):
        return Output(self.task.from_class_logits(-torch.cdist(graph.x, self.centres)), graph.x)


@hookimpl
def register_backbones(register):
    register("Centroids", Centroids)
'''


class LeastSquares(Learner):
    """Regresses the classes on the features."""

    def learn(self, train, validation, seed):
        return {"weights": torch.linalg.lstsq(train.graph.x[train.nodes], torch.eye(3)[train.y]).solution}

    def restore(self, state):
        self.weights = state["weights"]

    def forward(self, graph):
        return Output(self.task.from_class_logits(graph.x @ self.weights[:, : self.task.num_classes]), graph.x)


def nearest_centres():
    train = GRAPH.masks["train"]
    centres = np.stack([GRAPH.x[train & (one == GRAPH.y)].mean(axis=0) for one in range(3)])
    return np.linalg.norm(OTHER.x[:, None] - centres, axis=2).argmin(axis=1)


def test_run_load_predict_and_diagnose():
    result = run(dataset=saved(GRAPH, "graph.npz"), target=saved(OTHER, "other.npz"), **TREES)
    folder = result.runs[0].dir
    model, table = load(folder), predict(folder, unlabelled(OTHER), unfamiliarity=True)
    assert (table["prediction"].astype(int) == OTHER.y).mean() == result.mean["ood_test"] > 0.8
    assert diagnose(folder, unlabelled(OTHER)).estimate.score == pytest.approx(result.mean["ood_test"], abs=0.15)
    (booster,) = model.module.boosters
    copy = lightgbm.Booster(model_str=booster.model_to_string())
    np.testing.assert_allclose(copy.predict(model.embed(OTHER)), model.predict_proba(OTHER), atol=1e-6)
    events = EventAccumulator(str(next(Path(folder).rglob("events.*")))).Reload()
    assert any("id_val" in tag for tag in events.Tags()["scalars"])
    assert json.loads((Path(folder) / "versions.json").read_text())["lightgbm"] == lightgbm.__version__
    again = run(config_path=str(Path(folder) / "config.yaml"))
    assert again.runs[0].dir == folder


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_other_tasks_from_tables(task):
    nodes, edges = as_frames(with_labels(task))
    result = run(dataset=(nodes, edges), task=task, label_column=["a", "b"], **TREES)
    table = predict(result.runs[0].dir, (nodes.drop(columns=["a", "b"]), edges))
    assert table["prediction_a"].corr(nodes["a"]) > 0.75 and table["prediction_b"].corr(nodes["b"]) > 0.75


def test_a_stopped_run_goes_on_without_learning_again(monkeypatch):
    def stop(seed, record):
        raise OutOfTime

    flags = {"dataset": saved(GRAPH, "graph.npz"), **TREES}
    expected = run(**flags, out="whole").mean
    with pytest.raises(OutOfTime):
        run_config(resolve_flags(flags), on_epoch=stop)
    monkeypatch.delattr(Trees, "fit_rows")
    assert run(**flags).mean == expected


def test_each_adaptation_works_or_is_refused_before_training():
    flags = {**TREES, "dataset": saved(GRAPH, "graph.npz")}
    for name in [*catalogue().names("adaptation"), ["PriorShift", "Tent"]]:
        if name in ("PriorShift", "LAME", "A2GNN"):
            brief = {"adapt.A2GNN.steps": 20, "adapt.A2GNN.hops": 1, "adapt.A2GNN.weight": 0} if name == "A2GNN" else {}
            assert run(**{**flags, "set": flags["set"] | brief}, adapt=name).mean["ood_test"] > 0.7
        else:
            with pytest.raises(UsageError, match=f"{name if isinstance(name, str) else name[-1]} cannot adapt"):
                run(**flags, adapt=name, out="refused")
    assert not Path("refused").exists()


@pytest.mark.parametrize(
    ("flag", "value"), [("ood_alg", "VREx"), ("regularizer", "DropEdge"), ("norm", "PairNorm"), ("sampler", "saint")]
)
def test_what_needs_gradients_is_refused(flag, value):
    for command in (run, compare):
        with pytest.raises(UsageError, match=f"Trees is not trained by gradients, so it cannot use --{flag}"):
            command(backbone="Trees", **{flag: value})


def test_a_study_trains_trees_once_whatever_the_optimiser():
    axes = {"backbones": ["MLP", "Trees"], "algorithms": ["ERM", "VREx"], "options": {"lr": [0.01, 0.02]}}
    cells = make_plan(checked_study({**axes, "settings": {"norm": "PairNorm", "sampler": "saint"}}), Path()).cells
    assert [cell.labels.backbone for cell in cells] == ["MLP"] * 4 + ["Trees"]
    assert [cell.config().train.sampler for cell in cells] == ["saint"] * 4 + ["full"]


def test_a_comparison_skips_what_needs_gradients(caplog):
    grid = {"backbone": ["Trees", "RankedLinear"], "ood_alg": ["ERM", "VREx"]}
    report = compare(**grid, dataset=GRAPH, set=TREES["set"], exp_round=1, max_epoch=2, out="study")
    assert not report.failed and sorted(report.to_frame()["backbone"]) == ["RankedLinear", "Trees"]
    assert "gradients: Trees + VREx; RankedLinear + VREx." in caplog.text
    assert "train.max_epoch does not apply" in caplog.text
    assert invoke(["report", "study"]) == 0


def test_the_commands(capsys):
    assert invoke(["list", "backbones"]) == 0
    assert "ranks=false" in capsys.readouterr().out
    assert invoke(["bench", "--backbone", "Trees"]) == 2
    assert "Trees" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["Centroids", "Trees"])
def test_a_third_partys_learner_and_one_that_has_a_built_ins_name(name, caplog):
    Path("mine.py").write_text(CENTROIDS.replace('"Centroids"', f'"{name}"'))
    with caplog.at_level(logging.WARNING):
        result = run(dataset=saved(GRAPH, "graph.npz"), backbone=name, plugin="mine.py", exp_round=1)
    assert ("hides the built-in one" in caplog.text) == (name == "Trees")
    np.testing.assert_array_equal(predict(result.runs[0].dir, OTHER)["prediction"].astype(int), nearest_centres())
    assert invoke(["check", name, "--plugin", "mine.py"]) == 0
    with pytest.raises(UsageError, match=f"{name} is for classification"):
        run(dataset=with_labels("regression"), backbone=name, plugin="mine.py")


def test_a_class_passed_in_python():
    graph = replace(GRAPH, edge_weight=np.linspace(1, 2, GRAPH.edge_index.shape[1]))
    result = run(dataset=graph, backbone=LeastSquares, exp_round=1)
    assert "LeastSquares ignores the edge weights of this graph." in result.notes
    assert isinstance(load(result.runs[0].dir).module, LeastSquares) and result.mean["ood_test"] > 0.7


class Pickled(LeastSquares):
    def learn(self, train, validation, seed):
        return {**super().learn(train, validation, seed), "more": [np.zeros(2)]}


class Forgetful(LeastSquares):
    scale = 1

    def learn(self, train, validation, seed):
        self.scale = 2
        return super().learn(train, validation, seed)

    def forward(self, graph):
        return super().forward(graph.with_features(self.scale * graph.x))


class Unseeded(LeastSquares):
    def learn(self, train, validation, seed):
        noise = torch.tensor(np.random.default_rng().normal(0, 0.05, (11, 3))).float()
        return {"weights": super().learn(train, validation, seed)["weights"] + noise}


class Ordered(LeastSquares):
    def forward(self, graph):
        return super().forward(graph.with_features(graph.x + 0.1 * graph.x.roll(1, 0)))


class Misshapen(LeastSquares):
    def forward(self, graph):
        return Output(super().forward(graph).logits, graph.x[:5])


class Backwards(LeastSquares):
    def restore(self, state):
        self.weights = -state["weights"]


@pytest.mark.parametrize(
    ("learner", "check"),
    [
        (Pickled, "no_pickle"),
        (Forgetful, "restore_is_complete"),
        (Unseeded, "repeatable"),
        (Ordered, "permutation_equivariance"),
        (Misshapen, "shapes"),
        (Backwards, "learns"),
    ],
)
def test_each_check_finds_its_fault(learner, check, monkeypatch):
    add_component(monkeypatch, "backbone", "Sound", LeastSquares)
    add_component(monkeypatch, "backbone", "Faulty", learner)
    outcomes = [one.outcome().status for name in ("Sound", "Faulty") for one in checks_for(name) if one.name == check]
    assert outcomes == ["passed", "failed"]


def test_a_state_that_would_need_a_pickle_is_named():
    with pytest.raises(UsageError, match=r"ndarray as state\['more'\]\[0\]"):
        run(dataset=GRAPH, backbone=Pickled)
