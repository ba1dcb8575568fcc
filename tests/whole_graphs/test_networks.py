"""GIN, vGIN and D-MPNN against GOOD's logits and dense formulas."""

import numpy as np
import pytest
import torch
from torch_geometric.nn import GINConv, global_add_pool, global_max_pool, global_mean_pool

from good_backbones import Graph, ops
from good_backbones.api.packed import one_hot
from good_backbones.data import ATOM_CODES, BOND_CODES, molecule_graphs
from good_backbones.nn import BatchNorm
from good_backbones.training.probe import random_graph, random_graphs
from good_backbones_plugins.backbones.dmpnn import DMPNN
from good_backbones_plugins.backbones.gin import GIN, GINLayer, VirtualGIN
from good_backbones_plugins.datasets.moleculenet import read_set


def goods_weights(stored, name):
    """Under our names. The biases before a batch norm cancel, and a spare category gets zeros."""
    prefix = f"{name}/feat_encoder.encoder."
    theirs = {key.removeprefix(prefix): torch.tensor(stored[key]) for key in stored if key.startswith(prefix)}

    def table(stem, codes):
        parts = (theirs[f"{stem}.{index}.weight"] for index in range(len(codes)))
        return torch.cat(
            [torch.cat([one, one.new_zeros(n - len(one), 8)]) for one, n in zip(parts, codes, strict=True)]
        )

    def norm(ours, source):
        return {f"{ours}.norm.{part}": theirs[f"{source}.{part}"] for part in ("weight", "bias")}

    weights = {
        "embedding.weight": table("atom_encoder.atom_embedding_list", ATOM_CODES),
        "head.weight": torch.tensor(stored[f"{name}/classifier.classifier.0.weight"]).T,
        "head.bias": torch.tensor(stored[f"{name}/classifier.classifier.0.bias"]),
    }
    sources = (("conv1", "batch_norm1"), ("convs.0", "batch_norms.0"), ("convs.1", "batch_norms.1"))
    for index, (conv, after) in enumerate(sources):
        layer = f"layers.{index}"
        weights[f"{layer}.edges.weight"] = table(f"{conv}.bone_encoder.bond_embedding_list", BOND_CODES[:3])
        weights[f"{layer}.first.weight"] = theirs[f"{conv}.nn.0.weight"].T
        weights[f"{layer}.second.weight"] = theirs[f"{conv}.nn.3.weight"].T
        weights |= norm(f"{layer}.between", f"{conv}.nn.1") | norm(f"finishes.{index}", after)
    if name == "vGIN":
        weights["start"] = theirs["virtual_node_embedding.weight"]
        for ours, source in ((0, 0), (2, 3)):
            weights[f"update.{ours}.weight"] = theirs[f"virtual_mlp.{source}.weight"].T
            weights |= norm(f"update.{ours + 1}", f"virtual_mlp.{source + 1}")
    return weights


@pytest.mark.parametrize("name, network", [("GIN", GIN), ("vGIN", VirtualGIN)])
def test_goods_weights_give_goods_logits(shared, both_paths, name, network):
    stored = np.load(shared / "reference" / "gin_forward.npz")
    x, attr = (
        torch.tensor(one_hot(stored[key], codes)).double()
        for key, codes in (("x", ATOM_CODES), ("edge_attr", BOND_CODES[:3]))
    )
    model = network(x.shape[1], 1, 8, 3, dropout=0.0, edge_dim=attr.shape[1]).double()
    missing, unexpected = model.load_state_dict(goods_weights(stored, name), strict=False)
    assert not unexpected
    assert all("running" in key or "tracked" in key for key in missing)
    logits, _ = model(Graph(x, torch.tensor(stored["edge_index"]), None, attr, torch.tensor(stored["batch"])))
    np.testing.assert_allclose(logits.detach(), stored[f"{name}/logits"], atol=1e-10)


def test_smiles_give_goods_codes(shared):
    stored = np.load(shared / "reference" / "gin_forward.npz")
    packed, _ = molecule_graphs(read_set("HIV", shared / "data", True)["smiles"].to_numpy(object)[stored["rows"]])
    np.testing.assert_array_equal(packed.x, stored["x"])
    _, edges, _, attr, _ = packed.union(np.arange(len(packed)))
    theirs = np.column_stack([stored["edge_index"].T, one_hot(stored["edge_attr"], BOND_CODES[:3])])
    assert sorted(np.column_stack([edges.T, attr[:, :-2]]).tolist()) == sorted(theirs.tolist())


def test_without_edge_features_a_layer_is_pygs():
    graph, layer = random_graph(5), GINLayer(5, 4, 0, BatchNorm)
    expected = GINConv(torch.nn.Identity())(graph.x, graph.edge_index)
    for x in (graph.x, graph.features):
        torch.testing.assert_close(layer(x, graph), layer.second(layer.between(layer.first(expected))))


def test_the_fused_messages_have_the_formulas_values_and_two_derivatives(both_paths):
    graph = random_graph(3, 8, edge_dim=4)
    attr = (graph.edge_attr * (graph.edge_attr > 0.5)).double()
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((8, 3), (4, 3), (len(attr),))]

    def fused(x, table, weight):
        return ops.edge_message_sum(x, graph.edge_index, attr, table, weight)

    x, table, weight = inputs
    expected = x.clone()
    for edge, (source, target) in enumerate(graph.edge_index.T):
        expected[target] += weight[edge] * (x[source] + attr[edge] @ table).relu()
    torch.testing.assert_close(fused(*inputs), expected)
    assert torch.autograd.gradcheck(fused, inputs)
    assert torch.autograd.gradgradcheck(fused, inputs)
    with pytest.raises((IndexError, RuntimeError)):
        ops.edge_message_sum(x[:4], graph.edge_index, attr, table, None)


def test_dmpnn_follows_its_formula(both_paths):
    packed, _ = molecule_graphs(np.array(["CC(=O)Oc1ccccc1", "C", "[Na+].[Cl-]", "C1CC1N"], object))
    x, edges, _, attr, batch = (None if one is None else torch.tensor(one) for one in packed.union(np.arange(4)))
    weight, model = torch.rand(edges.shape[1]), DMPNN(x.shape[1], 2, 12, edge_dim=attr.shape[1]).eval()
    for parameter in model.parameters():
        parameter.data.normal_(std=0.3)
    source, target = edges
    goes_on = (target == source[:, None]) & (source != target[:, None])
    start = torch.cat([x[source], attr], dim=1) @ model.start.weight
    bonds = start.relu()
    for _ in range(2):
        bonds = (start + (goes_on * weight) @ bonds @ model.update.weight).relu()
    arriving = ((target == torch.arange(len(x))[:, None]) * weight) @ bonds
    atoms = (torch.cat([x, arriving], dim=1) @ model.atoms.weight + model.atoms_finish.bias).relu()
    hidden = (global_add_pool(atoms, batch) / 100 @ model.hidden.weight + model.hidden_finish.bias).relu()
    torch.testing.assert_close(model(Graph(x, edges, weight, attr, batch))[0], model.head(hidden))


@pytest.mark.parametrize("how, pool", [("mean", global_mean_pool), ("sum", global_add_pool), ("max", global_max_pool)])
def test_read_outs_are_pygs(both_paths, how, pool):
    graphs = random_graphs(4)
    torch.testing.assert_close(graphs.pooled(graphs.x - 5, how), pool(graphs.x - 5, graphs.batch))


@pytest.mark.parametrize("rows", [31, 64, 417])
def test_a_wide_product_of_a_batch_has_torchs_values_and_gradients(rows):
    x, weight = torch.randn(rows, 130, requires_grad=True), torch.randn(130, 260, requires_grad=True)
    got, expected = (
        (out, *torch.autograd.grad(out.sin().sum(), (x, weight))) for out in (ops.dense_product(x, weight), x @ weight)
    )
    torch.testing.assert_close(got, expected, atol=2e-3, rtol=1e-3)


def test_the_gradient_of_the_edge_weights_does_not_depend_on_where_the_arrays_lie():
    torch.manual_seed(0)
    x, edges, attr, table = torch.randn(9, 16), torch.randint(9, (2, 40)), torch.randn(40, 3), torch.randn(3, 16)
    weight, grad, rng = torch.rand(40, requires_grad=True), torch.randn(9, 16), np.random.default_rng(0)
    found, clutter = set(), []
    for _ in range(500):
        clutter += map(np.empty, rng.integers(1, 40, size=100))  # uses up the heap's gaps
        (gradient,) = torch.autograd.grad(ops.edge_message_sum(x, edges, attr, table, weight), weight, grad.clone())
        found.add(gradient.numpy().tobytes())
    assert len(found) == 1
