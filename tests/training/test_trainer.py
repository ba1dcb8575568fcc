from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn import metrics
from torch.utils._python_dispatch import TorchDispatchMode

from good_backbones import RunFailed, Task
from good_backbones.nn.energy import energy
from good_backbones.training.selection import Selection
from good_backbones_plugins.datasets.spurious_sbm import spurious_sbm
from support.graphs import flat_weights, several_graphs, trained, trainer_for
from support.third_party import for_nodes, networks


def small(**changes):
    dataset = spurious_sbm(nodes=300, features=12)
    return replace(dataset, graphs=(replace(dataset.graphs[0], **changes),))


@pytest.mark.parametrize("sampled", [False, True], ids=["full", "saint"])
@pytest.mark.parametrize("algorithm", for_nodes("algorithm"))
def test_validation_and_test_labels_never_reach_the_weights(algorithm, sampled):
    (graph,) = small().graphs
    relabelled = small(y=np.where(graph.masks["train"], graph.y, (graph.y + 2) % 4))
    flags = {"ood_alg": algorithm, "train_bs": 50 if sampled else None, "num_steps": 2, "max_epoch": 3}
    honest, changed = (trained(data=data, **flags) for data in (small(), relabelled))
    assert flat_weights(honest).equal(flat_weights(changed))
    assert honest.history[-1]["scores"]["id_val"] != changed.history[-1]["scores"]["id_val"]


def test_scores_and_risks_are_those_of_the_logits():
    trainer = trained(data=small())
    (graph,), record = small().graphs, trainer.history[-1]
    logits = trainer.model.evaluate(trainer.batch.graph).logits
    for split, mask in graph.masks.items():
        assert record["scores"][split] == pytest.approx(metrics.accuracy_score(graph.y[mask], logits[mask].argmax(1)))
    assert record["scores"]["gap"] == record["scores"]["id_test"] - record["scores"]["ood_test"]
    for env, risk in record["risks"].items():
        members = graph.env_id == int(env)
        assert risk == pytest.approx(metrics.log_loss(graph.y[members], logits[members].double().softmax(1)), rel=1e-4)


def test_metrics_with_one_logit_and_two():
    margin, y = torch.tensor([[40.0], [30.0], [-1.0], [35.0], [-2.0]]), torch.tensor([1, 0, 1, 1, 0])
    for logits, one_logit in ((margin, True), (torch.cat([0 * margin, margin], dim=1), False)):
        assert Task(2, "roc_auc", one_logit).score(logits, y) == pytest.approx(5 / 6)
        assert Task(2, "macro_f1", one_logit).score(logits, y) == pytest.approx((2 / 3 + 1 / 2) / 2)
        assert Task(2, "accuracy", one_logit).score(logits, y) == pytest.approx(3 / 5)


def test_roc_auc_with_ties_matches_scikit_learn():
    generator = torch.Generator().manual_seed(0)
    y = torch.randint(2, (500,), generator=generator)
    margin = (y + 2 * torch.randn(500, generator=generator)).round()
    assert Task(2, "roc_auc", True).score(margin[:, None], y) == pytest.approx(metrics.roc_auc_score(y, margin))


def test_one_evaluation_pass_serves_all_splits():
    trainer, passes = trainer_for(), []
    trainer.model.backbone.register_forward_hook(lambda module, *_: passes.append(module.training))
    trainer.run_epoch()
    assert passes == [True, False]


def test_without_test_curves_an_epoch_leaves_the_test_graphs_out():
    trainer, sizes = trainer_for(data=several_graphs(training=1), options={"train.test_curves": False}), []
    trainer.model.backbone.register_forward_hook(lambda _, inputs, __: sizes.append(inputs[0].num_nodes))
    trainer.run_epoch()
    assert sizes == [40, 40, 43]


def test_selection_takes_the_first_best_epoch_within_its_patience():
    selection = Selection(patience=2)
    for epoch, score in enumerate([0.1, 0.5, 0.5, 0.4, 0.9], start=1):
        selection.offer(epoch, score)
    assert (selection.epoch, selection.settled) == (2, True)


def test_training_stops_once_both_rules_have_run_out_of_patience():
    trainer = trained(max_epoch=500, patience=5)
    assert len(trainer.history) == max(selection.epoch for selection in trainer.selections.values()) + 5


def test_a_warmup_epoch_is_never_selected_and_uses_no_patience():
    trainer = trained(ood_alg="VREx", max_epoch=40, patience=1, options={"ood.warmup": 0.5})
    assert [("vrex" in record["losses"]) for record in trainer.history[19:21]] == [False, True]
    assert min(selection.epoch for selection in trainer.selections.values()) >= 21
    assert "vrex" in trained(ood_alg="VREx", max_epoch=1, options={"ood.warmup": 0.9}).history[0]["losses"]


def test_mile_stones_follow_torchs_scheduler():
    trainer = trainer_for(lr=0.1, max_epoch=5, options={"train.mile_stones": [2, 4]})
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0.1)
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 4])
    for _ in range(5):
        trainer.run_epoch()
        assert trainer.optimizer.param_groups[0]["lr"] == pytest.approx(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()


def test_a_loss_that_is_not_finite_fails_the_run():
    with pytest.raises(RunFailed, match=r"not finite in epoch 1 .*vrex = inf"):
        trained(ood_alg="VREx", ood_param=1e300, options={"ood.warmup": 0})


@pytest.mark.parametrize(("backbone", "noted"), [("GAT", True), ("MLP", True), ("GCN", False), ("GraphSAGE", False)])
def test_a_backbone_that_cannot_use_edge_weights_says_so(backbone, noted):
    data = small(edge_weight=np.full(small().graphs[0].edge_index.shape[1], 2, np.float32))
    assert any("edge weights" in note for note in trainer_for(data=data, backbone=backbone).notes) == noted


def test_the_evaluations_product_serves_the_next_step_without_changing_it():
    reusing, recomputing = (trainer_for(options={"dataset.features": 200, "dataset.active_features": 8}) for _ in "ab")
    recomputing.sampler.whole_graph = False
    for trainer in (reusing, recomputing):
        torch.manual_seed(0)
        for _ in range(3):
            trainer.run_epoch()
    assert flat_weights(reusing).equal(flat_weights(recomputing))


@pytest.mark.parametrize("backbone", sorted(set(networks()) - {"DGAT-Official"}))  # GATv2 needs one
def test_a_bag_of_words_stays_sparse_and_no_tensor_is_edges_times_width(backbone):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            result = function(*arguments, **(keywords or {}))
            self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    options = {"dataset.features": 500, "dataset.active_features": 10, "dataset.degree": 14}
    trainer = trainer_for(backbone=backbone, dim_hidden=32, options=options)
    with Largest() as largest:
        trainer.run_epoch()
    assert 300 * 32 <= largest.size < min(300 * 500, trainer.batch.graph.num_edges * 32) / 3


def test_diagnostics_cover_every_layer_and_use_the_regularizers_metric():
    trainer = trained(backbone="GAT", model_layer=3, regularizer="Mahalanobis")
    graph, layers = trainer.batch.graph, trainer.energies()
    state = trainer.model.hidden_states(graph)[1][1]
    metric = trainer.model.regularizers["Mahalanobis"].metric_of(1, state).detach()
    assert [(layer["kind"], layer["metric"]) for layer in layers] == [
        *[("hidden", "own")] * 2,
        ("output", "covariance"),
    ]
    source, target = graph.edge_index
    assert layers[1]["dirichlet"] == pytest.approx(
        ((state[source] - state[target]).square().sum() / 2).sqrt().item(), rel=1e-4
    )
    assert layers[1]["mahalanobis"] == pytest.approx(energy(state, graph, metric).item())
    assert layers[1]["spectrum"] == pytest.approx(np.linalg.eigvalsh(metric), rel=1e-4)
