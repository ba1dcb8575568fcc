"""Generated from the registry: whatever is registered works with everything else."""

from functools import cache
from unittest.mock import patch

import pytest
import torch

from good_backbones.config import resolve_flags
from good_backbones.registry import catalogue
from good_backbones.training.trainer import Trainer
from support.graphs import flat_weights, several_graphs, trained, trainer_for
from support.third_party import for_nodes, networks

PLUGINS = catalogue()
BACKBONES, ALGORITHMS = networks(), for_nodes("algorithm")
OTHERS = [name for name in ALGORITHMS if name != "ERM"]
BINARY = {"dataset.classes": 2, "dataset.one_logit": True}

# Each algorithm without its idea, on the same code path and random stream. The others have a strength that can be 0.
SWITCHED_OFF = {
    "EERM": ("good_backbones_plugins.algorithms.graph_editors._views", lambda graph, flips: [graph for _ in flips]),
    "Mixup": ("torch.distributions.Beta.sample", lambda self, draw=torch.distributions.Beta.sample: draw(self) * 0 + 1),
}


@cache
def problem(binary, **sampling):
    return trainer_for(options=BINARY if binary else {}, **sampling).problem


def weights_after(backbone, algorithm, binary, sampling, **flags):
    """Two epochs, since DANN's first is plain. Without dropout, so that only the objective can make a difference."""
    options = {f"model.{name}": 0.0 for name in PLUGINS.get("backbone", backbone).options if name.endswith("_dropout")}
    flags = {"backbone": backbone, "ood_alg": algorithm, "dropout_rate": 0.0, **sampling, **flags}
    config = resolve_flags(
        {"device": "cpu", "model_layer": 2, "dim_hidden": 16, "max_epoch": 2, **flags, "set": options}
    )
    trainer = Trainer(config, problem(binary, **sampling), seed=1)
    while not trainer.finished:
        trainer.run_epoch()
    return flat_weights(trainer)


def effect_of(algorithm, backbone, binary=False, **sampling):
    """The largest difference in a weight. ERM is no control: GroupDRO at strength 0, say, already differs from it."""
    arguments = (backbone, algorithm, binary, sampling)
    if algorithm in SWITCHED_OFF:
        with patch(*SWITCHED_OFF[algorithm]):
            control = weights_after(*arguments)
    else:
        control = weights_after(*arguments, ood_param=0.0)
    return (weights_after(*arguments) - control).abs().max()


@pytest.mark.parametrize("binary", [False, True], ids=["multi-class", "binary"])
@pytest.mark.parametrize("algorithm", OTHERS)
@pytest.mark.parametrize("backbone", BACKBONES)
def test_each_algorithm_moves_each_backbone_differently_from_its_disabled_form(backbone, algorithm, binary):
    effect = effect_of(algorithm, backbone, binary)
    if algorithm == "EERM" and PLUGINS.get("backbone", backbone).ignores_edges:
        assert effect == 0
    else:
        assert 1e-6 < effect < 1


@pytest.mark.parametrize("algorithm", OTHERS)
def test_one_seed_gives_the_same_start_under_every_algorithm(algorithm):
    start = flat_weights(trainer_for(ood_alg=algorithm, regularizer="Mahalanobis"))
    assert start.equal(flat_weights(trainer_for()))
    assert not start.equal(flat_weights(trainer_for(seed=2)))


@pytest.mark.parametrize("algorithm", [a for a in OTHERS if not PLUGINS.get("algorithm", a).factory.full_batch_only])
def test_each_algorithm_trains_on_sampled_batches(algorithm):
    assert 1e-6 < effect_of(algorithm, "GCN", train_bs=40, num_steps=2) < 1


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_trains_on_several_graphs(algorithm):
    record = trained(data=several_graphs(), ood_alg=algorithm).history[-1]
    by_graph = record["graphs"]["ood_test"]
    assert list(by_graph) == ["g3", "g4"] and list(record["risks"]) == ["0", "1"]
    assert record["scores"]["ood_test"] == pytest.approx(sum(by_graph.values()) / 2)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("regularizer", [name for name in PLUGINS.names("regularizer") if name != "SWAD"])
def test_a_regularizer_acts_under_each_algorithm_unless_its_strength_is_zero(regularizer, algorithm):
    strength = f"regularizer.{regularizer}.{next(iter(PLUGINS.get('regularizer', regularizer).options))}"
    plain, zero, some = (
        trained(ood_alg=algorithm, max_epoch=3, options=options) for options in ({}, {strength: 0}, {strength: 0.1})
    )
    assert zero.history == plain.history and flat_weights(zero).equal(flat_weights(plain))
    assert (flat_weights(some) - flat_weights(plain)).abs().max() > 1e-4


@pytest.mark.parametrize("norm", PLUGINS.names("norm"))
@pytest.mark.parametrize("backbone", BACKBONES)
def test_each_norm_and_all_regularizers_combine_with_each_backbone(backbone, norm):
    regularizers = PLUGINS.names("regularizer")
    trainer = trained(backbone=backbone, norm=norm, regularizer=regularizers, ood_alg="Mixup", max_epoch=2)
    assert any(type(module) is PLUGINS.get("norm", norm).factory for module in trainer.model.modules())
    assert trainer.history[-1]["losses"]["Dirichlet"] > 0
    assert torch.isfinite(flat_weights(trainer)).all()
