"""Two DataFrames or a NetworkX graph give what the same tables give as files."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import good_backbones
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
