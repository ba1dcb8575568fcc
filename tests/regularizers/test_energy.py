import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from good_backbones import Graph, UsageError
from good_backbones.nn import TwoBranch
from good_backbones.nn.energy import energy, scale_free_energy
from good_backbones.registry import catalogue
from support.graphs import awkward_graph, dense_adjacency, randomise, trained, trainer_for

seeds = st.integers(0, 10**6)


def laplacian(graph):
    adjacency = dense_adjacency(graph, weighted=False)
    undirected = ((adjacency + adjacency.T) > 0).double().fill_diagonal_(0)
    return undirected.sum(dim=1).diag() - undirected


def power(matrix, exponent):
    values, vectors = torch.linalg.eigh(matrix)
    return vectors @ torch.where(values > 1e-9, values.abs() ** exponent, 0).diag() @ vectors.T


def connected_case(seed, nodes=9, width=4):
    torch.manual_seed(seed)
    path = torch.stack([torch.arange(nodes - 1), torch.arange(1, nodes)])
    graph = Graph(torch.ones(nodes, 1).double(), torch.cat([path, torch.randint(nodes, (2, 6))], dim=1))
    factor = torch.randn(width, width).double()
    return graph, torch.randn(nodes, width).double(), factor @ factor.T + 0.1 * torch.eye(width)


def regularizer(name="Mahalanobis", **options):
    return randomise(catalogue().get("regularizer", name).build(options, widths=[4, 4]))


@pytest.mark.parametrize("metric", ["learned", "free", "covariance", None])
def test_the_penalty_is_the_dense_norm_in_value_and_gradient(both_paths, metric):
    graph = awkward_graph(weighted=True)
    module = regularizer(weight=0.3, metric=metric) if metric else regularizer("Dirichlet", weight=0.3)
    layers = [torch.randn(12, 4, dtype=torch.float64, requires_grad=True) for _ in range(2)]
    expected = 0
    for index, x in enumerate(layers):
        matrix = torch.eye(4).double() if metric is None else module.metric_of(index, x)
        if metric == "covariance":
            matrix = torch.linalg.inv(x.T.cov() + 1e-3 * torch.eye(4).double())
        root = power(matrix, 0.5) if metric else matrix
        expected = expected + 0.3 * torch.linalg.matrix_norm(power(laplacian(graph), 0.5) @ x @ root)
    penalty, inputs = module.penalty(layers, graph), [*layers, *module.parameters()]
    assert_close(penalty, expected)
    assert_close(torch.autograd.grad(penalty, inputs), torch.autograd.grad(expected, inputs))


@given(seeds, st.integers(0, 8))
def test_zero_exactly_for_constant_states(seed, node):
    graph, x, metric = connected_case(seed)
    constant = (1000 * x[:1]).repeat(9, 1).requires_grad_()
    for measure in (energy, scale_free_energy):
        value = measure(constant, graph, metric)
        assert value == 0 and torch.autograd.grad(value, constant)[0].eq(0).all()
    assert energy(constant.detach().index_add(0, torch.tensor([node]), 1e-6 * x[1:2]), graph, metric) > 0


@given(seeds, st.floats(-5, 5))
def test_subadditive(seed, factor):
    graph, x, metric = connected_case(seed)
    y = factor * x + torch.randn_like(x) * (seed % 2)
    assert energy(x + y, graph, metric) <= energy(x, graph, metric) + energy(y, graph, metric) + 1e-9


@given(seeds)
def test_decay_needs_the_corrected_condition_of_theorem_4_4(seed):
    graph, x, metric = connected_case(seed)
    lap = laplacian(graph)
    stochastic = torch.eye(9) - lap / (lap.diagonal().max() + 1)
    alpha = torch.linalg.matrix_norm(power(lap, 0.5) @ stochastic @ power(lap, -0.5), 2)
    weight = torch.randn(4, 4).double()
    weight *= 0.9 / (alpha * torch.linalg.matrix_norm(power(metric, -0.5) @ weight @ power(metric, 0.5), 2))
    state = grown = x
    for _ in range(10):
        state, before = stochastic @ state @ weight, energy(state, graph, metric)
        assert energy(state, graph, metric) <= 0.9 * before + 1e-12
        grown = stochastic @ grown * (3 / alpha)  # α < 1 and W is bounded, which is all that the paper asks
    assert alpha < 1 and energy(grown, graph, metric) > energy(x, graph, metric)


def test_the_scale_free_energy_is_a_rayleigh_quotient():
    graph, x, metric = connected_case(1)
    lap, inputs = laplacian(graph), [x.requires_grad_(), metric.requires_grad_()]
    expected = ((x.T @ lap @ x @ metric).trace() / (x.T @ lap.diagonal().diag() @ x @ metric).trace()).sqrt()
    got = scale_free_energy(7 * x, graph, 3 * metric)
    assert_close([got, *torch.autograd.grad(got, inputs)], [expected, *torch.autograd.grad(expected, inputs)])


def test_the_floor_acts_only_below_its_bound():
    graph, x, _ = connected_case(0)
    module = regularizer("Dirichlet", objective="floor", bound=0.3, weight=2.0)
    smooth = 1 + 0.05 * x
    lap = laplacian(graph)
    quotient = ((smooth.T @ lap @ smooth).trace() / (smooth.T @ lap.diagonal().diag() @ smooth).trace()).sqrt()
    assert module.penalty([x], graph) == 0
    assert_close(module.penalty([x, 100 * smooth], graph), 2 * (0.3 - quotient))


def test_a_learned_metric_keeps_its_scale_and_a_free_one_shrinks():
    determinants = {}
    for metric in ("learned", "free"):
        options = {"regularizer.Mahalanobis.metric": metric, "regularizer.Mahalanobis.weight": 0.01}
        module = trained(backbone="GCN-", options=options, max_epoch=60).model.regularizers["Mahalanobis"]
        matrix = module.metric_of(0, None).double()
        assert (matrix - torch.eye(16)).abs().max() > 0.1 and torch.linalg.eigvalsh(matrix).min() > 0
        determinants[metric] = matrix.det().item()
    assert determinants["learned"] == pytest.approx(1, abs=1e-3) and determinants["free"] < 1e-3


def test_no_tensor_is_larger_than_the_nodes_states_or_the_edges():
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            result = function(*arguments, **(keywords or {}))
            self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    graph, x = Graph(torch.ones(3000, 1), torch.randint(3000, (2, 20_000))), torch.randn(3000, 32, requires_grad=True)
    with Largest() as largest:
        energy(x, graph, torch.eye(32)).backward()
    assert largest.size == x.numel()


@pytest.mark.parametrize(("backbone", "hidden"), [("GAT", 2), ("GCN", 3), ("DGAT", 3)])
def test_the_penalty_covers_hidden_states_and_not_mixups_extra_rows(backbone, hidden):
    trainer = trainer_for(backbone=backbone, regularizer="Dirichlet", model_layer=3, dropout_rate=0.0)
    model, graph, nodes = trainer.model, trainer.batch.graph, trainer.batch.nodes
    assert len(model.hidden_states(graph)[1]) == hidden
    penalties = []
    for branches in (None, TwoBranch(nodes, nodes.flip(0), 0.5)):
        model(graph, branches)
        penalties.append(model.take_penalties())
    assert_close(*penalties)


def test_a_backbone_without_hidden_states_is_refused():
    with pytest.raises(UsageError, match="hidden states"):
        trainer_for(backbone="GAT", model_layer=1, regularizer="Dirichlet")


def test_drop_edge_keeps_a_graph_undirected_and_leaves_evaluation_alone():
    trainer = trainer_for(options={"regularizer.DropEdge.rate": 0.3})
    graph = trainer.batch.graph
    dropped = dense_adjacency(trainer.model.regularizers["DropEdge"].edit(graph))
    assert dropped.equal(dropped.T) and dropped.sum() / graph.num_edges == pytest.approx(0.7, abs=0.05)
    assert trainer.model.evaluate(graph).logits.equal(trainer_for().model.evaluate(graph).logits)
