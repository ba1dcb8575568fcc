"""Two DataFrames or a NetworkX graph give what the same tables give as files."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import good_backbones
from good_backbones import UsageError
from good_backbones.data.own import read_own_graph
from support.own_graph import as_text, edge_rows, identity, node_rows, read, save


def frames():
    nodes = pd.read_csv(io.StringIO(as_text(node_rows())), keep_default_na=False, parse_dates=["day"])
    return nodes, pd.DataFrame(edge_rows())


def as_networkx(kind=nx.Graph):
    nodes, edges = frames()
    graph = nx.from_pandas_edgelist(edges, create_using=kind)
    nx.set_node_attributes(graph, nodes.set_index("id").to_dict("index"))
    return graph


FORMS = {
    "frames": frames,
    "ids as the index": lambda: (frames()[0].set_index("id"), frames()[1]),
    "ids as an unnamed index": lambda: (frames()[0].set_index("id").rename_axis(None), frames()[1]),
    "shuffled": lambda: [frame.sample(frac=1, random_state=0) for frame in frames()],
    "nullable types": lambda: tuple(frame.convert_dtypes() for frame in frames()),
    "categoricals": lambda: (frames()[0].astype({"label": "category"}), frames()[1].astype("category")),
    "NetworkX": as_networkx,
    "multigraph": lambda: as_networkx(nx.MultiGraph),
}


@pytest.mark.parametrize("form", FORMS)
def test_same_as_the_files(form):
    for shift in ({}, {"domain": "day"}):
        assert identity(read_own_graph(FORMS[form](), **shift)) == identity(read(**shift))


def test_a_directed_graph_stays_directed():
    assert identity(read_own_graph(as_networkx(nx.DiGraph))) == identity(read(directed=True))
    assert identity(read_own_graph(as_networkx(nx.DiGraph), directed=False)) == identity(read())


def test_run_target_and_predict():
    nodes, edges = frames()
    flags = {"domain": "day", "max_epoch": 2, "dim_hidden": 8, "backbone": "GCN"}
    (run,) = good_backbones.run(dataset=(nodes, edges), target=as_networkx(), **flags).runs
    model = good_backbones.load(run.dir)
    expected = model.predict_proba(save())
    for graph in ((nodes.drop(columns="label"), edges), as_networkx()):
        np.testing.assert_array_equal(model.predict_proba(graph), expected)
    pd.testing.assert_frame_equal(nodes, frames()[0])


def test_fit_and_diagnose():
    fitted = good_backbones.fit(dataset=frames(), domain="day", time_limit=1, runs=1, out="fitted")
    table = good_backbones.predict(fitted.runs[0].dir, as_networkx())
    assert table["id"].tolist() == sorted(frames()[0]["id"])
    assert good_backbones.diagnose(fitted.runs[0].dir, frames()).verdict in ("holds", "degraded", "unknown")


def test_messages_name_the_index_or_the_node():
    nodes, edges = frames()
    with pytest.raises(UsageError, match="the nodes DataFrame, row n9, column 'score': the value is missing"):
        read_own_graph((nodes.assign(score=nodes["score"].mask(nodes["id"] == "n9")).set_index("id"), edges))
    with pytest.raises(UsageError, match="has no column 'id'"):
        read_own_graph((nodes.rename(columns={"id": "paper_id"}), edges))
    with pytest.raises(UsageError, match=r"\(nodes, edges\)"):
        read_own_graph(nodes)
    graph = as_networkx()
    graph.add_edge("n9", "stranger")
    with pytest.raises(UsageError, match="the NetworkX graph, node 'stranger', column 'score'"):
        read_own_graph(graph)


def test_a_graph_that_networkx_ships():
    graph = nx.karate_club_graph()
    (read,) = read_own_graph(graph, label_column="club").graphs
    assert read.y.tolist() == [graph.nodes[node]["club"] == "Officer" for node in graph]
    assert read.edge_weight.tolist() == [graph.edges[pair]["weight"] for pair in map(tuple, read.edge_index.T)]
