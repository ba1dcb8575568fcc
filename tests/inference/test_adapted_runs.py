import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from torch_geometric.nn import GraphSAGE

from good_backbones import Dataset, RunFailed, UsageError, load, predict, run
from good_backbones.cli import invoke
from good_backbones.registry import catalogue
from good_backbones.training.trainer import Trainer
from support.shifted import community_graph, saved, scrambled, unlabelled, with_split
from support.third_party import add_component

ADAPTATIONS = catalogue().names("adaptation")
SHORT = {
    "SelfTraining": {"steps": 2},
    "InfoMax": {"steps": 5},
    "A2GNN": {"steps": 15, "sample": 50, "draws": 1, "hops": 1, "weight": 1, "layers": 1},
}
SAW = {"SelfTraining": "both", "InfoMax": "both", "A2GNN": "both"}
SOURCE, TARGET = community_graph(), community_graph(seed=1, shift=0.7)


def adapted(name, **flags):
    return run(**{"max_epoch": 12, "dim_hidden": 8, "adapt": {name: SHORT.get(name, {})}, **flags})


def accuracies(table):
    return (table["prediction"] == table["label"]).groupby(table["split"]).mean().to_dict()


def digests(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ADAPTATIONS)
def test_target_labels_change_no_prediction(name):
    graph = with_split(SOURCE)
    same_graph = [
        load(adapted(name, dataset=one).runs[0].dir).predict_proba(one)
        for one in (graph, scrambled(graph, "ood_val", "ood_test", "id_test"))
    ]
    np.testing.assert_array_equal(*same_graph)
    source = saved(SOURCE, "source.npz")
    first, *others = (
        load(adapted(name, dataset=source, target=saved(one, f"{index}.npz")).runs[0].dir).predict_proba()
        for index, one in enumerate((TARGET, scrambled(TARGET), unlabelled(TARGET)))
    )
    for other in others:
        np.testing.assert_array_equal(first, other)


@pytest.mark.parametrize("name", ADAPTATIONS)
def test_adapting_a_finished_run_trains_nothing_and_predict_agrees(name, monkeypatch):
    flags = {"dataset": saved(SOURCE, "source.npz"), "target": saved(TARGET, "target.npz"), "ood_alg": "VREx"}
    plain = adapted("none", **flags)
    before = digests(plain.runs[0].dir)
    monkeypatch.setattr(Trainer, "run_epoch", None)
    result = adapted(name, **flags)
    assert digests(plain.runs[0].dir) == before
    assert (result.saw, plain.saw) == (SAW.get(name, "target"), "source")
    assert result.unadapted == {"mean": plain.mean, "std": plain.std}
    assert result.runs[0].unadapted == {"scores": plain.runs[0].scores}
    assert result.mean["id_test"] == plain.mean["id_test"]
    assert result.metrics["ood_test"]["log_loss"] != plain.metrics["ood_test"]["log_loss"]

    stored = predict(result.runs[0].dir)
    assert accuracies(stored)["ood_test"] == pytest.approx(result.mean["ood_test"])
    expected = stored.query("graph == 'target'").filter(like="p_")
    anew = load(plain.runs[0].dir, adapt={name: SHORT.get(name, {})}).predict_proba("target.npz")
    np.testing.assert_allclose(anew, expected, atol=1e-6)
    assert predict(result.runs[0].dir, adapt="none").equals(predict(plain.runs[0].dir))


@pytest.mark.parametrize("name", ADAPTATIONS)
def test_a_plain_module_with_one_logit(name, monkeypatch):
    add_component(monkeypatch, "backbone", "PyGSAGE", GraphSAGE)
    data = Dataset.of(replace(with_split(SOURCE), y=SOURCE.y % 2), one_logit=True, metric="roc_auc")
    flags = {"dataset": data, "backbone": "PyGSAGE", "norm": "BatchNorm", "ood_alg": "Mixup", "max_epoch": 30}
    if name == "Matcha":
        with pytest.raises(UsageError, match="decoupled backbone"):
            adapted(name, **flags)
    else:
        assert adapted(name, **flags).mean["ood_test"] > 0.75


def test_info_max_undoes_a_shift_of_the_features():
    flags = {"dataset": community_graph(600), "target": community_graph(600, 1, shift=1.0), "norm": "none"}
    result = run(**flags, max_epoch=40, adapt="InfoMax")
    assert result.mean["ood_test"] > result.unadapted["mean"]["ood_test"] + 0.15


def test_the_order_counts():
    flags = {"dataset": with_split(SOURCE), "max_epoch": 5}
    first, second = (run(**flags, adapt=order) for order in (["Tent", "PriorShift"], "PriorShift+Tent"))
    assert list(second.config["adapt"]) == ["PriorShift", "Tent"]
    assert first.metrics["ood_test"]["log_loss"] != second.metrics["ood_test"]["log_loss"]
    with pytest.raises(UsageError, match=r"Tent cannot adapt.*Swap"):
        run(**flags, adapt="LAME+Tent")


def test_tent_without_a_norm_is_refused_before_training():
    with pytest.raises(UsageError, match="--norm BatchNorm"):
        adapted("Tent", dataset=SOURCE, norm="none")
    assert not Path("runs").exists()


@pytest.mark.parametrize("lr", [1e3, 1e30])
def test_divergence_fails_and_leaves_the_trained_run(lr):
    with pytest.raises(RunFailed, match=r"InfoMax diverged.*adapt\.InfoMax\.lr"):
        adapted("InfoMax", dataset=saved(SOURCE, "g.npz"), set={"adapt.InfoMax.lr": lr})
    (result,) = Path("runs").rglob("result.json")
    assert len(predict(result.parent)) == SOURCE.num_nodes


def test_a_target_that_has_changed_leaves_the_source_usable():
    result = adapted("InfoMax", dataset=saved(SOURCE, "source.npz"), target=saved(TARGET, "target.npz"))
    saved(community_graph(90, seed=2), "target.npz")
    with pytest.raises(UsageError, match="has changed"):
        predict(result.runs[0].dir)
    Path("source.npz").rename("moved.npz")
    words = ["predict", result.runs[0].dir, "--dataset", "target.npz", "--to", "p.csv"]
    assert (invoke(words), invoke([*words, "--trained_on", "moved.npz"])) == (2, 0)


def test_inductive_scores_do_not_see_later_nodes():
    graph = with_split(SOURCE)

    def scores(*changed):
        moved = np.any([np.zeros(graph.num_nodes, bool), *(graph.masks[split] for split in changed)], axis=0)
        data = replace(graph, x=graph.x + moved[:, None].astype(np.float32))
        result = run(dataset=data, max_epoch=6, set={"dataset.inductive": True})
        expected = {split: score for split, score in result.mean.items() if split != "gap"}
        assert accuracies(predict(result.runs[0].dir, data)) == pytest.approx(expected)
        return {split: values["log_loss"] for split, values in result.metrics.items()}

    plain, later, both = scores(), scores("ood_test"), scores("ood_val", "ood_test")
    assert {split for split in plain if plain[split] != later[split]} == {"ood_test"}
    assert {split for split in plain if plain[split] != both[split]} == {"ood_val", "ood_test"}


def test_load_gives_rows_in_the_order_of_the_table():
    model = load(Path(run(dataset=saved(SOURCE, "g.npz"), backbone="GCN", max_epoch=3).runs[0].dir).parent)
    head = model.module.head
    logits = model.embed(TARGET) @ head.weight.detach().numpy() + head.bias.detach().numpy()
    np.testing.assert_allclose(
        np.exp(logits) / np.exp(logits).sum(1, keepdims=True), model.predict_proba(TARGET), atol=1e-5
    )
    np.testing.assert_array_equal(model.predict().filter(like="p_"), model.predict_proba())
    np.testing.assert_allclose(model.embed(), model.embed(replace(SOURCE, y=SOURCE.y * 0)), atol=1e-6)


def test_predict_adapts_from_the_source_that_an_inductive_run_saw():
    flags = {"dataset": saved(with_split(SOURCE), "source.npz"), "target": saved(TARGET, "target.npz")}
    model = load(adapted("InfoMax", **flags, set={"dataset.inductive": True}).runs[0].dir)
    np.testing.assert_allclose(model.predict_proba("target.npz"), model.predict_proba()[240:], atol=1e-5)
