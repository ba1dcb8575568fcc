"""The named data sets on small files in their real formats."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GATConv, GCNConv

import good_backbones
from good_backbones import UsageError
from good_backbones.data.edges import distinct_edges
from good_backbones_plugins.datasets import eerm_synthetic
from support.data_files import (
    dense,
    edge_set,
    good_masks,
    load,
    sizes,
    small_fields,
    twitch_files,
    with_parents,
    write_arxiv,
    write_csr_npz,
    write_elliptic,
    write_planetoid,
)


def write_twitch(root, features_suffix="_features.json"):
    for name, content in twitch_files(features_suffix).items():
        with_parents(root / "twitch" / name).write_bytes(content)


def write_good(path, **fields):
    torch.save((Data(**{name: torch.tensor(value) for name, value in fields.items()}), None), with_parents(path))


def test_planetoid_puts_test_rows_in_place(tmp_path):
    x, y = write_planetoid(tmp_path)
    public, shifted = load("Cora", tmp_path), load("Cora", tmp_path, shift_type="no_shift")
    assert (public.info["split"], sizes(public.graphs[0])) == ("public", [20, 500, 50])
    np.testing.assert_array_equal(public.graphs[0].y, y)
    np.testing.assert_array_equal(dense(shifted.graphs[0].x), x)
    np.testing.assert_allclose(dense(public.graphs[0].x).sum(axis=1), x.any(axis=1), rtol=1e-6)


def test_csr_graphs_become_binary_and_symmetric(tmp_path):
    fields = small_fields()
    write_csr_npz(tmp_path / "CitationFull/cora/raw/cora.npz", **fields)
    graph = load("CoraFull", tmp_path).graphs[0]
    np.testing.assert_array_equal(dense(graph.x), fields["x"] > 0)
    stored = {(a, b) for a, b in edge_set(fields["edge_index"]) if a != b}
    assert edge_set(graph.edge_index) == stored | {(b, a) for a, b in stored}
    assert graph.edge_weight is None


@pytest.mark.parametrize("features_suffix", ["_features.json", ".json"])
def test_twitch_files(tmp_path, features_suffix):
    write_twitch(tmp_path, features_suffix)
    graph = load("TwitchE", tmp_path).graphs[0]
    assert graph.y.tolist() == [0, 1, 1]
    assert dict(graph.x.todok()) == {(0, 0): 1, (1, 7): 1, (1, 3169): 1}
    assert edge_set(graph.edge_index) == {(0, 1), (2, 1)}
    symmetric = load("TwitchE", tmp_path, set=["dataset.symmetric=true"])
    assert edge_set(symmetric.graphs[0].edge_index) == {(0, 1), (1, 0), (2, 1), (1, 2)}
    assert symmetric.info["edges"] == "symmetric"


def test_twitch_with_short_names_of_languages(tmp_path):
    for name, content in twitch_files().items():
        with_parents(tmp_path / "twitch" / name.replace("ENGB/", "EN/").replace("PTBR", "PT")).write_bytes(content)
    graphs = {graph.name: graph for graph in load("TwitchE", tmp_path).graphs}
    assert graphs["ENGB"].y.tolist() == graphs["PTBR"].y.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("ending", "content"),
    [
        ("edges.csv", "from,to\n0,1\n2"),
        ("edges.csv", "from,to\n0,3\n"),
        ("features.json", '{"0": [1], "1": [2'),
        ("features.json", '{"0": [1], "1": [2]}'),
        ("features.json", '{"0": [1], "1": [2], "2": [3170]}'),
        ("target.csv", "id,mature,new_id\n1,True,0\n2,,1\n3,False,2"),
        ("target.csv", "id,mature,new_id\n1,True,0\n3,False,2"),
        ("target.csv", "id,new_id\n1,0"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, ending, content):
    write_twitch(tmp_path)
    (tmp_path / f"twitch/FR/musae_FR_{ending}").write_text(content)
    with pytest.raises(UsageError, match=f"musae_FR_{ending}"):
        load("TwitchE", tmp_path)


def test_elliptic_groups(tmp_path):
    write_elliptic(tmp_path)
    dataset = load("Elliptic", tmp_path)
    steps = [(*g.masks, *np.unique(g.x[:, 0] // 6 + 1)[[0, -1]]) for g in dataset.graphs]
    tests = [(17, 17), (18, 21), (22, 25), (26, 29), (30, 33), (34, 37), (38, 41), (42, 45), (46, 49)]
    assert steps == [*(("train", s, s) for s in range(7, 12)), ("ood_val", 12, 16), *(("ood_test", *t) for t in tests)]
    assert (dataset.metric, dataset.num_features) == ("macro_f1", 2)
    for graph in dataset.graphs:
        position, (mask,) = graph.x[:, 0].astype(int), graph.masks.values()
        np.testing.assert_array_equal(graph.y, np.array([1, 0, -1])[position % 3])
        np.testing.assert_array_equal(mask, position % 3 != 2)
        assert edge_set(position[graph.edge_index]) == {(p, p + 1) for p in position if p % 6 != 5}


@pytest.mark.parametrize(
    ("part", "added", "message"),
    [
        ("edgelist", "5,6\n", "names transaction 5"),
        ("features", "230000001,3,1,1\n", "230000001 is repeated"),
        ("features", "7,3,1", "row 295 lacks a value"),
        ("features", "7,3,1,1\n", "not every transaction has"),
    ],
)
def test_elliptic_files_that_do_not_fit_are_refused(tmp_path, part, added, message):
    path = write_elliptic(tmp_path) / f"elliptic_txs_{part}.csv"
    path.write_text(path.read_text() + added)
    with pytest.raises(UsageError, match=message):
        load("Elliptic", tmp_path)


def test_arxiv_windows_see_no_later_paper(tmp_path):
    fields, year = small_fields(130), np.random.default_rng(0).permutation(2008 + np.arange(130) // 10)
    fields["x"][:, 0] = np.arange(130)
    write_arxiv(tmp_path, **fields, year=year)
    windows = [(0, 2011), (2011, 2014), (2014, 2016), (2016, 2018), (2018, 2020)]
    graphs = load("EERMArxiv", tmp_path).graphs
    assert [split for graph in graphs for split in graph.masks] == ["train", "ood_val", *["ood_test"] * 3]
    for graph, (after, last) in zip(graphs, windows, strict=True):
        paper, (mask,) = graph.x[:, 0].astype(int), graph.masks.values()
        assert set(paper) == set(np.flatnonzero(year <= last))
        assert set(paper[mask]) == set(np.flatnonzero((after < year) & (year <= last)))
        np.testing.assert_array_equal(graph.y, fields["y"][paper])
        expected = {(a, b) for a, b in edge_set(fields["edge_index"]) if max(year[a], year[b]) <= last}
        assert edge_set(paper[graph.edge_index]) == expected

    by_time, by_degree = (load("GOODArxiv", tmp_path, domain=d, generate=True).graphs[0] for d in ("time", "degree"))
    assert edge_set(by_time.edge_index) == edge_set(fields["edge_index"]) | edge_set(fields["edge_index"][::-1])
    assert year[by_time.masks["train"]].max() < year[by_time.masks["ood_val"]].min()
    degree = np.bincount(by_degree.edge_index[0], minlength=130)
    assert degree[by_degree.masks["train"]].min() > degree[by_degree.masks["ood_val"]].max()


@pytest.mark.parametrize(("name", "domain"), [("GOODCora", "word"), ("GOODCora", "degree"), ("GOODArxiv", "time")])
def test_processed_files(tmp_path, name, domain):
    masks, folder = good_masks(), tmp_path / name / domain / "processed"
    write_good(folder / "concept.pt", **small_fields(), **masks, env_id=np.arange(60) % 2)
    graph = load(name, tmp_path, domain=domain, shift_type="concept").graphs[0]
    np.testing.assert_array_equal(graph.masks["ood_val"], masks["val_mask"])
    with pytest.raises(UsageError, match="Add --generate"):
        load(name, tmp_path, domain=domain, shift_type="concept", split_seed=1)
    (folder / "concept.pt").rename(folder / "no_shift.pt")
    with pytest.raises(UsageError, match="masks of a no_shift split"):
        load(name, tmp_path, domain=domain, shift_type="no_shift")
    with pytest.raises(UsageError, match=r"dataset\.domain"):
        load(name, tmp_path, domain="color")


def test_good_twitch_has_one_logit_and_can_be_split_anew(tmp_path):
    language = np.arange(120) // 20
    fields = {**small_fields(120), "y": (np.arange(120) % 2).astype(np.float32)[:, None], "domain_id": language}
    write_good(tmp_path / "GOODTwitch/language/processed/covariate.pt", **fields, **good_masks(120))
    for dataset in (load("GOODTwitch", tmp_path), load("GOODTwitch", tmp_path, generate=True, split_seed=3)):
        assert (dataset.metric, dataset.one_logit) == ("roc_auc", True)
    assert dataset.info["split"] == "generated"
    assert set(language[dataset.graphs[0].masks["ood_test"]]) == {5}


@pytest.mark.parametrize("generator", ["gcn", "sgc", "gat"])
def test_eerm_generators_match_pygs_layers(generator, monkeypatch):
    drawn, glorot = [], eerm_synthetic._glorot
    monkeypatch.setattr(eerm_synthetic, "_glorot", lambda *given: drawn.append(glorot(*given)) or drawn[-1])
    fields = small_fields()
    edge_index = distinct_edges(fields["edge_index"], symmetric=True, loops=False)
    ours = eerm_synthetic.untrained_network(fields["x"], edge_index, generator, np.random.default_rng(0))

    x, weights = torch.tensor(fields["x"]), (torch.tensor(one, dtype=torch.float32) for one in drawn)
    for layer in range(2):
        conv = (GATConv if generator == "gat" else GCNConv)(x.shape[1], 10, bias=False)
        (getattr(conv, "lin", None) or conv.lin_src).weight.data = next(weights).T
        if generator == "gat":
            conv.att_src.data, conv.att_dst.data = next(weights).view(1, 1, 10), next(weights).view(1, 1, 10)
        x = conv(x.relu() if layer and generator != "sgc" else x, torch.tensor(edge_index))
    np.testing.assert_allclose(ours, x.detach(), atol=1e-5)


def test_eerm_environments_differ_by_a_constant_in_ten_columns(tmp_path):
    x, _ = write_planetoid(tmp_path)
    dataset = load("EERMCora", tmp_path)
    first, *others = dataset.graphs
    assert [split for graph in dataset.graphs for split in graph.masks] == ["train", "ood_val", *["ood_test"] * 8]
    assert (dataset.num_classes, dataset.num_features, dataset.info["synthetic"]) == (10, 15, True)
    for graph in others:
        np.testing.assert_array_equal(dense(graph.x)[:, :5], x)
        difference = dense(graph.x - first.x)[:, 5:]
        assert np.ptp(difference, axis=0).max() < 1e-6 < np.abs(difference).min()
    assert (load("EERMCora", tmp_path, split_seed=1).graphs[0].y != first.y).any()


def test_several_training_graphs_train_and_each_test_group_is_listed(tmp_path):
    write_elliptic(tmp_path)
    result = good_backbones.run(dataset="Elliptic", dataset_root=tmp_path, offline=True, ood_alg="VREx", max_epoch=2)
    run = result.runs[0]
    assert (result.metric, result.selection, len(run.graphs["ood_test"])) == ("macro_f1", "ood_val", 9)
    assert run.scores["ood_test"] == pytest.approx(np.mean(list(run.graphs["ood_test"].values())))
