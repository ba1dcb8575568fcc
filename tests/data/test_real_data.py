import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

import good_backbones
from good_backbones.api.dataset import UNLABELLED
from support import ROOT
from support.data_files import dense, edge_set, load, sizes, with_parents, write_arxiv, write_csr_npz

# Nodes, edges, features and classes.
COUNTS = {
    "Cora": [2708, 10556, 1433, 7],
    "CiteSeer": [3327, 9104, 3703, 6],
    "PubMed": [19717, 88648, 500, 3],
    "CoraML": [2995, 16316, 2879, 7],
    "Photo": [7650, 238162, 745, 8],
    "Twitch": [34118, 858226, 3170, 2],
    "TwitchE": [36890, 492575, 3170, 2],
    "EERMCora": [27080, 105560, 1443, 10],
    "EERMPhoto": [76500, 2381620, 755, 10],
    "GOODWebKB": [617, 1138, 1703, 5],
    "GOODCBAS": [700, 3962, 4, 4],
}
LOAD_ALL = """
import json, sys
from good_backbones.data.checks import fingerprint
from support.data_files import load
loaded = {}
for name in sys.argv[2:]:
    data = load(name, sys.argv[1])
    nodes, edges = sum(g.num_nodes for g in data.graphs), sum(g.edge_index.shape[1] for g in data.graphs)
    loaded[name] = [[nodes, edges, data.num_features, data.num_classes], fingerprint(data)]
print(json.dumps(loaded))
"""


@pytest.fixture
def root(shared):
    return shared / "data"


def test_two_fresh_processes_load_the_same_data(root):
    def in_fresh_process(hash_seed):
        env = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), "PYTHONHASHSEED": hash_seed}
        return json.loads(subprocess.check_output([sys.executable, "-c", LOAD_ALL, root, *COUNTS], env=env))

    before = sorted(root.rglob("*"))
    first = in_fresh_process("1")
    assert {name: counts for name, (counts, _) in first.items()} == COUNTS
    assert in_fresh_process("2") == first
    assert sorted(root.rglob("*")) == before


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["Cora", "CiteSeer", "PubMed"])
def test_planetoid_matches_pyg(root, name):
    from torch_geometric.io import read_planetoid_data

    expected = read_planetoid_data(str(root / "Planetoid" / name / "raw"), name)
    public, raw = load(name, root).graphs[0], load(name, root, shift_type="no_shift").graphs[0]
    x = expected.x.numpy()
    np.testing.assert_array_equal(dense(raw.x), x)
    np.testing.assert_allclose(dense(public.x), x / x.sum(axis=1, keepdims=True).clip(1e-9), rtol=1e-5)
    assert edge_set(public.edge_index) == edge_set(expected.edge_index)
    labelled = public.y != UNLABELLED
    np.testing.assert_array_equal(labelled, x.any(axis=1))
    np.testing.assert_array_equal(public.y[labelled], expected.y.numpy()[labelled])
    for split, mask in {"train": "train_mask", "id_val": "val_mask", "id_test": "test_mask"}.items():
        np.testing.assert_array_equal(public.masks[split], expected[mask])


@pytest.mark.parametrize(("name", "folder"), [("CoraML", "CitationFull/cora_ml"), ("Photo", "Amazon/Photo")])
def test_csr_graphs_match_pyg(root, name, folder):
    from torch_geometric.io import read_npz

    expected, graph = read_npz(str(next((root / folder).rglob("*.npz")))), load(name, root).graphs[0]
    for field in ("x", "edge_index", "y"):
        np.testing.assert_array_equal(dense(getattr(graph, field)), expected[field])


def test_twitch_e_counts_and_roles(root):
    dataset = load("TwitchE", root)
    assert [(g.name, *g.masks, g.num_nodes, g.edge_index.shape[1], g.y.sum()) for g in dataset.graphs] == [
        ("DE", "train", 9498, 153138, 5742),
        ("ENGB", "ood_val", 7126, 35324, 3888),
        ("ES", "ood_test", 4648, 59382, 1360),
        ("FR", "ood_test", 6549, 112666, 2414),
        ("PTBR", "ood_test", 1912, 31299, 661),
        ("RU", "ood_test", 4385, 37304, 1075),
        ("TW", "ood_test", 2772, 63462, 1088),
    ]
    assert (dataset.metric, dataset.info["edges"]) == ("roc_auc", "directed")


def test_twitch_trains_on_three_languages(root):
    graph = load("Twitch", root).graphs[0]
    languages = {split: set(graph.columns["language"][mask]) for split, mask in graph.masks.items()}
    assert languages["train"] == {"DE", "ENGB", "ES"}
    assert (languages["ood_val"], languages["ood_test"]) == ({"FR"}, {"PTBR", "RU"})
    assert sizes(load("Twitch", root, shift_type="no_shift").graphs[0]) == [13647, 10235, 10236]


def test_generated_webkb_is_the_graph_in_goods_file(root):
    stored, generated = load("GOODWebKB", root), load("GOODWebKB", root, generate=True)
    assert (stored.info["split"], generated.info["split"]) == ("GOOD's file", "generated")
    for field in ("x", "edge_index", "y", "domain_id"):
        np.testing.assert_array_equal(getattr(generated.graphs[0], field), getattr(stored.graphs[0], field))
    assert sizes(generated.graphs[0]) == sizes(stored.graphs[0]) == [244, 61, 61, 125, 126]


@pytest.mark.parametrize("shift_type", ["no_shift", "covariate", "concept"])
def test_generated_cbas_is_like_goods(root, shift_type):
    stored, generated = (
        load("GOODCBAS", root, shift_type=shift_type, generate=flag).graphs[0] for flag in (False, True)
    )
    assert sizes(generated) == sizes(stored)
    np.testing.assert_array_equal(generated.y, stored.y)
    np.testing.assert_array_equal(np.unique(generated.x, axis=0), np.unique(stored.x, axis=0))
    houses = [edge_set(graph.edge_index[:, (graph.edge_index >= 300).all(axis=0)]) for graph in (stored, generated)]
    assert houses[0] == houses[1]
    assert generated.edge_index.shape[1] == pytest.approx(stored.edge_index.shape[1], rel=0.02)
    for graph in (stored, generated):
        assert set(graph.env_id[graph.masks["train"]]) == set(range(5))
        assert set(graph.env_id[~graph.masks["train"]]) == {-1}


@pytest.mark.parametrize("algorithm", ["VREx", "IRM"])
def test_penalties_act_on_cbas(root, algorithm):
    flags = {"dataset": "GOODCBAS", "dataset_root": root, "offline": True, "backbone": "GCN", "dim_hidden": 16}

    def scores(**choice):
        return good_backbones.run(**flags, max_epoch=3, **choice).runs[0].scores

    erm = scores(ood_alg="ERM")
    assert scores(ood_alg=algorithm, ood_param=0) == erm
    assert scores(ood_alg=algorithm) != erm


def test_full_cora_recipe_on_the_real_edges(root, tmp_path):
    edge_index = np.loadtxt(root / "partial/cora_full/edges.txt", np.int64).T
    y = np.loadtxt(root / "partial/cora_full/labels.txt", np.int64)
    write_csr_npz(tmp_path / "CitationFull/cora/raw/cora.npz", np.ones((len(y), 1)), edge_index, y)
    for dataset in (
        load("GOODCora", tmp_path, domain="degree", generate=True),
        load("CoraFull", tmp_path, domain="degree"),
    ):
        graph = dataset.graphs[0]
        assert (graph.num_nodes, graph.edge_index.shape[1], dataset.num_classes) == (19793, 126842, 70)
        assert sizes(graph) == [9378, 1979, 1979, 3003, 3454]


def test_arxiv_recipes_on_the_real_years(root, tmp_path):
    write_arxiv(tmp_path, np.ones((169343, 1)), np.array([[0], [1]]), [0], [0])
    for path in (root / "partial/ogbn_arxiv").iterdir():
        shutil.copyfile(path, tmp_path / "ogbn_arxiv/raw" / path.name)
    good = load("GOODArxiv", tmp_path, generate=True)
    assert sizes(good.graphs[0]) == [57073, 16934, 16934, 29799, 48603]
    assert good.num_classes == 40
    year = np.loadtxt(root / "partial/ogbn_arxiv/node_year.csv.gz")
    windows = np.histogram(year, [0, 2011.5, 2014.5, 2016.5, 2018.5, 2020.5])[0]
    assert [(g.num_nodes, *sizes(g)) for g in load("EERMArxiv", tmp_path).graphs] == list(
        zip(windows.cumsum(), windows, strict=True)
    )


def test_elliptic_on_the_real_classes_and_edges(root, tmp_path):
    for path in (root / "partial/elliptic").iterdir():
        shutil.copyfile(path, with_parents(tmp_path / "elliptic" / path.name))
    classes, edges = (
        pd.read_csv(root / f"partial/elliptic/elliptic_txs_{part}.csv") for part in ("classes", "edgelist")
    )
    ends = [pd.Index(classes["txId"]).get_indexer(edges[end]) for end in edges]
    # Each time step is one connected component, and the file is in the order of time.
    count, component = connected_components(sp.coo_matrix((np.ones(len(edges)), ends), shape=(len(classes),) * 2))
    assert (count, len(classes), len(edges)) == (49, 203769, 234355)
    features = pd.DataFrame({"id": classes["txId"], "step": component + 1, "feature": 1})
    features.to_csv(tmp_path / "elliptic/elliptic_txs_features.csv", header=False, index=False)

    graphs = load("Elliptic", tmp_path).graphs
    used = component + 1 >= 7
    assert sum(graph.num_nodes for graph in graphs) == used.sum()
    assert sum(graph.edge_index.shape[1] for graph in graphs) == used[ends[0]].sum()
    for label, text in ((1, "1"), (0, "2")):
        assert sum((graph.y == label).sum() for graph in graphs) == (classes["class"][used] == text).sum()
