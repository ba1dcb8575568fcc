import sys

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Batch

import good_backbones
from good_backbones import UsageError
from good_backbones.cli import invoke
from good_backbones.data import molecule_graphs, read_own_graph
from good_backbones.data.whole import chemistry, molecules
from support.molecules import AMOUNTS, QUICK, measured, rings_and_paths, with_classes


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    result = good_backbones.run(dataset=with_classes(), domain="scaffold", out=tmp_path_factory.mktemp("runs"), **QUICK)
    return good_backbones.load(result.runs[0].dir)


@pytest.mark.parametrize(
    "smiles, atoms",
    [("[Na+].[Cl-]", 2), ("C", 1), ("C[C@H](N)O |&1:1|", 4), ("*C(=O)O", 4), ("[2H]C([2H])O", 4), ("[U+6]", 1)],
)
def test_unusual_molecules_load_and_get_a_prediction(model, smiles, atoms):
    assert molecule_graphs(np.array([smiles], object))[0].sizes.tolist() == [atoms]
    assert model.predict(pd.DataFrame({"smiles": [f" {smiles} "]}))["confidence"].between(0.5, 1).all()


@pytest.mark.parametrize(
    "smiles, reason",
    [
        ("C1CC", "not valid"),
        ("", "empty"),
        ("CCO ethanol", "holds a space"),
        ("CC(C)(C)(C)C", "valence"),
        ("CCÖ", "ASCII"),
        ("C" * 1001, "1,001 atoms, and the limit is 1,000"),
        ("C" * 50_000, "the limit is 10,000"),
    ],
    ids=lambda text: text[:12],
)
@pytest.mark.parametrize("place", [0, 2, 5])
def test_a_bad_row_keeps_its_place_and_shifts_no_other(model, tmp_path, smiles, reason, place):
    good = measured(5)[["id", "smiles"]]
    table = pd.concat(
        [good[:place], pd.DataFrame({"id": ["bad"], "smiles": [smiles]}), good[place:]], ignore_index=True
    )
    table.to_csv(path := tmp_path / "new.csv", index=False)
    model.write_predictions(tmp_path / "out.csv", path)
    written = pd.read_csv(tmp_path / "out.csv")
    assert written["id"].tolist() == table["id"].tolist()
    assert reason in written["reason"][place]
    assert f"row {place + 2}" in written["reason"][place]
    assert written.loc[place, ["prediction", "confidence", "p_yes"]].isna().all()
    np.testing.assert_allclose(written["p_yes"].dropna(), model.predict(good)["p_yes"], atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(path)[:, 1], written["p_yes"], atol=1e-6)


def test_bad_rows_leave_the_types_of_ids_and_classes():
    table = with_classes(80).assign(id=range(100, 180), label=lambda one: (one["label"] == "yes").astype(int))
    table.loc[[3, 79], "smiles"] = "nonsense"
    result = good_backbones.run(dataset=table, **QUICK)
    assert any("row 3" in note and "left out" in note for note in result.notes)
    found = good_backbones.predict(result.runs[0].dir)
    assert found["id"].tolist() == list(range(100, 180))
    assert (found["prediction"].dtype, found["prediction"].isna().sum()) == ("Int64", 2)
    assert found["label"].dropna().tolist() == table["label"].drop([3, 79]).tolist()


@pytest.mark.parametrize(
    "name, save",
    [
        ("a.csv", lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig")),
        ("a.tsv.gz", lambda table, path: table.rename(columns=str.upper).to_csv(path, sep="\t", index=False)),
        (
            "a.csv",
            lambda table, path: path.write_text("My assay\n\n" + table.to_csv(index=False).replace("\n", "\n\n")),
        ),
        ("a.parquet", lambda table, path: table.to_parquet(path)),
        (
            "a.xlsx",
            lambda table, path: table.rename(columns={"smiles": "Canonical SMILES"}).to_excel(path, index=False),
        ),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_data(tmp_path, name, save):
    save(table := measured(40), tmp_path / name)
    (got,), (expected,) = (read_own_graph(one, **AMOUNTS).graphs for one in (tmp_path / name, table))
    for read in (lambda one: one.y, lambda one: one.packed.x, lambda one: one.node_ids, lambda one: one.masks["train"]):
        np.testing.assert_array_equal(read(got), read(expected))


def test_other_columns_are_features_only_if_named():
    rng = np.random.default_rng(0)
    table = measured(200).assign(dose=rng.normal(size=200))
    table["solubility"] = 3 * table["dose"]
    flags = {"dataset": table, **AMOUNTS, **QUICK, "max_epoch": 15, "lr": 0.01}
    assert good_backbones.run(**flags).mean["id_test"] > 1.5
    named = good_backbones.run(**flags, set={"dataset.feature_columns": "dose"})
    assert named.mean["id_test"] < 0.8
    with pytest.raises(UsageError, match="dose"):
        good_backbones.predict(named.runs[0].dir, table[["smiles"]])


def test_a_column_of_dates_splits_in_time():
    table = measured(100).assign(made=pd.date_range("2024-01-01", periods=100).strftime("%d %b %Y"))
    (graph,) = read_own_graph(table, domain="made", **AMOUNTS).graphs
    assert np.flatnonzero(graph.masks["ood_test"]).tolist() == list(range(90, 100))


def test_no_scaffold_is_on_both_sides_of_the_shift():
    (graph,) = read_own_graph(measured(360), domain="scaffold", **AMOUNTS).graphs
    names = molecules.scaffolds(graph.packed.smiles)
    assert not set(names[graph.masks["train"]]) & set(names[graph.masks["ood_test"] | graph.masks["ood_val"]])


def test_duplicates_and_few_positives_get_notes():
    table = with_classes(90).assign(split=["train"] * 60 + ["val"] * 15 + ["test"] * 15)
    table.loc[[0, 89], "smiles"] = ["OCCc1ccccc1", "c1ccc(cc1)CCO"]
    notes = " ".join(good_backbones.run(dataset=table, **QUICK).notes)
    assert "in training too: 1 of the 15" in notes
    assert "few positives" in notes


def test_blocks_in_workers_and_from_the_cache_give_the_same_arrays(monkeypatch):
    smiles = measured(360)["smiles"].to_numpy(object)
    smiles[[0, 101, 359]] = "?"
    expected, reasons = molecule_graphs(smiles)
    monkeypatch.setattr(molecules, "BLOCK", 100)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    shared = molecule_graphs(smiles)
    monkeypatch.setattr(chemistry, "parse", None)
    for packed, found in (shared, molecule_graphs(smiles)):
        assert found == reasons
        assert list(found) == [0, 101, 359]
        assert all((getattr(packed, name) == getattr(expected, name)).all() for name in ("x", "edges", "node_starts"))


def test_without_rdkit_the_message_gives_the_command(monkeypatch):
    chemistry.rdkit.cache_clear()
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(UsageError, match=r"pip install rdkit"):
        read_own_graph(with_classes())


def three_tables(graphs):
    names = [f"g{index}" for index in range(len(graphs))]
    nodes = [(name, node, 1.0) for name, one in zip(names, graphs, strict=True) for node in range(one.num_nodes)]
    edges = [(name, *pair) for name, one in zip(names, graphs, strict=True) for pair in one.edge_index.T.tolist()]
    return (
        pd.DataFrame({"graph_id": names, "label": [int(one.y) for one in graphs]}),
        pd.DataFrame(nodes, columns=["graph_id", "node_id", "mass"]).sample(frac=1, random_state=0),
        pd.DataFrame(edges, columns=["graph_id", "src_id", "dst_id"]).sample(frac=1, random_state=0),
    )


@pytest.mark.parametrize("backbone", ["GIN", "Trees"])
@pytest.mark.parametrize("layout", ["list", "folder"])
def test_graphs_are_learnt_and_predicted_one_by_one_as_together(tmp_path, layout, backbone):
    def source(graphs, name):
        if layout == "list":
            return graphs
        (tmp_path / name).mkdir()
        for stem, table in zip(("graphs", "nodes", "edges"), three_tables(graphs), strict=True):
            table.to_csv(tmp_path / name / f"{stem}.csv", index=False)
        return tmp_path / name

    graphs = rings_and_paths()
    network = {**QUICK, "max_epoch": 40, "set": {"model.readout": "max", "train.select_by": "loss"}}
    flags = {"backbone": "Trees"} if backbone == "Trees" else network
    result = good_backbones.run(dataset=source(graphs, "all"), **flags)
    assert result.mean["id_test"] == 1
    model = good_backbones.load(result.runs[0].dir)
    np.testing.assert_allclose(model.predict_proba(source(graphs[7:8], "one")), model.predict_proba()[7:8], atol=1e-5)


def test_describe_counts_graphs(tmp_path, capsys):
    measured(50).to_csv(tmp_path / "a.csv", index=False)
    words = ["data", "describe", "--dataset", str(tmp_path / "a.csv"), "--label_column", "solubility"]
    assert invoke([*words, "--task", "regression", "--json"]) == 0
    facts = pd.read_json(pd.io.common.StringIO(capsys.readouterr().out), typ="series")
    assert facts["graphs"] == 50
    assert facts["nodes"] == molecule_graphs(measured(50)["smiles"].to_numpy(object))[0].sizes.sum()


def broken(change):
    graphs = rings_and_paths(20)
    change(graphs[3])
    return graphs


@pytest.mark.parametrize(
    "source, message",
    [
        (lambda: measured().rename(columns={"smiles": "structure"}), "--smiles_column"),
        (lambda: with_classes().assign(smiles="?"), "No row holds a molecule"),
        (lambda: broken(lambda one: setattr(one, "x", torch.ones(7, 3))), "x of graph 3 has 3 columns"),
        (lambda: broken(lambda one: one.edge_index.add_(1)), "(?i)graph 3"),
        (lambda: broken(lambda one: one.x.fill_(torch.nan)), "NaN"),
        (lambda: broken(lambda one: setattr(one, "x", torch.ones(100_001, 2))), "limit for one of many is 100,000"),
        (lambda: (lambda g, n, e: (g[1:], n, e))(*three_tables(rings_and_paths(20))), "'g0' is not in"),
    ],
)
def test_bad_input_is_refused_with_its_cause(source, message):
    with pytest.raises(UsageError, match=message):
        good_backbones.run(dataset=source(), **QUICK)


def test_a_model_of_molecules_refuses_other_data(model):
    with pytest.raises(UsageError, match="trained on molecules"):
        model.predict(rings_and_paths(5))
    with pytest.raises(UsageError, match=r"whole graphs|molecules"):
        model.predict("SpuriousSBM")


def test_a_smi_file_has_a_smiles_and_any_name_in_each_line(model, tmp_path):
    named = {"a radical": "CCO |^1:2|", "1,2-diol": "OCCO", "acetic acid; glacial": "CC(=O)O"}
    expected = model.predict(pd.DataFrame({"id": list(named), "smiles": list(named.values())}))
    for text in ("{1} {0}\n", "{1}\t{0}\r\n\n", "{1}\n"):
        (tmp_path / "a.smi").write_text("# a remark\n" + "".join(text.format(*pair) for pair in named.items()))
        found = model.predict(tmp_path / "a.smi")
        pd.testing.assert_frame_equal(found.drop(columns="id"), expected.drop(columns="id"))
        assert found["id"].tolist() == (list(named) if "{0}" in text else ["0", "1", "2"])
    np.testing.assert_array_equal(model.predict(list(named.values()))["p_yes"], expected["p_yes"])


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_gap_in_a_list_of_smiles_keeps_its_place_and_may_be_labelled(model, name):
    table = pd.DataFrame({"smiles": [None, "CCO", None, "CCN", "CCC"]})
    table.to_csv(name, index=False) if name == "a.csv" else table.to_excel(name, index=False)
    labels = pd.DataFrame({"id": range(5), "label": ["no", "yes", "no", "yes", "no"]})
    found = model.predict(name, labels=labels, coverage=0.5)
    np.testing.assert_array_equal(found["p_yes"], model.predict(table)["p_yes"])
    assert found.attrs["labels"]["used"] == 3


@pytest.mark.parametrize(
    "flags", [{"backbone": "DGAT"}, {"ood_alg": "GSAT"}, {"ood_alg": "DIR"}, {"backbone": "vGIN", "ood_alg": "CIGA"}]
)
def test_molecules_without_bonds_get_alone_what_they_get_among_others(flags):
    model = good_backbones.load(good_backbones.run(dataset=with_classes(60), **{**QUICK, **flags}).runs[0].dir)
    for some in (["C"], ["C", "O"], ["[Na+].[Cl-]"]):
        np.testing.assert_allclose(model.predict_proba(some), model.predict_proba([*some, "CCO"])[:-1], atol=1e-5)


def test_pygs_batches_weights_text_labels_and_partial_fields_are_taken_as_meant():
    graphs = rings_and_paths(60)
    for index, one in enumerate(graphs):
        one.y = ["path", "ring"][int(one.y)]
        one.update({"split": "test" if index > 49 else "val" if index > 39 else "train"} if index else {})
    model = good_backbones.load(good_backbones.run(dataset=graphs, **QUICK).runs[0].dir)
    assert model.classes == ["path", "ring"]
    assert model.predict()["split"].tolist() == ["", *["train"] * 39, *["id_val"] * 10, *["id_test"] * 10]
    plain = rings_and_paths(3)
    weighted = [one.clone().update({"edge_weight": torch.full((one.num_edges,), 5.0)}) for one in plain]
    for other in (weighted, Batch.from_data_list(plain)):
        np.testing.assert_allclose(model.predict_proba(other), model.predict_proba()[:3], atol=1e-6)


def test_labels_of_the_wrong_kind_get_a_remedy():
    one_hot = [one.update({"y": torch.eye(2)[one.y]}) for one in rings_and_paths(30)]
    with pytest.raises(UsageError, match="one-hot classes"):
        good_backbones.run(dataset=one_hot, **QUICK)
    table = measured(40).astype({"solubility": object})
    table.loc[3, "solubility"] = "<0.1"
    with pytest.raises(UsageError, match=r"dataset\.unlabelled"):
        good_backbones.run(dataset=table, **AMOUNTS, **QUICK)
