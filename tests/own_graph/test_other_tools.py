"""Tables and graph files as other tools write them give the plain tables' data set."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from good_backbones import UsageError
from good_backbones.data.checks import fingerprint
from good_backbones.data.own import read_own_graph
from support.own_graph import members, read, save

N = 30
ID = np.arange(N)
X = np.random.default_rng(0).normal(size=(N, 3)).round(2)
NODES = pd.DataFrame({"id": ID, "label": ID % 3, "v_0": X[:, 0], "v_1": X[:, 1], "v_2": X[:, 2]})
BARE = NODES[["id", "label"]]
EDGES = pd.DataFrame({"source": ID, "target": (ID * 7 + 3) % N})
WEIGHTED = EDGES.assign(weight=1 + ID / 4)
PART = np.array(["train"] * 12 + ["val"] * 9 + ["test"] * 9)


def text(table, **style):
    return table if isinstance(table, str) else table.to_csv(**{"index": False, **style})


def load(nodes=NODES, edges=EDGES, **options):
    return read(text(nodes), text(edges), **{"directed": True, **options})


def assert_plain(dataset, weighted=False):
    """Checked against the arrays themselves, with the edges' direction."""
    (graph,) = dataset.graphs
    train = X[graph.masks["train"]]
    assert graph.edge_index.T.tolist() == EDGES.to_numpy().tolist()
    assert (graph.y.tolist(), dataset.class_names) == ((ID % 3).tolist(), ("0", "1", "2"))
    np.testing.assert_allclose(graph.x, (X - train.mean(axis=0)) / train.std(axis=0), atol=1e-5)
    np.testing.assert_equal(graph.edge_weight, WEIGHTED["weight"].to_numpy() if weighted else None)


def named(*names):
    return EDGES.set_axis(names, axis=1)


def savetxt(values, **style):
    np.savetxt("saved", values, **style)
    return Path("saved").read_text()


def as_networkx():
    graph = nx.from_pandas_edgelist(WEIGHTED, edge_attr=True, create_using=nx.DiGraph)
    nx.set_node_attributes(graph, NODES.set_index("id").to_dict("index"))
    return graph


@pytest.mark.parametrize(
    "ends",
    [
        *(("from", "to"), ("src", "dst"), ("src_id", "dst_id"), (":START_ID(Paper)", ":END_ID(Paper)"), ("u", "v")),
        *(("_start", "_end"), ("~from", "~to"), ("FromNodeId", "ToNodeId"), ("node_1", "node_2"), ("id1", "id2")),
        *(("Source", "Target"), ("source_node", "target_node"), ("head", "tail")),
    ],
)
def test_ends_by_name_in_any_order(ends):
    dataset = load(edges=named(*ends).assign(id=ID[::-1]).iloc[:, ::-1])
    assert_plain(dataset)
    assert "Not used: id." in dataset.notes[0]


def test_ends_by_content():
    for edges in (named("a", "b").assign(kind=ID % 2), named("a", "b").assign(year=2000)[["year", "a", "b"]]):
        assert_plain(load(edges=edges))
    assert_plain(load(edges=named("a", "b").assign(edge_id=ID)[["edge_id", "a", "b"]]))
    unclear = named("a", "b").assign(n=ID)[["n", "b", "a"]]
    with pytest.raises(UsageError, match="cannot tell the ends of an edge among n, b, a"):
        load(edges=unclear)
    assert_plain(load(edges=unclear.assign(w=1 + ID / 4), edge_columns="a,b", weight_column="w"), weighted=True)


BODY = text(EDGES, header=False, sep=" ")
EDGE_LISTS = {
    "comments": lambda: f"# Edges from source to target\n# Nodes: 30 Edges: 30\n{BODY}# the end, at last\n",
    "KONECT": lambda: f"% asym unweighted\n% 30 30\n{BODY}",
    "SNAP": lambda: "# Directed graph\n# FromNodeId\tToNodeId\n" + BODY.replace(" ", "\t"),
    "comment with other separators": lambda: f"# source,target\n{BODY}",
    "aligned": lambda: savetxt(EDGES, fmt="%4d"),
    "savetxt": lambda: savetxt(EDGES),
    "savetxt with a header": lambda: savetxt(EDGES.iloc[:, ::-1], fmt="%f", header="dst src"),
    "write_edgelist": lambda: "\n".join(nx.generate_edgelist(nx.DiGraph(EDGES.to_numpy().tolist()))) + "\n",
    "pandas with its index": lambda: named(0, 1).to_csv(),
}


@pytest.mark.parametrize("form", EDGE_LISTS)
def test_edge_lists(form):
    folder = save(text(NODES), EDGE_LISTS[form]())
    (folder / "edges.csv").rename(folder / "edges.txt")
    assert_plain(read_own_graph(folder, directed=True))


def test_weights_in_other_forms():
    for name in ("Weight", "edge_weight", "weight:float"):
        assert_plain(load(edges=WEIGHTED.rename(columns={"weight": name})), weighted=True)
    assert_plain(load(edges="\n".join(nx.generate_edgelist(as_networkx()))), weighted=True)
    assert_plain(load(edges=text(WEIGHTED, header=False), edge_columns="source,target,weight"), weighted=True)
    assert "Not used: count" in load(edges=EDGES.assign(count=0.5)).notes[0]


def test_the_header_that_pandas_gives_unnamed_columns():
    assert "dataset.edge_columns=0,1" in load(edges=named(0, 1)).notes[0]
    assert_plain(load(edges=named(0, 1), edge_columns="0,1"))
    assert_plain(load(NODES.assign(id=ID + 1), named(0, 1) + 1))


def test_node_tables():
    assert_plain(load(savetxt(NODES, header=" ".join(NODES))))
    assert_plain(load(NODES.rename(columns={"id": "node_id", "label": "y"})))
    assert_plain(load(NODES.rename(columns={"id": "paperId:ID(Paper)", "label": ":LABEL"})))
    grouped = (EDGES + 1001).apply(lambda column: column.map("{:,}".format))
    assert_plain(load(NODES.assign(id=ID + 1001), grouped))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (NODES.drop(columns="id").to_csv(), "Choose from: label, v_0, v_1, v_2. If the unnamed first column"),
        (text(BARE.rename(columns={"id": "node"}).assign(a=X[:, 0]), sep=" "), r"Choose from: a, label, node\."),
        (text(NODES, header=False), "has no header"),
    ],
)
def test_a_missing_id_column_lists_the_header(nodes, message):
    with pytest.raises(UsageError, match=message):
        load(nodes)


VECTORS = {
    "DGL": lambda row: ", ".join(map(str, row)),
    "no spaces": lambda row: ",".join(map(str, row)),
    "Neo4j": lambda row: ";".join(map(str, row)),
    "spaces": lambda row: " ".join(map(str, row)),
    "list": lambda row: str(row.tolist()),
    "list of NumPy's scalars": lambda row: str(list(row)),
    "tuple": lambda row: str(tuple(row.tolist())),
    "NumPy": lambda row: np.array2string(row, max_line_width=12),
    "torch": lambda row: f"tensor({row.tolist()}, dtype=torch.float64)",
}


@pytest.mark.parametrize("form", VECTORS)
def test_vectors_in_a_cell(form):
    assert_plain(load(BARE.assign(v=list(map(VECTORS[form], X)))))


def test_vectors_in_memory_and_in_another_table():
    trained = read_own_graph((BARE.assign(v=list(X)), EDGES), directed=True)
    assert_plain(trained)
    cells = list(map(VECTORS["DGL"], X))
    other = read_own_graph(save(text(BARE.assign(v=cells)), text(EDGES)), trained.encoding)
    np.testing.assert_array_equal(other.graphs[0].x, trained.graphs[0].x)
    with pytest.raises(UsageError, match="row 3, column 'v': the list has 2 values, and most have 3"):
        load(BARE.assign(v=[cells[0], "1.5, 2", *cells[2:]]))
    with pytest.raises(UsageError, match="cut short"):
        load(BARE.assign(v="[0.1 0.2 ... 0.3]"))
    assert_plain(read_own_graph((NODES.assign(w=list(X)), EDGES), directed=True, ignore_columns="w"))
    assert load(BARE.assign(v=cells), category_columns="v").num_features == N


SPLITS = {
    "masks": {f"{part}_mask": part == PART for part in ("train", "val", "test")},
    "flags": {"is_train": (PART == "train") * 1, "is_valid": (PART == "val") * 1, "is_test": (PART == "test") * 1},
    "bare names": {name: name.lower() == PART for name in ("Train", "Val", "Test")},
    "another name": {"subset": PART},
    "several": {"fold_a": PART, "fold_b": PART[::-1]},
    "several masks": {
        f"{one}_mask": np.c_[one == PART, one == PART[::-1]].tolist() for one in ("train", "val", "test")
    },
}


@pytest.mark.parametrize("form", SPLITS)
def test_a_given_split_is_used_and_is_no_feature(form):
    nodes = NODES.assign(**SPLITS[form])
    dataset = load(nodes)
    assert_plain(dataset)
    for split, part in {"train": "train", "id_val": "val", "id_test": "test"}.items():
        assert members(dataset, split) == set(ID[part == PART].astype(str))
    assert fingerprint(load(nodes, shift_type="no_shift")) == fingerprint(load())
    if "several" in form:
        assert members(load(nodes, split_seed=1), "train") == set(ID[-12:].astype(str))
        with pytest.raises(UsageError, match="must be 0 to 1"):
            load(nodes, split_seed=2)


def test_a_split_that_cannot_be_used_is_never_passed_over():
    with pytest.raises(UsageError, match="no labelled node is in the split 'val'"):
        load(NODES.assign(train_mask=ID < 9))
    with pytest.raises(UsageError, match="row 10: the node is in more than one"):
        load(NODES.assign(train_mask=ID < 9, val_mask=ID > 7))
    assert "The split is random, and 'fold' a feature" in load(NODES.assign(fold=ID % 2)).notes[0]
    Path("graph/train_idx.npy").touch()
    assert "Not used: train_idx.npy" in load().notes[0]


@pytest.mark.parametrize("suffix", ["graphml", "gexf"])
def test_graph_files(suffix):
    getattr(nx, f"write_{suffix}")(as_networkx(), f"g.{suffix}")
    dataset = read_own_graph(Path(f"g.{suffix}"))
    assert_plain(dataset, weighted=True)
    assert dataset.notes == ()
    Path(f"g.{suffix}").write_text("<graph")
    with pytest.raises(UsageError, match=f"Cannot read g.{suffix}"):
        read_own_graph(Path(f"g.{suffix}"))


def test_gml_has_the_names_as_labels():
    graph = as_networkx()
    nx.set_node_attributes(graph, nx.get_node_attributes(graph, "label"), "value")
    nx.write_gml(graph, "g.gml")
    assert_plain(read_own_graph(Path("g.gml"), label_column="value"), weighted=True)


def test_workbooks():
    def write(path, **sheets):
        with pd.ExcelWriter(path) as book:
            for name, table in sheets.items():
                table.to_excel(book, sheet_name=name, index=False, startrow=2)
        return Path(path)

    about = pd.DataFrame({"Exported": ["today"]})
    dataset = read_own_graph(write("g.xlsx", About=about, Edges=WEIGHTED, Nodes=NODES), directed=True)
    assert_plain(dataset, weighted=True)
    assert "Not used: About" in dataset.notes[0]
    folder = save(edges=text(EDGES))
    (folder / "nodes.csv").unlink()
    write(folder / "nodes.xlsx", About=about, Sheet1=NODES)
    assert_plain(read_own_graph(folder, directed=True))
    with pytest.raises(UsageError, match=r"g\.xlsx \(nodes\), row 5, column 'v_0'"):
        read_own_graph(write("g.xlsx", edges=EDGES, nodes=NODES.assign(v_0=[1, "much", *X[2:, 0]])))


def test_without_features_the_degrees_stand_in():
    graph = nx.gnm_random_graph(N, 45, seed=0)
    dataset = load(BARE, nx.to_pandas_edgelist(graph), directed=False)
    for node, row in enumerate(dataset.graphs[0].x):
        around = np.log1p([graph.degree[other] for other in graph[node]] or [0])
        expected = [np.log1p(graph.degree[node]), around.min(), around.max(), around.mean(), around.std()]
        np.testing.assert_allclose(row, expected, atol=1e-6)
    assert "no features" in dataset.notes[0]
    np.testing.assert_array_equal(read_own_graph(graph, dataset.encoding).graphs[0].x, dataset.graphs[0].x)


def test_all_faults_are_reported_at_once():
    nodes = NODES.astype(object).assign(split=["tran", *PART[1:]])
    nodes.loc[[2, 5], "v_0"], nodes.loc[7, "v_0"], nodes.loc[3, "v_1"] = "much", "", ""
    nodes = pd.concat([nodes, nodes[:1].assign(v_2=9)])
    with pytest.raises(UsageError) as error:
        load(nodes, text(EDGES) + "0,77\n0,88\n1,2,3\n")
    expected = [
        *("There are 7 faults", "row 32, column 'v_2': the id '0' is repeated", "row 9, column 'v_0': the value is"),
        *("Also row 7 ('much')", "row 5, column 'v_1'", "row 34: the header has 2", "Also row 33 ('88')", "'tran'"),
    ]
    assert [part in line for part, line in zip(expected, str(error.value).splitlines(), strict=True)] == [True] * 8
    with pytest.raises(UsageError, match=r"There are 25 faults. The first 20"):
        load(BARE.assign(**{f"f{index}": [None, *X[1:, 0]] for index in range(25)}))


def test_nodes_without_a_domain_can_be_left_out():
    nodes = NODES.assign(year=np.where(ID < 4, np.nan, 2000 + ID))
    with pytest.raises(UsageError, match="skip_missing_domain=true"):
        load(nodes, domain="year")
    dataset = load(nodes, domain="year", skip_missing_domain=True)
    assert sum(dataset.graphs[0].masks.values()).tolist() == [0] * 4 + [1] * 26
    assert "4 labelled nodes have no 'year'" in dataset.notes[0]


@pytest.mark.parametrize(
    ("name", "values", "is_code"),
    [
        ("area", [10115, 80331, 20457], True),
        ("area", ["01067", "04109", "1"], True),
        ("store_id", [1, 2, 3, 4], True),
        ("zipCode", [1, 2, 3], True),
        ("paid", [1, 2, 3], False),
        ("year", [1901, 1964, 2023], False),
        ("price", [199, 450, 995], False),
        ("visits", 1001 + ID * 97, False),
    ],
)
def test_a_note_on_codes(name, values, is_code):
    nodes = NODES.assign(**{name: np.resize(values, N)})
    assert any("look like codes" in note for note in load(nodes).notes) == is_code
    assert not load(nodes, category_columns=name).notes


def test_another_table_has_its_labels_where_training_had_them():
    other = save(text(NODES.rename(columns={"label": "class"})), text(EDGES), "other")
    assert read_own_graph(other, read_own_graph(other).encoding).class_names == ("0", "1", "2")
    assert read_own_graph(other, load().encoding).class_names == ()
