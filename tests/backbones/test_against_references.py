"""Every backbone against a dense transcription or PyG's layers, in float64, on graphs with every awkward feature."""

import math

import pytest
import torch
import torch.nn.functional as F
import torch_geometric.nn as pyg
from torch.testing import assert_close

from good_backbones.api.contracts import no_tap
from good_backbones.nn import NoNorm
from good_backbones.registry import catalogue
from support.graphs import awkward_graph, dense_adjacency, dense_normalized, randomise, with_loops
from support.third_party import networks


@pytest.fixture(params=["plain", "weighted", "sparse"])
def graph(request, both_paths):
    return awkward_graph(weighted=request.param == "weighted", sparse=request.param == "sparse")


@pytest.fixture(autouse=True)
def _float64():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def build(name, **options):
    options = {"hidden_channels": 8, "num_layers": 3, "dropout": 0.0, **options}
    return randomise(catalogue().get("backbone", name).build(options, in_channels=5, out_channels=3))


def assert_same(model, graph, expected):
    """The logits and the gradient of every parameter."""
    logits, _ = model(graph, no_tap)
    grad, parameters = torch.randn_like(logits), list(model.parameters())
    assert_close(logits, expected)
    assert_close(torch.autograd.grad(logits, parameters, grad), torch.autograd.grad(expected, parameters, grad))


def call(layer, parameters, *inputs):
    """A PyG layer with our parameters in place of its own, so that gradients reach them."""
    return torch.func.functional_call(layer, parameters, inputs, tie_weights=False)


def normalised(x, finish):
    return F.batch_norm(x, None, None, finish.norm.weight, finish.norm.bias, training=True)


def initial_state(model, graph):
    return normalised(graph.x @ model.first.weight, model.finish).relu()


def dense_operator(attention, z, graph, gamma):
    """Eq. 9 for each head, and the blend with Â. A repeated edge counts each time."""
    counts = with_loops(dense_adjacency(graph, weighted=False))
    heads = attention.vectors.shape[1]
    matrices = []
    for head, projected in enumerate((z @ attention.linear.weight).chunk(heads, dim=1)):
        a = torch.cat([attention.vectors[1, head], attention.vectors[0, head]])
        pairs = torch.cat(torch.broadcast_tensors(projected[:, None], projected[None, :]), dim=2)
        weights = counts * F.leaky_relu(pairs @ a, 0.2).exp()
        matrices.append(weights / weights.sum(dim=1, keepdim=True))
    return (1 - gamma) * sum(matrices) / heads + gamma * dense_normalized(graph)


@pytest.mark.parametrize(("name", "gamma", "heads"), [("DGAT", 0.5, 2), ("DGAT", 0.0, 3), ("DGAT-LinearHead", 0.2, 1)])
def test_dgat_is_equations_8_to_10(graph, name, gamma, heads):
    model = build(name, gamma=gamma, heads=heads, beta=0.3)
    z_init = initial_state(model, graph)
    z = h = z_init @ model.second.weight + model.second.bias
    operator = dense_operator(model.attention, z_init, graph, gamma)
    for _ in range(3):
        z = 0.7 * operator @ z + 0.3 * h
    assert_same(model, graph, z if name == "DGAT" else z @ model.head.weight + model.head.bias)


def test_coupled_dgat_alternates(graph):
    model, state = build("DGAT-Coupled", beta=0.3, num_layers=2), graph.x
    for layer, finish in zip(model.layers, model.finishes, strict=True):
        h = state @ layer.linear.weight
        state = 0.7 * dense_operator(layer.attention, h, graph, 0.5) @ h + 0.3 * h
        state = normalised(state, finish).relu() if finish.bias is None else state + finish.bias
    assert_same(model, graph, state)


@pytest.mark.parametrize("name", ["APPNP", "DGAT-NoAttention"])
def test_appnp_and_dgat_without_attention_are_pygs_appnp(graph, name):
    model = build(name, beta=0.15)
    model.load_state_dict(build("APPNP").state_dict())
    h = initial_state(model, graph) @ model.second.weight + model.second.bias
    assert_same(model, graph, pyg.APPNP(K=3, alpha=0.15)(h, graph.edge_index, graph.edge_weight))


def gcn_layer(layer, x, graph):
    conv = pyg.GCNConv(*layer.linear.weight.shape, bias=False)
    return call(conv, {"lin.weight": layer.linear.weight.T}, x, graph.edge_index, graph.edge_weight)


def gat_layer(layer, x, graph):
    _, heads, width = layer.attention.vectors.shape
    conv = pyg.GATConv(x.shape[1], width, heads, concat=layer.averaged_heads == 1, bias=False)
    linear = "lin" if getattr(conv, "lin", None) else "lin_src"
    source, target = layer.attention.vectors[:, None]
    parameters = {f"{linear}.weight": layer.attention.linear.weight.T, "att_src": source, "att_dst": target}
    return call(conv, parameters, x, graph.edge_index)


def sage_layer(layer, x, graph):
    if graph.edge_weight is not None:  # PyG's takes no weights
        mean = F.normalize(dense_adjacency(graph), p=1, dim=1) @ x
        return mean @ layer.neighbours.weight + x @ layer.root.weight
    parameters = {"lin_l.weight": layer.neighbours.weight.T, "lin_r.weight": layer.root.weight.T}
    return call(pyg.SAGEConv(*layer.root.weight.shape, bias=False), parameters, x, graph.edge_index)


@pytest.mark.parametrize(
    ("name", "reference", "options"),
    [
        ("GCN", gcn_layer, {}),
        ("GCN-", gcn_layer, {}),
        ("GAT", gat_layer, {"heads": 2, "output_heads": 3}),
        ("GAT", gat_layer, {"linear_head": True}),
        ("MGAT", gat_layer, {"heads": 4, "activation": "elu"}),
        ("GraphSAGE", sage_layer, {}),
        ("MLP", lambda layer, x, graph: x @ layer.weight, {}),
    ],
)
def test_layer_stacks_match_pyg(graph, name, reference, options):
    model = build(name, **options)
    activation = F.elu if options.get("activation") == "elu" else F.relu
    state = graph.x
    for index in range(2):
        state = activation(normalised(reference(model.layers[index], state, graph), model.finishes[index]))
    state = reference(model.layers[2], state, graph)
    if name == "GCN" or options.get("linear_head"):
        assert_same(model, graph, normalised(state, model.finishes[2]) @ model.head.weight + model.head.bias)
    else:
        assert_same(model, graph, state + model.finishes[2].bias)


def test_sgc_propagates_and_then_applies_an_mlp(graph):
    model = build("SGC", norm=NoNorm)
    parameters = {"lin.weight": model.first.weight.T, "lin.bias": model.finish.bias}
    hidden = call(pyg.SGConv(5, 8, K=3), parameters, graph.x, graph.edge_index, graph.edge_weight).relu()
    assert_same(model, graph, hidden @ model.output.weight + model.output.bias)


def test_gprgnn_is_a_polynomial_in_the_normalised_adjacency(graph):
    model = build("GPRGNN")
    h = initial_state(model, graph) @ model.second.weight + model.second.bias
    polynomial = sum(weight * dense_normalized(graph).matrix_power(k) for k, weight in enumerate(model.hop_weights))
    assert_same(model, graph, polynomial @ h)


def test_gcnii_matches_pyg(graph):
    model = build("GCNII", alpha=0.2, theta=0.4)
    state = initial = (graph.x @ model.first.weight + model.start.bias).relu()
    for depth, layer in enumerate(model.layers, start=1):
        conv = pyg.GCN2Conv(8, alpha=0.2, theta=0.4, layer=depth)
        state = call(conv, {"weight1": layer.weight}, state, initial, graph.edge_index, graph.edge_weight).relu()
    assert_same(model, graph, state @ model.head.weight + model.head.bias)


def test_mgat_deep_is_gcnii_over_attention(graph):
    model = build("MGAT-Deep", alpha=0.2, theta=0.4, gamma=0.3)
    state = initial = (graph.x @ model.first.weight + model.start.bias).relu()
    operator = dense_operator(model.attention, initial, graph, 0.3)
    for depth, layer in enumerate(model.layers, start=1):
        support, share = 0.8 * operator @ state + 0.2 * initial, math.log(0.4 / depth + 1)
        state = ((1 - share) * support + share * support @ layer.weight).relu()
    assert_same(model, graph, state @ model.head.weight + model.head.bias)


@pytest.mark.parametrize("name", networks())
def test_listening_to_the_tap_changes_nothing(name):
    """A tap splits the fused norm, ReLU and dropout in two, which must draw the same mask."""
    model, graph, outputs = build(name, dropout=0.4), awkward_graph(), []
    for tap in (no_tap, lambda state: state):
        torch.manual_seed(0)
        outputs.append(model(graph, tap)[0])
    assert_close(*outputs, atol=1e-12, rtol=0)


@pytest.mark.parametrize(
    ("name", "options", "reference"),
    [
        ("PairNorm", {"scale": 2.0}, lambda: pyg.PairNorm(2.0)),
        ("PairNorm", {"scale_individually": True}, lambda: pyg.PairNorm(scale_individually=True)),
    ],
)
def test_pair_norm_matches_pyg(name, options, reference):
    x = torch.randn(9, 4)
    assert_close(catalogue().get("norm", name).build(options, 4)(x), reference()(x))


def test_group_norm_matches_pyg():
    ours, theirs = catalogue().get("norm", "DGN").build({"groups": 3, "strength": 0.5}, 4), pyg.DiffGroupNorm(4, 3, 0.5)
    randomise(ours)
    theirs.lin.weight.data = ours.assignment.weight.T
    theirs.norm.load_state_dict(ours.norm.state_dict())
    x = torch.randn(9, 4)
    assert_close(ours(x), theirs(x))
