"""Every method works on whole graphs or is refused by name, and the new ones follow their formulas."""

import math
from functools import cache

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch_geometric.nn import GCNConv, GINEConv, global_add_pool

import good_backbones
from good_backbones import Graph, UsageError
from good_backbones.config import resolve_flags
from good_backbones.config.objects import take_objects
from good_backbones.evaluation.problem import Problem
from good_backbones.registry import catalogue
from good_backbones.testing import checks_for
from good_backbones.training.trainer import Trainer
from good_backbones_plugins.algorithms.causal_parts import contrast, highest, part
from good_backbones_plugins.samplers.graphs import Graphs
from support.graphs import flat_weights
from support.molecules import AMOUNTS, QUICK, measured, with_classes
from support.third_party import add_component

CARRIED_OVER = ["ERM", "IRM", "VREx", "GroupDRO", "Mixup", "Coral", "DANN"]


class Classifier(torch.nn.Module):
    def __init__(self, in_channels, out_channels, edge_dim):
        super().__init__()
        self.conv, self.head = (
            GINEConv(torch.nn.Linear(in_channels, 8), edge_dim=edge_dim),
            torch.nn.Linear(8, out_channels),
        )

    def forward(self, x, edge_index, edge_attr, batch):
        return self.head(global_add_pool(self.conv(x, edge_index, edge_attr).relu(), batch))


class ByNode(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.first, self.second = GCNConv(in_channels, 8), GCNConv(8, out_channels)

    def forward(self, x, edge_index, edge_weight=None):
        return self.second(self.first(x, edge_index, edge_weight).relu(), edge_index, edge_weight)


@pytest.fixture(autouse=True)
def _plain_modules(monkeypatch):
    for module in (Classifier, ByNode):
        add_component(monkeypatch, "backbone", module.__name__, module)


def config_for(**flags):
    return resolve_flags(take_objects({"dataset": with_classes(), "domain": "size", **QUICK, **flags})[0])


@cache
def problem_for(task="classification"):
    table, flags = with_classes(), {}
    if task == "regression":
        table, flags = measured(), AMOUNTS
    elif task == "multilabel":
        table = table.assign(odd=np.where(np.arange(160) % 5, np.arange(160) % 2, np.nan))
        flags = {"task": task, "label_column": ["label", "odd"]}
    return Problem.load(config_for(**flags), table)


def trainer_for(task="classification", **flags):
    narrow = {"dim_hidden": None} if flags.get("backbone") in ("Classifier", "ByNode") else {}
    return Trainer(config_for(**{**narrow, **flags}), problem_for(task), 1)


def weights_after(**flags):
    trainer = trainer_for(**flags)
    while not trainer.finished:
        trainer.run_epoch()
    return flat_weights(trainer)


@pytest.mark.parametrize("backbone", ["vGIN", "DMPNN", "DGAT", "MGAT", "Classifier", "ByNode"])
def test_each_carried_over_algorithm_trains_a_backbone_in_its_own_way(backbone):
    found = [weights_after(backbone=backbone, ood_alg=name) for name in CARRIED_OVER]
    assert all(one.isfinite().all() for one in found)
    assert len({one.numpy().tobytes() for one in found}) == len(found)


@pytest.mark.parametrize("backbone", [name for name in catalogue().names("backbone") if name != "RankedLinear"])
def test_each_backbone_works_or_is_refused_for_mixing_graphs(backbone):
    flags = {"dataset": with_classes(), "backbone": backbone, **({} if backbone == "Trees" else {"max_epoch": 1})}
    flags |= {"set": {"regularizer.Consistency": False}} if backbone == "MGAT-Hops" else {}
    if backbone == "SGFormer":
        with pytest.raises(UsageError, match="SGFormer mixes the nodes of different graphs"):
            good_backbones.run(**flags)
        return
    model = good_backbones.load(good_backbones.run(**flags).runs[0].dir)
    np.testing.assert_allclose(model.predict_proba(with_classes()[5:8]), model.predict_proba()[5:8], atol=1e-5)


@pytest.mark.parametrize("task", ["regression", "multilabel"])
@pytest.mark.parametrize("algorithm", [*CARRIED_OVER, "GSAT", "DIR"])
def test_algorithms_take_numbers_and_missing_labels(algorithm, task):
    assert all(map(math.isfinite, trainer_for(task, ood_alg=algorithm).run_epoch()["losses"].values()))


@pytest.mark.parametrize("backbone", ["vGIN", "DMPNN", "DGAT", "ByNode"])
@pytest.mark.parametrize("algorithm", ["GSAT", "DIR", "CIGA"])
def test_subgraph_methods_are_stored_whole_and_predict_each_graph_alone(algorithm, backbone):
    result = good_backbones.run(
        dataset=with_classes(), backbone=backbone, ood_alg=algorithm, max_epoch=1, metric="roc_auc"
    )
    model, mask = good_backbones.load(result.runs[0].dir), slice(20, 60)
    table = model.predict()
    test = table[table["split"] == "id_test"]
    assert roc_auc_score(test["label"] == "yes", test["p_yes"]) == pytest.approx(result.mean["id_test"], abs=0.01)
    assert np.isclose(model.predict_proba(with_classes()[mask])[:, 1], table["p_yes"][mask], atol=1e-4).mean() > 0.9


@pytest.mark.parametrize(
    "flags, message",
    [
        *(({"ood_alg": name}, f"{name} is for the nodes of a graph") for name in ("EERM", "SRGNN", "CIA-LRA")),
        *(({"adapt": name}, f"{name} is for the nodes") for name in ("GTrans", "Matcha", "A2GNN", "Tent", "InfoMax")),
        ({"regularizer": "Consistency"}, "Consistency is for the nodes"),
        ({"sampler": "neighbor"}, "sampler neighbor is for the nodes"),
        ({"norm": "PairNorm"}, "GIN with PairNorm mixes"),
        ({"ood_alg": "GSAT", "backbone": "GAT"}, "GSAT cannot use GAT.*takes no edge weights"),
        ({"backbone": "Classifier", "dim_hidden": None, "set": {"model.readout": "sum"}}, "pools the nodes itself"),
        ({"ood_alg": "CIGA", "dataset": measured(), **AMOUNTS}, "CIGA is for classification"),
        ({"dataset": "SpuriousSBM", "domain": None, "ood_alg": "GSAT"}, "GSAT is for whole graphs"),
        ({"dataset": "SpuriousSBM", "domain": None, "backbone": "DMPNN"}, "DMPNN is for whole graphs"),
    ],
)
def test_what_does_not_carry_over_is_refused_by_name(flags, message):
    with pytest.raises(UsageError, match=message):
        good_backbones.run(**{"dataset": with_classes(), "domain": "size", **QUICK, **flags})


@pytest.mark.parametrize(
    "flags",
    [
        *({"regularizer": name} for name in ("DropEdge", "Mahalanobis", "Dirichlet")),
        {"regularizer": "SWAD", "max_epoch": 8},
        *({"adapt": name} for name in ("PriorShift", "T3A", "LAME")),
        {"ood_alg": "CIA"},
        {"sampler": "full"},
    ],
    ids=str,
)
def test_what_carries_over_changes_the_predictions(flags):
    def predicted(**flags):
        result = good_backbones.run(dataset=with_classes(), domain="size", **{**QUICK, **flags})
        return good_backbones.predict(result.runs[0].dir)["p_yes"]

    assert not np.allclose(predicted(**flags), predicted(max_epoch=flags.get("max_epoch", 2)), atol=1e-6, rtol=0)


def test_a_plain_classifier_gets_the_checks_for_whole_graphs(monkeypatch):
    outcomes = {check.name: check.outcome().status for check in checks_for("Classifier")}
    assert outcomes["graphs_stay_apart"] == "passed"
    assert "failed" not in outcomes.values()

    class Leaking(Classifier):
        def forward(self, x, edge_index, edge_attr, batch):
            return super().forward(x - x.mean(dim=0), edge_index, edge_attr, batch)

    add_component(monkeypatch, "backbone", "Leaking", Leaking)
    assert "graphs_stay_apart" in [one.name for one in checks_for("Leaking") if one.outcome().status == "failed"]


def test_batches_are_even_and_hold_every_environment():
    whole = problem_for().source(None)
    plain = list(Graphs(train_bs=20).batches(whole, 0))
    assert sorted(np.concatenate([one.graph.rows for one in plain])) == whole.graph.rows.tolist()
    assert np.ptp([len(one.y) for one in plain]) <= 1
    for batch in Graphs(needs_environments=True, train_bs=20).batches(whole, 0):
        assert batch.envs.equal(whole.envs)
        assert min(map(len, batch.members)) >= 2


def first_batch(trainer):
    return next(iter(trainer.sampler.batches(trainer.batch, 0)))


@pytest.mark.parametrize("epoch, prior", [(0, 0.9), (10, 0.8), (45, 0.7)])
def test_gsat_follows_its_formula(epoch, prior):
    trainer = trainer_for(ood_alg="GSAT", ood_param=2.0, dropout_rate=0.0, max_epoch=50)
    batch, network = first_batch(trainer), trainer.model.backbone
    torch.manual_seed(0)
    terms = trainer.algorithm.losses(trainer.model, batch, epoch / 50)
    torch.manual_seed(0)
    a = network.attend(union := batch.graph.union)
    torch.testing.assert_close(a, a[union.reverse_edges])
    divergence = torch.distributions.kl_divergence(*map(torch.distributions.Bernoulli, (a, torch.tensor(prior))))
    torch.testing.assert_close(terms["gsat"], 2 * divergence.mean())
    logits, _ = network.backbone(union.with_edges(union.edge_index, a))
    torch.testing.assert_close(terms["task"], F.cross_entropy(logits, batch.y))


def test_dir_follows_its_formula_and_the_rests_risk_trains_only_its_head():
    trainer = trainer_for(ood_alg="DIR", extra_param=[0.5], dropout_rate=0.0, max_epoch=10)
    batch, network = first_batch(trainer), trainer.model.backbone
    terms = trainer.algorithm.losses(trainer.model, batch, 0.3)
    causal, rest = trainer.model(batch.graph).logits, network.rest_head(network.parts.rest)
    risks = torch.stack([F.cross_entropy(causal * one.sigmoid(), batch.y) for one in rest])
    torch.testing.assert_close(terms["dir"], 0.5 * 3**1.6 * (risks.mean() + risks.var()))
    terms["rest"].backward()
    assert {name.split(".")[0] for name, one in network.named_parameters() if one.grad is not None} == {"rest_head"}


def test_ciga_follows_its_formula():
    trainer = trainer_for(ood_alg="CIGA", extra_param=[4, 2], dropout_rate=0.0)
    batch, network = first_batch(trainer), trainer.model.backbone
    terms = trainer.algorithm.losses(trainer.model, batch, 0.5)
    own = F.cross_entropy(trainer.model(batch.graph).logits, batch.y, reduction="none")
    rest = F.cross_entropy(network.rest_head(network.parts.rest), batch.y, reduction="none")
    torch.testing.assert_close(terms["rest"], 2 * rest[rest > own].mean())
    u, each = F.normalize(network.parts.summed, dim=1), []
    for i in range(len(u)):
        others = [k for k in range(len(u)) if k != i]
        shares = [(u[i] @ u[p]).exp() / (u[others] @ u[i]).exp().sum() for p in others if batch.y[p] == batch.y[i]]
        each.append(-torch.stack(shares).log().mean())
    torch.testing.assert_close(terms["contrast"], 4 * torch.stack(each).mean())
    assert contrast(torch.randn(3, 4), torch.arange(3)) == 0


def test_the_causal_part_is_each_graphs_best_edges_and_the_nodes_they_touch():
    edges = torch.tensor([[0, 1, 2, 3, 5, 6], [1, 2, 3, 4, 6, 7]])
    graphs = Graph(torch.arange(10.0)[:, None], edges, batch=torch.tensor([0] * 5 + [1] * 3 + [2] * 2))
    kept = highest(torch.tensor([9.0, 8, 1, 7, -2, -1]), graphs, 0.5)
    assert kept.tolist() == [True, True, False, False, False, True]
    assert part(graphs, kept).x[:, 0].tolist() == [0, 1, 2, 6, 7, 8, 9]
    assert highest(torch.ones(6), graphs, 0.1).all()


def test_mixup_blends_the_read_outs(monkeypatch):
    trainer = trainer_for(ood_alg="Mixup", dropout_rate=0.0)
    batch = first_batch(trainer)
    monkeypatch.setattr(torch.distributions.Beta, "sample", lambda _: torch.tensor(0.3))
    monkeypatch.setattr(torch, "randperm", lambda count, device: torch.arange(count).roll(1))
    features = trainer.model(batch.graph).features
    logits = trainer.model.backbone.head(0.3 * features + 0.7 * features.roll(1, 0))
    expected = 0.3 * F.cross_entropy(logits, batch.y) + 0.7 * F.cross_entropy(logits, batch.y.roll(1))
    torch.testing.assert_close(trainer.algorithm.losses(trainer.model, batch, 0.5)["task"], expected)
