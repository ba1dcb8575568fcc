"""Files of other tools give the right nodes, labels and edges, or say what is in doubt."""

import gzip
import json
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

import good_backbones
from good_backbones import UsageError
from good_backbones.data.notes.cautions import cautions
from good_backbones.data.own import parsed, read_own_graph
from support.own_graph import read

N = 30
ID = np.arange(N)
A = np.random.default_rng(0).normal(size=N).round(2)
NODES = pd.DataFrame({"id": ID, "label": ID % 3, "a": A})
EDGES = pd.DataFrame({"source": ID, "target": (ID + 3) % N})
PAIRS = sorted([*zip(ID, (ID + 3) % N, strict=True), *zip((ID + 3) % N, ID, strict=True)])


def load(nodes=NODES, edges=EDGES, **options):
    return read(*(one if isinstance(one, str) else one.to_csv(index=False) for one in (nodes, edges)), **options)


def from_file(name, content, **options):
    Path(name).write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    return read_own_graph(Path(name), **options)


def pairs(dataset):
    return sorted(map(tuple, dataset.graphs[0].edge_index.T))


def assert_plain(dataset):
    (graph,) = dataset.graphs
    train = A[graph.masks["train"]]
    assert pairs(dataset) == PAIRS
    assert (graph.y.tolist(), dataset.class_names) == ((ID % 3).tolist(), ("0", "1", "2"))
    np.testing.assert_allclose(graph.x, ((A - train.mean()) / train.std())[:, None], atol=1e-5)


def notes(dataset):
    return " ".join(dataset.notes)


def features(dataset):
    return [feature["column"] for feature in dataset.encoding["features"]]


def network(label="label"):
    graph = nx.Graph()
    graph.add_nodes_from((at, {label: at % 3, "a": float(A[at])}) for at in range(N))
    graph.add_edges_from(EDGES.to_numpy().tolist())
    return graph


def gexf(label="class", shown=lambda at: f"Name {at}", namespace="www.gexf.net/1.2draft", mode="static", more=""):
    times = ' start="2"' * (mode == "dynamic")
    nodes = "".join(
        f'<node id="{at}" label="{shown(at)}"><attvalues><attvalue for="0" value="{at % 3}"/>'
        f'<attvalue for="1" value="{A[at]}"{times}/>{more}</attvalues></node>'
        for at in ID
    )
    edges = "".join(f'<edge id="{a}" source="{a}" target="{b}"/>' for a, b in EDGES.to_numpy())
    return (
        f'<gexf xmlns="http://{namespace}"><graph mode="{mode}"><attributes class="node" mode="{mode}">'
        f'<attribute id="0" title="{label}" type="string"/><attribute id="1" title="a" type="double"/></attributes>'
        f"<nodes>{nodes}</nodes><edges>{edges}</edges></graph></gexf>"
    )


@pytest.mark.parametrize(("marked", "name"), [(":ID", "id"), ("key:ID(User)", "id:int"), ("~id", "id")])
def test_a_marked_id_goes_before_a_property_called_id(marked, name):
    nodes = NODES.rename(columns={"id": marked}).assign(**{name: ID * 7 % N})
    edges = EDGES.set_axis([":START_ID", ":END_ID"], axis=1)
    dataset = load(nodes, edges)
    assert_plain(dataset)
    assert f"'{name}' is not used" in notes(dataset)
    assert pairs(load(nodes, edges, encoding=dataset.encoding)) == PAIRS


def test_marked_ends_go_before_properties_called_source_and_target():
    assert_plain(load(edges=EDGES.set_axis([":START_ID", ":END_ID"], axis=1).assign(source=ID, target=ID[::-1])))


@pytest.mark.parametrize("shown", [lambda at: f"Name {at}", lambda at: f"Name {at % 5}"], ids=["distinct", "repeated"])
@pytest.mark.parametrize("label", ["class", "label"])
def test_the_name_that_a_drawing_shows_is_not_the_label(label, shown):
    assert_plain(from_file("g.gexf", gexf(label, shown)))


def test_the_names_of_a_drawing_are_no_feature():
    assert_plain(from_file("g.gexf", gexf("kind"), label_column="kind"))


def test_what_a_drawing_shows_can_be_named_as_the_label():
    dataset = from_file("g.gexf", gexf(shown=lambda at: "ab"[at % 2]), label_column="label")
    assert dataset.class_names == ("a", "b")


@pytest.mark.parametrize("namespace", ["www.gexf.net/1.3", "gexf.net/1.3", "www.gephi.org/gexf"])
@pytest.mark.parametrize("name", ["g.gexf", "g.GEXF.gz"])
def test_gexf_in_any_namespace(name, namespace):
    assert_plain(from_file(name, gexf(namespace=namespace)))


def test_dynamic_gexf_is_read_unless_a_value_changes():
    assert_plain(from_file("g.gexf", gexf(mode="dynamic")))
    changing = gexf(mode="dynamic", more='<attvalue for="1" value="9" start="5"/>')
    with pytest.raises(UsageError, match="change over time are not read, and 'a' does"):
        from_file("g.gexf", changing)
    assert features(from_file("g.gexf", changing, ignore_columns="a")) == []


def test_a_repeated_edge_of_gml_counts_once():
    content = "\n".join(nx.generate_gml(network("value"))).removesuffix("]")
    assert_plain(from_file("g.gml", content + "edge [ source 3 target 0 ] ]", label_column="value"))


def test_a_second_graph_is_noted():
    content = "\n".join(nx.generate_graphml(network()))
    assert "graphs" not in notes(from_file("g.graphml", content))
    second = '<graph edgedefault="undirected"><node id="x"/></graph></graphml>'
    dataset = from_file("g.graphml", content.replace("</graphml>", second))
    assert_plain(dataset)
    assert "holds 2 graphs, and only the first is read: 30 of the 31 nodes" in notes(dataset)


@pytest.mark.parametrize("name", ["links", "edges"])
def test_node_link_json(name):
    data = {"nodes": NODES.to_dict("records"), name: EDGES.to_dict("records") * 2}
    assert_plain(from_file("g.json", json.dumps(data)))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("g.json", '{"elements": []}', "node_link_data.*nodes.csv"),
        ("g.json", '{"nodes": [{"id": "a"}, {"id": "b"}], "links": [{"source": 0, "target": 1}]}', "not listed"),
        ("g.json", '{"nodes": [{"id": "a"}, {"id": "a"}], "links": []}', "the same name"),
        ("g.net", '*Vertices 2\n1 "a"\n2 "b"\n*Arcs\n1 2\n*Edges\n2 1\n', "one list of edges or arcs.*nodes.csv"),
        ("g.net", '*Vertices 2\n1 "a"\n2 "a"\n*Edges\n2 1\n', "the same name"),
        ("g.dot", "graph { a -- b }", "not a graph in a format that is read.*NetworkX"),
    ],
)
def test_a_file_that_would_be_misread_is_refused_with_its_cause(name, content, cause):
    with pytest.raises(UsageError, match=cause):
        from_file(name, content, label_column="group")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_pajek(line_end):
    lines = ["% by hand", f"*Vertices {N}", *(f'{at + 1} "{at}" 0.1 0.2 box kind {at % 3} a {A[at]}' for at in ID)]
    lines += ["*Arcs", "*Edges", *(f"{a + 1} {b + 1}" for a, b in EDGES.to_numpy())]
    assert_plain(from_file("g.net", line_end.join(lines), label_column="kind"))
    with pytest.raises(UsageError, match="has no column 'label'"):
        read_own_graph(Path("g.net"))


def test_the_remedy_for_labels_in_a_matrix_works(monkeypatch):
    adjacency = sp.csc_matrix((np.ones(2 * N), np.transpose(PAIRS).tolist()))
    scipy.io.savemat("g.mat", {"A": adjacency, "local_info": np.column_stack([ID % 3, ID + 2000])})
    with pytest.raises(UsageError, match="a column of 'local_info'") as refusal:
        read_own_graph(Path("g.mat"))
    found = []
    monkeypatch.setattr(good_backbones, "run", lambda dataset: found.append(read_own_graph(dataset)))
    exec(str(refusal.value).split("in Python: ")[1], {"scipy": scipy, "good_backbones": good_backbones})
    assert (pairs(found[0]), found[0].graphs[0].y.tolist()) == (PAIRS, (ID % 3).tolist())


def matlab(first, last, **options):
    lists = dict(zip(("train_idx", "val_idx", "test_idx"), np.array_split(np.arange(first, last + 1), 3), strict=True))
    adjacency = sp.csc_matrix((np.ones(2 * N), np.transpose(PAIRS).tolist()))
    scipy.io.savemat("g.mat", {"A": adjacency, "x": np.c_[A, A], "y": ID % 3, **lists})
    dataset = read_own_graph(Path("g.mat"), **options)
    return np.flatnonzero(dataset.graphs[0].masks["train"])[0], "dataset.count_from=0" in notes(dataset)


def test_matlab_lists_that_may_count_from_zero():
    assert matlab(1, N - 1) == (0, True)
    assert matlab(1, N - 1, encoding={}) == (0, False)
    assert matlab(1, N - 1, count_from=0) == (1, False)
    assert matlab(1, N - 1, count_from=1) == matlab(1, N) == matlab(0, N - 1) == (0, False)
    with pytest.raises(UsageError, match=r"count_from applies to a \.mat file"):
        load(count_from=0)


@pytest.mark.parametrize("name", ["id", None])
@pytest.mark.parametrize("order", [ID, ID * 7 % N], ids=["described", "stored"])
def test_the_index_of_parquet_holds_the_ids(name, order):
    Path("g").mkdir()
    index = pd.RangeIndex(N, name=name) if order is ID else pd.Index(order, name=name)
    NODES.iloc[order].drop(columns="id").set_axis(index).to_parquet("g/nodes.parquet")
    EDGES.to_parquet("g/edges.parquet")
    assert_plain(read_own_graph(Path("g")))


def test_parquet_in_parts_is_read_again_when_one_changes(monkeypatch):
    monkeypatch.setattr(parsed, "LARGE_BYTES", 0)
    for name, table in (("nodes", NODES), ("edges", EDGES)):
        Path(f"g/{name}.parquet").mkdir(parents=True)
        Path(f"g/{name}.parquet/_SUCCESS").touch()
        for part in (0, 1):
            table[part::2].to_parquet(f"g/{name}.parquet/part-{part}.parquet", index=False)
    assert_plain(read_own_graph(Path("g")))
    EDGES[1:2].to_parquet("g/edges.parquet/part-1.parquet", index=False)
    assert len(pairs(read_own_graph(Path("g")))) == N + 2


def saved_again(table, times):
    for _ in range(times):
        table.to_csv("saved.csv")
        table = pd.read_csv("saved.csv")
    return Path("saved.csv").read_text()


@pytest.mark.parametrize("times", [2, 3, 4])
def test_an_index_that_was_saved_again_is_no_feature_and_no_end(times):
    assert_plain(load(saved_again(NODES, times), saved_again(EDGES.set_axis(["a", "b"], axis=1), times)))
    assert_plain(read_own_graph((pd.read_csv("graph/nodes.csv"), EDGES)))


@pytest.mark.parametrize("name", ["index", "level_0", "X", "...1", "__index_level_0__", "Unnamed: 0_x"])
def test_other_tools_row_numbers_are_no_feature(name):
    dataset = load(NODES.assign(**{name: ID + 1}))
    assert_plain(dataset)
    assert f"'{name}' is not used" in notes(dataset)


@pytest.mark.parametrize(("name", "values"), [("index", A), ("index", ID % 4), ("X", ID * 50), ("x", ID)])
def test_a_measure_with_such_a_name_stays(name, values):
    assert len(features(load(NODES.assign(**{name: values})))) == 2


def test_a_stored_run_reads_its_tables_as_it_was_trained_on_them():
    nodes = NODES.assign(**{":ID": ID * 7 % N, "Unnamed: 0.1": ID})
    edges = EDGES.assign(**{":START_ID": ID, ":END_ID": ID[::-1]})
    trained = load(nodes, edges, earlier_rules=True)
    assert (pairs(trained), features(trained)) == (PAIRS, [":id", "a", "unnamed:_0.1"])
    again = load(nodes, edges, encoding=trained.encoding)
    assert pairs(again) == PAIRS
    np.testing.assert_array_equal(again.graphs[0].x, trained.graphs[0].x)
    assert from_file("g.gexf", gexf(shown=lambda at: "ab"[at % 2]), earlier_rules=True).class_names == ("a", "b")


@pytest.mark.parametrize(("first", "kind"), [(2**53, np.float64), (2**24, np.float32)])
@pytest.mark.parametrize("as_files", [False, True])
def test_ids_that_were_rounded_are_noted(first, kind, as_files):
    ids = first + np.arange(60)
    nodes = pd.DataFrame({"id": ids, "label": ids % 3, "a": ids % 7})
    edges = pd.DataFrame({"source": ids[3:], "target": ids[:-3].astype(kind)})
    tables = (nodes, edges.astype({"target": float})) if as_files else (nodes, edges)
    assert "'target' holds ids as rounded floats" in notes(load(*tables) if as_files else read_own_graph(tables))


def test_ids_that_a_spreadsheet_has_shortened_are_refused_as_such():
    ids = 1234567890123456 + ID
    with pytest.raises(UsageError, match=re.escape("rounded floats, such as '1.23457E+15'")):
        load(NODES.assign(id=ids), EDGES.assign(source=ids, target="1.23457E+15"))


def test_exact_floats_are_ids_like_any_other():
    dataset = load(NODES.assign(id=ID + 10**12), (EDGES + 10**12).astype(float))
    assert_plain(dataset)
    assert not dataset.notes


def test_edges_that_are_stored_once_are_noted():
    def arrays(edges, **options):
        np.savez("g.npz", node_features=A[:, None], node_labels=ID % 3, edges=edges)
        return read_own_graph(Path("g.npz"), **options)

    once = np.vstack([EDGES, [[4, 4]]])
    assert "dataset.directed=false" in notes(arrays(once))
    assert not any(one.notes for one in (arrays(PAIRS), arrays(once, directed=True), arrays(once, directed=False)))
    assert pairs(arrays(EDGES, directed=False)) == PAIRS


@pytest.mark.parametrize("name", ["7", "7.0"])
def test_a_new_node_is_linked_to_the_id_that_its_edge_spells(name):
    names = {1: "7", 2: "7.0", 7: "seven"}
    known = load(NODES.assign(id=[names.get(at, at) for at in ID]), EDGES.replace(names))
    new = load(
        "id,a\nzz,0\n", f"source,target\nzz,{name}\n", encoding=known.encoding, known_graph=lambda: known.graphs[0]
    )
    (graph,) = new.graphs
    assert graph.node_ids[graph.edge_index[1, graph.edge_index[0] == N]].tolist() == [name]


def test_features_made_from_degrees_are_not_called_duplicates():
    """Small parts of one shape, as in a graph of payments."""
    graph = nx.disjoint_union_all(nx.gnm_random_graph(8, 7 + at % 14, seed=at) for at in [*range(30)] * 4)
    edges = np.array(graph.edges)
    labels = np.array([degree % 2 for _, degree in graph.degree])
    tables = pd.DataFrame({"id": list(graph), "label": labels}), pd.DataFrame(edges, columns=["source", "target"])
    made = read_own_graph(tables)
    given = read_own_graph({"x": made.graphs[0].x, "edge_index": made.graphs[0].edge_index, "y": labels})
    assert "duplicate" in " ".join(cautions(given))
    assert "duplicate" not in " ".join(cautions(made))
