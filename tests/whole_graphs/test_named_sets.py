import gzip
import shutil
from functools import cache

import networkx as nx
import numpy as np
import pytest
import torch

import good_backbones
from good_backbones import UsageError
from good_backbones.api.packed import spans
from good_backbones.config import resolve_flags
from good_backbones.data import read_own_graph, scaffold_split
from good_backbones.data.loading import load_dataset
from good_backbones.data.whole.molecules import scaffolds
from good_backbones_plugins.datasets.motif import generate_motif
from support.molecules import QUICK, goods_graphs, goods_molecules, measured, write_goods_files


def load(name, root, **flags):
    return load_dataset(resolve_flags({"dataset": str(name), "dataset_root": str(root), "offline": True, **flags}))


def rows_in(graph, split):
    return np.asarray(graph.node_ids)[graph.masks[split]].astype(int)


@pytest.mark.parametrize("name", ["BACE", "BBBP", "ESOL", "FreeSolv", "Lipophilicity", "SIDER", "Tox21"])
def test_moleculenet_has_ogbs_split(shared, name):
    (graph,), stored = load(name, shared / "data").graphs, np.load(shared / "reference" / "splits_scaffold.npz")
    for ours, theirs in (("train", "train"), ("ood_val", "valid"), ("ood_test", "test")):
        np.testing.assert_array_equal(
            rows_in(graph, ours), np.sort(stored[f"{name.lower().removesuffix('philicity')}/{theirs}"])
        )
    train = graph.masks["train"]
    pairs = set(zip(scaffolds(graph.packed.smiles, True)[train], graph.env_id[train], strict=True))
    assert len(pairs) == len({scaffold for scaffold, _ in pairs})
    assert len({env for _, env in pairs}) == min(10, len(pairs))


def test_ogbs_own_folder_gives_the_same_molecules_and_split(shared):
    (ours,), (theirs,) = (load(name, shared / "data").graphs for name in ("BACE", shared / "data" / "ogbg_molbace"))
    np.testing.assert_array_equal(ours.y, theirs.y)
    np.testing.assert_array_equal(ours.packed.sizes, theirs.packed.sizes)
    assert all((ours.masks[split] == theirs.masks[split]).all() for split in ours.masks)


def test_ogbs_folder_without_smiles_is_read_from_its_arrays(shared, tmp_path):
    shutil.copytree(shared / "data" / "ogbg_molfreesolv", tmp_path / "ogb", ignore=shutil.ignore_patterns("mapping"))
    (ours,), (theirs,) = load("FreeSolv", shared / "data").graphs, load(tmp_path / "ogb", "", task="regression").graphs
    np.testing.assert_array_equal(ours.packed.edge_counts, theirs.packed.edge_counts)
    np.testing.assert_array_equal(ours.packed.x[:, 0], theirs.packed.x[:, 0] + 1)


def test_good_hiv_by_size_is_goods_split(shared):
    dataset, stored = load("GOODHIV", shared / "data", domain="size"), np.load(shared / "reference" / "splits_hiv.npz")
    (graph,) = dataset.graphs
    for split in graph.masks:
        np.testing.assert_array_equal(rows_in(graph, split), stored[f"size/covariate/{split.removeprefix('ood_')}"])
    train = graph.masks["train"]
    np.testing.assert_array_equal(graph.env_id[train], stored["size/covariate/env_id"][train])
    assert "built from MoleculeNet's table" in dataset.notes[0]


def test_tu_sets_train_small_and_test_large(shared):
    (graph,) = load("PROTEINS", shared / "data").graphs
    sizes, masks = graph.packed.sizes, graph.masks
    assert sum(masks[split].sum() for split in ("train", "id_val", "id_test")) == 567
    assert sizes[masks["train"]].max() < sizes[masks["ood_val"]].min() < sizes[masks["ood_test"]].min()
    assert graph.packed.edge_counts.sum() == 162_088


def test_a_table_that_is_cut_short_is_refused(shared, tmp_path):
    lines = gzip.decompress((shared / "data/MoleculeNet/freesolv/raw/SAMPL.csv.gz").read_bytes()).splitlines(True)
    (folder := tmp_path / "MoleculeNet/freesolv/raw").mkdir(parents=True)
    (folder / "SAMPL.csv").write_bytes(b"".join(lines[:100]))
    with pytest.raises(UsageError, match="99 molecules of 642"):
        load("FreeSolv", tmp_path)


def test_the_largest_scaffolds_train_and_among_equals_the_later():
    smiles = ["C1CC1", *["c1ccccc1" + "C" * n for n in range(7)], "C1CCC1", "C1CCCC1"]
    assert scaffold_split(np.array(smiles, object)).tolist() == ["ood_test", *["train"] * 7, "ood_val", "train"]


@cache
def motif(domain, shift_type):
    (graph,) = read_own_graph(generate_motif(domain, shift_type, 0, count=1500)).graphs
    return graph


def as_networkx(packed, row):
    return nx.Graph(packed.edges[spans(packed.edge_starts, np.array([row]))[0]].tolist())


def test_motif_holds_the_labelled_motif_on_an_unseen_base():
    graph, ring = motif("basis", "covariate"), nx.cycle_graph(5)
    shapes = [nx.house_graph(), ring, nx.complete_bipartite_graph(2, 3)]
    assert [int(graph.masks[split].sum()) for split in ("train", "id_val", "ood_test")] == [900, 150, 150]
    agrees = []
    for row in np.flatnonzero(graph.masks["ood_test"]):
        whole, size = as_networkx(graph.packed, row), graph.packed.sizes[row]
        assert nx.is_connected(whole)
        assert 10 <= size <= 20
        assert all(whole.has_edge(node, node + 1) for node in range(size - 6))
        agrees.append(nx.is_isomorphic(whole.subgraph(range(size - 5, size)), shapes[graph.y[row]]))
    assert 0.87 < np.mean(agrees) < 0.98


def test_under_concept_shift_motifs_size_tells_the_label_in_training_only():
    graph = motif("size", "concept")
    train, test = (
        np.corrcoef(graph.packed.sizes[graph.masks[s]], graph.y[graph.masks[s]])[0, 1] for s in ("train", "ood_test")
    )
    assert train > 0.5 > 0.15 > abs(test)


@pytest.mark.parametrize(
    "name, domain, graphs, metric",
    [
        ("GOODHIV", "size", lambda: goods_molecules(lambda row: torch.tensor([[row % 2.0]])), "roc_auc"),
        ("GOODZINC", "scaffold", lambda: goods_molecules(lambda row: torch.tensor([row / 7])), "mae"),
        (
            "GOODPCBA",
            "scaffold",
            lambda: goods_molecules(lambda row: torch.tensor([[row % 2, row // 2 % 2 if row % 7 else np.nan]]).float()),
            "average_precision",
        ),
        ("GOODMotif", "basis", lambda: goods_graphs(torch.long), "accuracy"),
        ("GOODCMNIST", "color", lambda: goods_graphs(torch.long), "accuracy"),
        ("GOODSST2", "length", lambda: goods_graphs(torch.float), "accuracy"),
    ],
)
def test_goods_files_are_read_and_trained_on(tmp_path, name, domain, graphs, metric):
    write_goods_files(tmp_path / name / domain / "processed", graphs := list(graphs()))
    dataset = load(name, tmp_path, domain=domain)
    (graph,), expected = dataset.graphs, [one for start in range(5) for one in graphs[start::5]]
    assert graph.packed.sizes.tolist() == [one.num_nodes for one in expected]
    np.testing.assert_allclose(graph.y.reshape(100, -1), torch.cat([one.y.reshape(1, -1) for one in expected]))
    np.testing.assert_array_equal(graph.packed.union(np.array([99]))[1], expected[-1].edge_index)
    assert graph.masks["ood_test"].tolist() == [False] * 80 + [True] * 20
    result = good_backbones.run(
        dataset=name, domain=domain, dataset_root=tmp_path, offline=True, ood_alg="VREx", **QUICK
    )
    assert (result.metric, result.dataset["split"]) == (metric, "GOOD's file")
    if "smiles" in graphs[0]:
        own, anew = (
            good_backbones.load(result.runs[0].dir).predict_proba(one) for one in (None, measured(100)[["smiles"]])
        )
        np.testing.assert_allclose(own[:20], anew[::5], atol=1e-5)


def test_goods_yaml_files_keep_their_settings(tmp_path):
    (path := tmp_path / "good.yaml").write_text(
        "dataset: {dataset_name: GOODHIV, domain: scaffold, shift_type: covariate, generate: false}\n"
        "model: {model_name: CIGAvGIN, model_layer: 3, global_pool: max, dim_hidden: 300, dim_ffn: 300}\n"
        "ood: {ood_alg: CIGA, ood_param: 0.6, extra_param: [4]}\n"
        "train: {num_steps: 10, train_bs: 32, val_bs: 256, lr: 0.001, max_epoch: 200, mile_stones: [150]}\n"
    )
    config = resolve_flags({"config_path": path})
    assert (config.backbone.name, config.backbone.options["readout"]) == ("vGIN", "max")
    assert config.algorithm.options == {"ood_param": 0.6, "contrast": 4, "rest": 0}
    assert (config.train.sampler, config.train.train_bs, config.train.schedule) == ("graphs", 32, "constant")
