"""New nodes that are linked to the known graph get what they get in the whole graph, written out."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import good_backbones
from good_backbones import UsageError
from good_backbones.cli import invoke
from good_backbones.training.probe import random_graph
from support.own_graph import EXAMPLE


def trained(dataset, trained_on=None, **flags):
    result = good_backbones.run(dataset=dataset, max_epoch=5, **flags)
    return good_backbones.load(result.runs[0].dir, trained_on=trained_on)


def papers(count=3, weighted=False):
    """The whole graph, its known part, and the last `count` nodes with their edges."""
    nodes, edges = pd.read_csv(EXAMPLE / "nodes.csv"), pd.read_csv(EXAMPLE / "edges.csv")
    is_new = edges.isin(set(nodes.id[-count:])).any(axis=1)
    if weighted:
        edges["weight"] = 1 + np.arange(len(edges)) % 5
    return (nodes, edges), (nodes[:-count], edges[~is_new]), (nodes[-count:], edges[is_new])


@pytest.mark.parametrize(
    ("count", "weighted", "flags"),
    [(1, False, {}), (3, True, {"set": "dataset.directed=true"}), (40, False, {"domain": "year", "adapt": "LAME"})],
)
def test_tables(count, weighted, flags):
    whole, known, new = papers(count, weighted)
    model = trained(known, **flags)
    expected = model.predict(whole, unfamiliarity=True)[-count:].reset_index(drop=True)
    table = model.predict(new, unfamiliarity=True)
    pd.testing.assert_frame_equal(table, expected, atol=1e-5)
    assert table.attrs["scores"]["accuracy"] == (table.prediction == table.label).mean()
    np.testing.assert_allclose(model.predict_proba(new), expected.filter(regex="^p_"), atol=1e-5)
    np.testing.assert_allclose(model.embed(new), model.embed(whole)[-count:], atol=1e-5)
    assert model.diagnose(new).nodes == count


def test_features_that_come_from_the_edges_are_those_of_the_whole_graph():
    whole, known, new = ((nodes[["id", "label"]], edges) for nodes, edges in papers())
    model = trained(known)
    np.testing.assert_allclose(model.predict_proba(new), model.predict_proba(whole)[-3:], atol=1e-5)


def test_files_and_whole_numbers_as_ids(tmp_path):
    def numbered(frame):
        ids = frame.columns.intersection(["id", "source", "target"])
        return frame.assign(**{name: frame[name].str[1:].astype(int) for name in ids})

    for folder, tables in zip(("whole", "known", "new"), papers(), strict=True):
        (tmp_path / folder).mkdir()
        for name, table in zip(("nodes", "edges"), tables, strict=True):
            numbered(table).to_csv(f"{folder}/{name}.csv", index=False)
    expected = trained("known").predict("whole")[-3:]
    assert invoke(["predict", "runs", "--dataset", "new", "--to", "new.csv"]) == 0
    table = pd.read_csv("new.csv")
    assert table.id.tolist() == [598, 599, 600]
    np.testing.assert_allclose(table.confidence, expected.confidence, atol=1e-5)


def test_tables_that_are_refused():
    _, known, (nodes, edges) = papers()
    model = trained(known)
    with pytest.raises(UsageError, match="'p599' is not among"):
        model.predict((nodes[nodes.id != "p599"], edges))
    with pytest.raises(UsageError, match="two DataFrames"):
        model.predict((np.ones((1, 4)), np.array([[0], [597]])))


@pytest.mark.parametrize("undirected", [True, False])
def test_arrays(undirected):
    made, both_ways = random_graph(5, 60), to_undirected if undirected else lambda edges: edges
    data = Data(made.x, both_ways(made.edge_index), y=made.x[:, :3].argmax(1))
    x, edges = torch.ones(2, 5), torch.tensor([[3, 60, 61], [60, 61, 7]])
    model = trained(data, trained_on=data)
    whole = Data(torch.cat([data.x, x]), torch.cat([data.edge_index, both_ways(edges)], 1))
    np.testing.assert_allclose(model.predict_proba((x, edges)), model.predict_proba(whole)[60:], atol=1e-6)
    assert model.predict((x.numpy(), edges.numpy())).id.tolist() == [60, 61]
    for arrays, message in [
        ((x[:, :4], edges), r"expected \[nodes, 5\]"),
        ((x, edges + 1), "60 to 61 for the new"),
        ((x, edges, torch.ones(3)), "no edge weights"),
        ((x * torch.nan, edges), "NaN"),
    ]:
        with pytest.raises(UsageError, match=message):
            model.predict(arrays)
