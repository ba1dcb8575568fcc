"""Generated from the registry: whatever is registered works with everything else."""

from functools import cache

import pytest
import torch

from good_backbones.registry import catalogue
from support.graphs import flat_weights, several_graphs, trained, trainer_for

PLUGINS = catalogue()
BACKBONES, ALGORITHMS = PLUGINS.names("backbone"), PLUGINS.names("algorithm")
OTHERS = [name for name in ALGORITHMS if name != "ERM"]
BINARY = {"dataset.classes": 2, "dataset.one_logit": True}


@cache
def weights_after(backbone, algorithm, binary=False, **flags):
    # Without dropout, so that only the objective can make a difference, and not a shifted random stream.
    options = dict(BINARY) if binary else {}
    names = PLUGINS.get("backbone", backbone).options
    options.update({f"model.{name}": 0.0 for name in names if name.endswith("_dropout")})
    flags = {"backbone": backbone, "ood_alg": algorithm, "dropout_rate": 0.0, "model_layer": 2, **flags}
    return flat_weights(trained(options=options, **flags))


@pytest.mark.parametrize("binary", [False, True], ids=["multi-class", "binary"])
@pytest.mark.parametrize("algorithm", OTHERS)
@pytest.mark.parametrize("backbone", BACKBONES)
def test_each_algorithm_moves_each_backbone_differently_from_erm(backbone, algorithm, binary):
    weights = weights_after(backbone, algorithm, binary)
    assert weights.isfinite().all()
    assert (weights - weights_after(backbone, "ERM", binary)).abs().max() > 1e-5


@pytest.mark.parametrize("algorithm", OTHERS)
def test_one_seed_gives_the_same_start_under_every_algorithm(algorithm):
    start = flat_weights(trainer_for(ood_alg=algorithm, regularizer="Mahalanobis"))
    assert start.equal(flat_weights(trainer_for()))
    assert not start.equal(flat_weights(trainer_for(seed=2)))


@pytest.mark.parametrize("algorithm", [a for a in OTHERS if not PLUGINS.get("algorithm", a).factory.full_batch_only])
def test_each_algorithm_trains_on_sampled_batches(algorithm):
    sampled = {"train_bs": 40, "num_steps": 2}
    difference = weights_after("GCN", algorithm, **sampled) - weights_after("GCN", "ERM", **sampled)
    assert 1e-4 < difference.abs().max() < 1


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_trains_on_several_graphs(algorithm):
    record = trained(data=several_graphs(), ood_alg=algorithm).history[-1]
    by_graph = record["graphs"]["ood_test"]
    assert list(by_graph) == ["g3", "g4"] and list(record["risks"]) == ["0", "1"]
    assert record["scores"]["ood_test"] == pytest.approx(sum(by_graph.values()) / 2)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("regularizer", PLUGINS.names("regularizer"))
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
