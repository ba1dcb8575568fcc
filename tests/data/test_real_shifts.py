import hashlib

import networkx as nx
import numpy as np
import pytest
import scipy.io

from good_backbones import UsageError
from good_backbones.data.checks import fingerprint
from good_backbones_plugins.datasets import airports, arnetminer, hashes, heterophilous, planetoid, structural
from support.data_files import dense, edge_set, load, loopback_server, reply, sizes, with_parents


@pytest.fixture
def root(shared):
    return shared / "data"


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("Computers", [13752, 491722, 767, 10]),
        ("CoauthorCS", [18333, 163788, 6805, 15]),
        ("CoauthorPhysics", [34493, 495924, 8415, 5]),
        ("ChameleonFiltered", [890, 2 * 8854, 2325, 5]),
        ("Minesweeper", [10000, 2 * 39402, 7, 2]),
    ],
)
def test_sizes(root, name, counts):
    dataset = load(name, root)
    (graph,) = dataset.graphs
    assert [graph.num_nodes, graph.edge_index.shape[1], dataset.num_features, dataset.num_classes] == counts


def test_arnetminer_keeps_three_graphs_apart(root):
    dataset = load("ArnetMiner", root, set=["dataset.source=DBLPv7", "dataset.target=ACMv9"])
    source, third, target = dataset.graphs
    assert [(g.name, g.is_target, sizes(g)) for g in dataset.graphs] == [
        ("DBLPv7", False, [4388, 548, 548]),
        ("Citationv1", False, [8935]),
        ("ACMv9", True, [9360]),
    ]
    assert (list(third.masks), list(target.masks)) == (["ood_val"], ["ood_test"])
    assert "15 in DBLPv7, 166 in Citationv1, 581 in ACMv9" in dataset.notes[0]
    stored = scipy.io.loadmat(root / "ArnetMiner/dblpv7.mat")
    np.testing.assert_array_equal(dense(source.x[:500]), stored["attrb"][:500])
    assert source.y.tolist() == [row.index(1) for row in stored["group"].tolist()]
    assert edge_set(source.edge_index) == {(a, b) for a, b in edge_set(stored["network"].nonzero()) if a != b}
    degree = np.bincount(source.edge_index[0], minlength=source.num_nodes)
    by_env = [degree[source.env_id == env] for env in range(source.env_id.max() + 1)]
    assert len(by_env) > 3 and all(by_env[env].max() < by_env[env + 1].min() for env in range(len(by_env) - 1))


def test_airports_against_networkx(root):
    dataset = load("Airports", root, set=["dataset.source=Europe", "dataset.target=USA"])
    assert [(g.name, g.is_target, sizes(g)) for g in dataset.graphs] == [
        ("Europe", False, [300, 99]),
        ("Brazil", False, [131]),
        ("USA", True, [1190]),
    ]
    for graph in dataset.graphs:
        flights = nx.read_edgelist(root / f"Airports/{graph.name.lower()}-airports.edgelist", nodetype=int)
        flights.remove_edges_from(list(nx.selfloop_edges(flights)))
        labels = dict(np.loadtxt(root / f"Airports/labels-{graph.name.lower()}-airports.txt", int, skiprows=1))
        assert edge_set(graph.node_ids[graph.edge_index]) == set(flights.to_directed().edges)
        assert graph.y.tolist() == [labels[node] for node in graph.node_ids]
        np.testing.assert_allclose(np.expm1(graph.x[:, 0]), [flights.degree[node] for node in graph.node_ids], 1e-5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [({"target": "ACMv9"}, "both ACMv9"), ({"target": "Cora"}, "Citationv1"), ({"domain": "degree"}, "no shift")],
)
def test_arnetminer_refuses(root, flags, message):
    with pytest.raises(UsageError, match=message):
        load("ArnetMiner", root, **flags)


def test_pubmed_by_year_trains_on_the_early_years(root):
    (graph,) = load("PubMed", root, domain="year").graphs
    year = graph.columns["year"]
    assert set(year) == set(range(1964, 2011)) - {1972}
    spans = [(year[graph.masks[s]].min(), year[graph.masks[s]].max()) for s in ("train", "ood_val", "ood_test")]
    assert spans == [(1964, 2002), (2003, 2006), (2007, 2010)]


@pytest.mark.parametrize("name", ["CiteSeer", "PubMed"])
def test_degree_splits_despite_ties(root, name):
    dataset = load(name, root, domain="degree")
    (graph,) = dataset.graphs
    degree = np.bincount(graph.edge_index[0], minlength=graph.num_nodes)
    assert degree[graph.masks["train"]].min() == 2 and degree[graph.masks["ood_test"]].max() == 1
    assert "share the value 1." in dataset.notes[0]


def test_the_seed_picks_one_of_the_heterophilous_splits(root):
    (graph,) = load("ChameleonFiltered", root, split_seed=3).graphs
    with np.load(root / "Heterophilous/chameleon_filtered.npz") as stored:
        for split, key in {"train": "train_masks", "id_val": "val_masks", "id_test": "test_masks"}.items():
            np.testing.assert_array_equal(graph.masks[split], stored[key][3])
    with pytest.raises(UsageError, match="0 to 9"):
        load("ChameleonFiltered", root, split_seed=10)
    shifted = load("Minesweeper", root, domain="locality", split_seed=10)
    assert (shifted.metric, sizes(shifted.graphs[0])) == ("roc_auc", [3000, 1000, 1000, 1000, 4000])


def test_the_hashes_are_those_of_the_authors_files(root):
    assert {file: hashlib.sha256((root / file).read_bytes()).hexdigest() for file in hashes.SHA256} == hashes.SHA256


@pytest.mark.parametrize(
    ("name", "domain", "module", "constant", "address", "file"),
    [
        ("CoraML", "density", structural, "URL", "cora-ml/splits/density.pth", "StructuralShifts/cora-ml/density.pth"),
        ("PubMed", "year", planetoid, "YEARS_URL", "node_time.npy", "PubMedTemporal/node_time.npy"),
        ("Cora", None, planetoid, "URL", "ind.cora.test.index", "Planetoid/Cora/raw/ind.cora.test.index"),
        ("ArnetMiner", None, arnetminer, "URL", "acmv9.mat", "ArnetMiner/acmv9.mat"),
        ("Airports", None, airports, "URL", "usa-airports.edgelist", "Airports/usa-airports.edgelist"),
        ("Minesweeper", None, heterophilous, "URL", "minesweeper.npz", "Heterophilous/minesweeper.npz"),
    ],
)
def test_a_missing_file_is_downloaded_and_checked(
    root, tmp_path, monkeypatch, name, domain, module, constant, address, file
):
    for other in {*hashes.SHA256, "CitationFull/cora_ml/raw/cora_ml.npz"} - {file}:
        with_parents(tmp_path / other).symlink_to(root / other)
    content = (root / file).read_bytes()
    with loopback_server() as server:
        monkeypatch.setattr(module, constant, server.url)
        server.replies[f"/{address}"] = [reply(content + b"\n"), reply(content)]
        with pytest.raises(UsageError, match="not the published file"):
            load(name, tmp_path, offline=False, domain=domain)
        downloaded = load(name, tmp_path, offline=False, domain=domain)
    assert fingerprint(downloaded) == fingerprint(load(name, root, domain=domain))


@pytest.mark.parametrize(
    ("name", "domain", "file"),
    [
        ("CoraML", "density", "StructuralShifts/cora-ml/density.pth"),
        ("PubMed", "year", "PubMedTemporal/node_time.npy"),
        ("ArnetMiner", None, "ArnetMiner/acmv9.mat"),
        ("Airports", None, "Airports/usa-airports.edgelist"),
        ("Minesweeper", None, "Heterophilous/minesweeper.npz"),
    ],
)
def test_a_truncated_file_is_named(root, tmp_path, name, domain, file):
    for other in {*hashes.SHA256, "CitationFull/cora_ml/raw/cora_ml.npz"} - {file}:
        with_parents(tmp_path / other).symlink_to(root / other)
    with_parents(tmp_path / file).write_bytes((root / file).read_bytes()[:5000])
    with pytest.raises(UsageError, match=file):
        load(name, tmp_path, domain=domain)
