import networkx as nx
import numpy as np
import pytest

from good_backbones import NodeData, UsageError
from good_backbones.api.dataset import UNLABELLED
from good_backbones.data import apply_shift, domain_values, load_torch_file
from good_backbones.data.splits import structure
from good_backbones_plugins.datasets.structural import FOLDERS
from support.data_files import load, sizes, small_fields

DOMAINS = ("popularity", "locality", "density")
AUTHORS = {"train": "train", "id_val": "valid_in", "id_test": "test_in", "ood_val": "valid_out", "ood_test": "test_out"}


def graph_of(edge_index, nodes):
    return NodeData(np.ones((nodes, 1), np.float32), np.asarray(edge_index), np.arange(nodes) % 2)


def in_distribution(graph):
    return graph.masks["train"] | graph.masks["id_val"] | graph.masks["id_test"]


@pytest.mark.parametrize("chunk", [7, 2**23])
def test_scores_equal_networkx(monkeypatch, chunk):
    monkeypatch.setattr(structure, "_PRODUCTS_PER_CHUNK", chunk)
    edges = np.random.default_rng(0).integers(70, size=(2, 400))  # directed, with repeats, loops and lone nodes
    graph, plain = graph_of(edges, 80), nx.empty_graph(80)
    plain.add_edges_from((a, b) for a, b in edges.T.tolist() if a != b)
    rank = nx.pagerank(plain, tol=1e-14, max_iter=1000)
    expected = {
        "popularity": rank,
        "locality": nx.pagerank(plain, personalization={max(rank, key=rank.get): 1}, tol=1e-14, max_iter=1000),
        "density": nx.clustering(plain),
    }
    for domain, scores in expected.items():
        np.testing.assert_allclose(domain_values(graph, domain), [scores[node] for node in range(80)], atol=1e-10)


def test_a_hub_does_not_pair_its_neighbours():
    """A wheel: pairing the hub's neighbours would take 10¹⁰ entries."""
    rim = np.arange(1, 100_001)
    edges = np.concatenate([[np.zeros_like(rim), rim], [rim, np.roll(rim, 1)]], axis=1)
    density = domain_values(graph_of(edges, 100_001), "density")
    np.testing.assert_allclose(density, [2 / 99_999, *[2 / 3] * 100_000])


def test_locality_ranks_far_nodes_by_distance():
    path = np.arange(200)
    edges = np.concatenate([[path[:-1], path[1:]], [[0] * 5, range(200, 205)]], axis=1)
    assert (np.diff(domain_values(graph_of(edges, 205), "locality")[:199]) < 0).all()


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_high_half_of_an_own_graph_is_in_distribution(domain):
    fields = small_fields(220)
    fields["y"][:20] = UNLABELLED
    np.savez("graph.npz", **fields)
    (graph,) = load("graph.npz", domain=domain).graphs
    score, masks = domain_values(graph, domain), graph.masks
    assert sizes(graph) == [60, 20, 20, 20, 80]
    assert score[in_distribution(graph)].min() >= score[masks["ood_val"]].max()
    assert score[masks["ood_val"]].min() >= score[masks["ood_test"]].max()
    by_env = [score[graph.env_id == env] for env in range(10)]
    assert [len(scores) for scores in by_env] == [6] * 10
    assert all(by_env[env].min() >= by_env[env + 1].max() for env in range(9))


def test_ties_break_by_the_seed():
    pairs = np.arange(100).reshape(2, 50)
    graph = graph_of(np.concatenate([pairs, [[0, 1, 2], [1, 2, 0]]], axis=1), 100)
    first, again, other = (apply_shift(graph, "density", "covariate", seed).masks["ood_test"] for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    assert 0.3 < np.flatnonzero(first).mean() / 100 < 0.7
    with pytest.raises(UsageError, match="same density"):
        apply_shift(graph_of(pairs, 100), "density", "covariate", 0)


def test_a_column_of_that_name_wins():
    np.savez("graph.npz", **small_fields(100), density=np.arange(100))
    (graph,) = load("graph.npz", domain="density").graphs
    assert np.flatnonzero(graph.masks["ood_test"]).tolist() == list(range(80, 100))


@pytest.mark.parametrize("name", FOLDERS)
def test_seed_zero_has_the_authors_masks_and_the_recipe_their_half(shared, name):
    for domain in DOMAINS:
        dataset = load(name, shared / "data", domain=domain)
        (graph,) = dataset.graphs
        stored = load_torch_file(shared / f"data/StructuralShifts/{FOLDERS[name]}/{domain}.pth")
        for split, key in AUTHORS.items():
            np.testing.assert_array_equal(graph.masks[split], stored[key] & (graph.y != UNLABELLED))
        assert dataset.info["split"] == "authors'"
        assert np.ptp(np.bincount(graph.env_id[graph.masks["train"]], minlength=10)) <= 1
        if domain != "density":
            ours = apply_shift(graph_of(graph.edge_index, graph.num_nodes), domain, "covariate", 1)
            differing = in_distribution(ours) != (stored["train"] | stored["valid_in"] | stored["test_in"])
            tied_at_the_cut = domain_values(graph, domain)[differing]
            assert len(tied_at_the_cut) <= 4 and len(set(tied_at_the_cut)) <= 1
            assert not dataset.notes


def test_another_seed_draws_a_split(shared):
    authors, drawn = (load("CoraML", shared / "data", domain="locality", split_seed=seed) for seed in (0, 1))
    assert drawn.info["split"] == "generated"
    assert (drawn.graphs[0].masks["train"] != authors.graphs[0].masks["train"]).any()
