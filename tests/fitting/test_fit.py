import json
import shutil
import signal
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from good_backbones import Dataset, UsageError, diagnose, fit, load, predict, run
from good_backbones.cli import invoke
from good_backbones.config import IN_MEMORY, resolve_flags
from good_backbones.evaluation.diagnosis.validation import source_profile
from good_backbones.evaluation.problem import Problem
from good_backbones.models import choosing
from good_backbones.models import fit as fitting
from good_backbones.models.adapting import reach_of
from good_backbones.models.policy import Policy
from good_backbones.training.trainer import Trainer
from support import ROOT
from support.shifted import community_graph, saved, scrambled, unlabelled, with_split
from support.studies import as_json

CANDIDATES = [one for one in Policy.current().candidates if one.features in ("any", "wide")]
SOURCE = replace(with_split(community_graph(800, noise=1.2, homophily=0.95)), env_id=None)
TARGET = community_graph(400, seed=1, noise=1.2, homophily=0.95)
FAINT = replace(TARGET, x=TARGET.x / 4)
"""The model is far less sure of it, and its class shares hold."""


def choices(result):
    tried = [{key: value for key, value in one.items() if key != "dir"} for one in result.tried]
    return tried, result.decisions, result.estimate, result.verdict, result.shifts


def test_target_labels_change_no_choice_estimate_or_prediction():
    variants = [
        (SOURCE, FAINT),
        (scrambled(SOURCE, "id_test", "ood_val", "ood_test"), scrambled(FAINT)),
        (SOURCE, unlabelled(FAINT)),
    ]
    first, *others = (fit(dataset=source, target=target, select="id_val") for source, target in variants)
    assert first.decisions[-1]["adaptation"] == "InfoMax"
    assert first.mean["ood_test"] > 0.8 > 0.5 > others[0].mean["ood_test"]
    assert others[1].mean["ood_test"] is None
    for other in others:
        assert choices(other) == choices(first)
        np.testing.assert_array_equal(*(load(one.runs[0].dir).predict_proba() for one in (first, other)))


def test_one_folder_serves_predict_diagnose_and_load(capsys):
    source, target = saved(SOURCE, "source.npz"), saved(FAINT, "target.npz")
    result = as_json(capsys, "fit", "--dataset", source, "--target", target, "--out", "fitted")
    assert (result["selection"], result["saw"]) == ("ood_val", "both")
    assert sum(one["weight"] for one in result["tried"]) == pytest.approx(1)
    assert all(one["for"] or one["against"] for one in result["tried"])
    Path(source).unlink()
    Path(target).rename("new.npz")
    shutil.move("fitted", "elsewhere")

    table = predict("elsewhere")
    right = (table["prediction"] == table["label"]).groupby(table["split"]).mean().to_dict()
    assert right == pytest.approx({split: score for split, score in result["mean"].items() if split != "gap"})
    own, anew = table.query("graph == 'target'"), predict("elsewhere", "new.npz")
    np.testing.assert_allclose(anew.filter(like="p_"), own.filter(like="p_"), atol=1e-5)
    assert anew.attrs["adapted_by"] == ["InfoMax"]
    for estimate in (anew.attrs["estimate"], as_json(capsys, "diagnose", "elsewhere")["estimate"]):
        assert estimate == pytest.approx(result["estimate"], abs=1e-6)
    assert own["confidence"].mean() == pytest.approx(result["estimate"]["score"], abs=0.01)
    assert load("elsewhere").embed(TARGET).shape in ((400, 32), (400, 64))
    assert list(Path(result["tried"][0]["dir"].replace("fitted", "elsewhere")).glob("events.out.tfevents.*"))
    with pytest.raises(UsageError, match="decides for itself"):
        predict("elsewhere", adapt="Tent")


def test_moved_class_shares_rule_out_info_max():
    target = community_graph(400, seed=1, shares=(8, 1, 1), noise=1.2, homophily=0.95)
    result = fit(dataset=SOURCE, target=replace(target, x=target.x / 2.5), select="id_val")
    assert result.decisions[-1]["adaptation"] != "InfoMax"
    assert result.mean["ood_test"] > 0.85


@pytest.mark.parametrize(("edges", "fitting_best"), [("across classes", "GraphSAGE"), ("at random", "MLP")])
def test_other_kinds_of_graph_get_their_candidates(edges, fitting_best):
    graph = community_graph(900, noise=0.8 if edges == "at random" else 2, homophily=0)
    if edges == "across classes":
        rng, ends = np.random.default_rng(0), np.repeat(np.arange(900), 8)
        starts = [rng.choice(np.flatnonzero(graph.y == (graph.y[end] + 1) % 3)) for end in ends]
        graph = replace(graph, edge_index=np.stack([starts, ends]))
    tried = {one["name"]: one for one in fit(dataset=replace(with_split(graph), env_id=None)).tried}
    assert tried[fitting_best]["weight"] > 2 * tried["Deep DGAT"]["weight"]
    assert tried["Deep DGAT"]["against"]


def test_vrex_is_used_where_a_simulated_shift_supports_it():
    result = fit(select="id_val")  # SpuriousSBM
    assert result.tried[-1]["weight"] == 1
    assert "and VREx won" in result.tried[-1]["for"][0]
    assert result.mean["ood_test"] > 0.6
    assert not fit(dataset=replace(SOURCE, env_id=np.arange(800) // 8 % 3)).tried[-1]["weight"]


def test_no_preset_of_a_data_set_reaches_a_candidate():
    plain, with_presets = (resolve_flags({"dataset": name}) for name in ("Photo", "TwitchE"))
    for candidate in CANDIDATES:
        first, second = (candidate.config(base).to_dict() for base in (plain, with_presets))
        assert {**first, "dataset": None} == {**second, "dataset": None}


def count_epochs(monkeypatch, after=lambda count: None):
    counted, run_epoch = [], Trainer.run_epoch

    def counting(trainer):
        counted.append(trainer.config.backbone.name)
        after(len(counted))
        return run_epoch(trainer)

    monkeypatch.setattr(Trainer, "run_epoch", counting)
    return counted


def test_it_resumes_after_a_kill_and_ends_as_one_that_never_stopped(monkeypatch):
    whole = fit(dataset=SOURCE, out="whole")
    counted = count_epochs(monkeypatch, lambda count: count == 20 and signal.raise_signal(signal.SIGTERM))
    with pytest.raises(KeyboardInterrupt):
        fit(dataset=SOURCE)
    with pytest.raises(UsageError, match="no finished fit"):
        predict("runs")
    for _ in range(2):
        resumed = fit(dataset=SOURCE)
        assert len(counted) == 15 * len(CANDIDATES)
    assert (choices(resumed), resumed.mean) == (choices(whole), whole.mean)


@pytest.mark.parametrize(("limit", "epochs", "used"), [(10, 8, 1), (50, 36, 2)])
def test_the_time_limit_gives_the_best_so_far_and_the_same_command_goes_on(monkeypatch, limit, epochs, used):
    counted = count_epochs(monkeypatch)
    monkeypatch.setattr(fitting.time, "time", lambda: 1000.0 + len(counted))  # a second an epoch
    result = fit(dataset=SOURCE, time_limit=limit)
    assert (len(counted), sum(bool(one["weight"]) for one in result.tried)) == (epochs, used)
    assert "time limit" in result.notes[-1]
    assert diagnose("runs").estimate.score == pytest.approx(result.estimate["score"])
    assert not any("time limit" in note for note in fit(dataset=SOURCE).notes)
    assert len(counted) == 15 * len(CANDIDATES)


def test_workers_give_the_same_fit():
    flags = {"dataset": saved(SOURCE, "g.npz"), "threads": 1}
    assert choices(fit(**flags, out="here")) == choices(fit(**flags, out="workers", jobs=1))


def test_seeds_are_averaged_and_an_edit_is_refused(capsys):
    assert invoke(["fit", "--dataset", saved(SOURCE, "g.npz"), "--runs", "2", "--metric", "macro_f1"]) == 0
    assert "% Deep DGAT" in capsys.readouterr().out
    files = sorted(Path("runs").rglob("fit.json"))
    np.testing.assert_allclose(
        load("runs").predict_proba(), np.mean([load(f.parent).predict_proba() for f in files], 0)
    )
    record = json.loads(files[0].read_text())
    record["tried"][0]["weight"] = 1
    files[0].write_text(json.dumps(record))
    with pytest.raises(UsageError, match=r"fit\.json was edited"):
        load("runs")


@pytest.mark.parametrize("flags", [{"backbone": "GCN"}, {"set": {"train.lr": 1}}, {"time_limit": 0}, {"adapt": "Tent"}])
def test_what_it_would_ignore_is_refused(flags):
    with pytest.raises(UsageError, match=r"itself|above 0"):
        fit(**flags)


def test_a_simulation_without_time_is_made_up_for(monkeypatch):
    evidence = choosing.supports_invariance
    with monkeypatch.context() as patch:
        patch.setattr(choosing, "supports_invariance", lambda *given: evidence(*given[:4], deadline=0.0))
        hurried = fit(select="id_val", set={"dataset.nodes": 1500})
    assert hurried.tried[-1]["cut_short"] and any("time limit" in note for note in hurried.notes)
    assert not fit(select="id_val", set={"dataset.nodes": 1500}).tried[-1]["cut_short"]


def test_the_estimate_of_several_graphs_is_their_mean():
    def scored(graph, name):
        return replace(graph, masks={"ood_test": np.ones(graph.num_nodes, bool)}, name=name)

    source = replace(SOURCE, masks={split: mask for split, mask in SOURCE.masks.items() if split != "ood_test"})
    easy, hard = community_graph(2000, 2, noise=1.2, homophily=0.95), community_graph(150, 3, noise=3, homophily=0.2)
    result = fit(dataset=Dataset.of(source, scored(easy, "easy"), scored(hard, "hard")), select="id_val")
    alone = [diagnose(result.runs[0].dir, graph).estimate.score for graph in (easy, hard)]
    assert result.estimate["score"] == pytest.approx(np.mean(alone), abs=1e-4) and result.verdict != "holds"


def test_a_metric_that_averages_over_classes_gets_answers_that_suit_it():
    graph = replace(with_split(community_graph(2400, shares=(6, 6, 1), noise=2.2, homophily=0.4)), env_id=None)
    data = Dataset.of(replace(graph, y=(graph.y == 2).astype(np.int64)), one_logit=True)
    plain, suited = (fit(dataset=data, metric=metric) for metric in ("accuracy", "balanced_accuracy"))
    assert suited.mean["ood_test"] > plain.metrics["ood_test"]["balanced_accuracy"] + 0.1
    table = predict(suited.runs[0].dir).query("split == 'ood_test'")
    recalls = (table["prediction"] == table["label"]).groupby(table["label"]).mean()
    assert recalls.mean() == pytest.approx(suited.mean["ood_test"])


@pytest.mark.parametrize("train", [fit, partial(run, max_epoch=15)], ids=["fit", "run"])
def test_a_table_in_other_units_gets_a_model_that_reads_those(train):
    shutil.copytree(ROOT / "examples" / "papers", "papers")
    train(dataset="papers", domain="year")
    nodes = pd.read_csv("papers/nodes.csv")
    nodes.assign(pages=2 * nodes["pages"]).to_csv("papers/nodes.csv", index=False)
    model = load(train(dataset="papers", domain="year").runs[0].dir)
    own, anew = (table.query("index > 500")["prediction"] for table in (model.predict(), model.predict("papers")))
    assert (own == anew).mean() > 0.9


def test_an_inductive_split_is_judged_on_the_edges_that_each_part_has():
    problem = Problem.load(resolve_flags({"dataset": IN_MEMORY, "set": {"dataset.inductive": True}}), SOURCE)
    degrees = problem.batch.graph.edge_index[1].bincount(minlength=800)[problem.batch.nodes]
    assert source_profile(problem).degrees.mean() == pytest.approx(degrees.numpy().mean(), rel=0.02)
    source, target = SOURCE.edge_index
    rows = np.flatnonzero(SOURCE.masks["ood_test"])
    assert reach_of(SOURCE, rows) == np.mean([SOURCE.masks["train"][source[target == row]].any() for row in rows])
