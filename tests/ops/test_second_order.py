"""Second derivatives against finite differences, and gradients on the two paths against each other."""

import pytest
import torch
from torch.autograd import gradgradcheck
from torch.testing import assert_close

from good_backbones import Algorithm, Graph, ops
from good_backbones.nn import BatchNorm, mahalanobis_energy, scale_free_energy
from good_backbones.ops import dense
from good_backbones.registry import catalogue
from good_backbones_plugins.backbones.dgat import DGAT
from support.graphs import awkward_graph, flat_weights, randomise, trained
from support.third_party import add_component, networks


def leaf(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def test_products_and_attention(both_paths):
    graph = awkward_graph(sparse=True)
    structure = graph.neighbourhoods
    assert gradgradcheck(ops.dense_product, (leaf(6, 4), leaf(4, 2)))
    assert gradgradcheck(lambda weight: (graph.features @ weight).sin(), (leaf(5, 2),))
    assert gradgradcheck(lambda v, x: ops.SparseMatrix(structure, v) @ x, (leaf(structure.num_entries, 2), leaf(12, 4)))
    assert gradgradcheck(lambda *scores: ops.edge_softmax(structure, *scores), (leaf(12, 2), leaf(12, 2)))


@pytest.mark.parametrize("rows", [None, 5])
def test_batch_norm_with_dropout(both_paths, rows):
    norm = randomise(BatchNorm(3))

    def function(x, *_parameters):
        torch.manual_seed(0)
        return ops.batch_norm(x, norm, relu=True, rate=0.3, statistics_rows=rows)

    inputs = (leaf(8, 3), norm.weight, norm.bias)
    assert gradgradcheck(function, inputs)
    assert_close(*(torch.autograd.grad(function(*inputs).sin().sum(), inputs, create_graph=c) for c in (True, False)))


@pytest.mark.parametrize("energy", [mahalanobis_energy, scale_free_energy])
def test_energies(energy):
    graph = awkward_graph()
    assert gradgradcheck(lambda x, factor: energy(x, graph, factor @ factor.T), (leaf(12, 3), leaf(3, 3)))


@pytest.mark.parametrize("name", networks())
def test_a_gradient_penalty_matches_finite_differences(name, both_paths):
    graph = awkward_graph(weighted=True)
    backbone = (
        catalogue().get("backbone", name).build({"dropout": 0.0, "hidden_channels": 8}, in_channels=5, out_channels=3)
    )
    parameters = list(randomise(backbone).parameters())
    steps = [1e-6 * torch.randn_like(one) for one in parameters]

    def penalty():
        torch.manual_seed(0)  # CaNet samples its gates
        slopes = torch.autograd.grad(backbone(graph)[0].sin().mean(), parameters, create_graph=True)
        return sum(slope.square().sum() for slope in slopes)

    def moved(times):
        for parameter, step in zip(parameters, steps, strict=True):
            parameter.data += times * step
        return penalty().item()

    found = torch.autograd.grad(penalty(), parameters, allow_unused=True)
    expected = sum((one * step).sum() for one, step in zip(found, steps, strict=True) if one is not None)
    assert (moved(1) - moved(-2)) / 2 == pytest.approx(expected.item(), rel=1e-4)


def test_an_algorithm_with_a_gradient_penalty_trains(monkeypatch):
    class Flat(Algorithm):
        def __init__(self, ood_param=1.0):
            super().__init__()
            self.strength = ood_param

        def losses(self, run, batch, progress):
            loss = batch.losses(run(batch.graph).logits).mean()
            slopes = torch.autograd.grad(loss, list(run.parameters()), create_graph=True)
            return {"task": loss, "slope": self.strength * sum(slope.square().sum() for slope in slopes)}

    add_component(monkeypatch, "algorithm", "Flat", Flat)
    on, off = (flat_weights(trained(ood_alg="Flat", ood_param=strength)) for strength in (1.0, 0.0))
    assert not torch.allclose(on, off, atol=1e-3)


def test_the_gradient_of_the_features_holds_the_logits_part(both_paths):
    torch.manual_seed(0)
    network = DGAT(6, 3, dropout=0.0, num_layers=1, beta=1.0)  # the logits are then the second layer's output
    logits, features = network(Graph(torch.randn(30, 6), torch.randint(30, (2, 90))))
    assert_close(torch.autograd.grad(logits.sum(), features)[0], network.second.weight.sum(dim=1).expand(30, -1))


def test_the_gradient_of_one_logits_weight_has_its_strides():
    """Fused Adam on CUDA needs that before torch 2.5."""
    assert dense.multiply_transposed(torch.randn(9, 4), torch.randn(9, 1)).stride() == torch.empty(4, 1).stride()
