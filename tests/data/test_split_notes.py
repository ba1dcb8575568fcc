"""Ties, test groups, notes on what training sees, inductive splits and the choice of metric."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from good_backbones import Dataset, NodeData, UsageError
from good_backbones.api.dataset import UNLABELLED, join
from good_backbones.data import induced, split_dataset
from good_backbones.data.checks import check_dataset, fingerprint
from good_backbones.data.formats.export import export_npz
from good_backbones.data.splits.groups import group_names
from support.data_files import good_masks, load, sizes, small_fields

YEARS = np.repeat(np.arange(2000, 2010), 20)
INDUCTIVE = "dataset.inductive=true"


def own(*settings, domain="year", fields=None, **columns):
    np.savez("graph.npz", **{**small_fields(200), **(fields or {})}, **columns)
    return load("graph.npz", domain=domain, set=list(settings))


def held_out(val, test):
    return f"dataset.val_domains={val}", f"dataset.test_domains={test}"


def notes_with(dataset, words):
    return [note for note in dataset.notes if words in note]


def test_heavy_ties_move_the_cut_to_a_change_of_value():
    size = np.concatenate([np.arange(90), np.full(110, 99)])
    dataset = own(domain="size", size=size)
    (graph,) = dataset.graphs
    assert sizes(graph) == [60, 15, 15, 55, 55]
    np.testing.assert_array_equal(graph.masks["ood_val"] | graph.masks["ood_test"], size == 99)
    assert 0.3 < np.mean(np.flatnonzero(graph.masks["ood_test"]) >= 145) < 0.7
    assert notes_with(dataset, "55% of the labelled nodes share the value 99")
    assert not notes_with(own(year=YEARS), "ties")


def test_a_structural_tie_across_the_shift_is_noted():
    edges = np.concatenate([np.arange(200).reshape(2, 100), [[0, 1, 2], [1, 2, 0]]], axis=1)
    assert notes_with(
        own(domain="density", fields={"edge_index": edges}), "100% of the OOD test nodes share the value 0"
    )


DATES = (YEARS - 1970).astype("datetime64[Y]").astype("datetime64[D]")


@pytest.mark.parametrize(
    ("column", "values", "settings", "expected"),
    [
        ("year", YEARS, held_out(2005, "2006,2007"), "training nodes (2008 to 2009) that"),
        ("t", YEARS, held_out(2009, 2008), "has 20 OOD validation nodes (2009) that"),
        ("t", DATES, held_out(2006, "2007,2009"), "training nodes (2008-01-01)"),
        ("t", np.char.add(YEARS.astype(str), "Q1"), held_out("2007Q1", "2008Q1"), "training nodes (2009Q1)"),
        ("pub_year", YEARS, ["dataset.train_on=high"], "80 training nodes (2004 to 2009) and 40 OOD validation"),
        ("year", YEARS, [], None),
        ("year", YEARS, held_out("2006..2008", "2007.."), None),
        ("size", YEARS, ["dataset.train_on=high"], None),
        ("region", np.repeat(list("abcde"), 40), held_out("b", "a"), None),
    ],
)
def test_training_on_the_future_is_noted(column, values, settings, expected):
    found = notes_with(own(*settings, domain=column, **{column: values}), "future")
    assert [expected in note for note in found] == ([True] if expected else [])


def test_a_plugin_that_trains_on_late_years_is_noted():
    graph = NodeData(**small_fields(200), columns={"year": YEARS})
    assert notes_with(split_dataset(Dataset.of(graph), "year", "covariate", 0), "future")


def test_later_nodes_in_the_training_graph_are_noted_only_where_they_matter():
    assert len(notes_with(own(year=YEARS), INDUCTIVE)) == 1
    assert not own(INDUCTIVE, year=YEARS).notes
    assert not own("dataset.directed=true", year=YEARS, fields={"edge_index": np.arange(200).reshape(100, 2).T}).notes
    assert not own("dataset.shift_type=concept", year=YEARS).notes
    assert not any(own(domain=domain).notes for domain in ("degree", "word", "popularity"))


def test_unlabelled_nodes_arrive_with_their_year():
    y, year = np.arange(200) % 3, YEARS.astype(float)
    y[::20] = y[1:5] = UNLABELLED
    year[1:5] = 1990, 2005.5, 2030, np.nan
    dataset = own(INDUCTIVE, *held_out("2006..2007", "2008.."), year=year, fields={"y": y})
    np.testing.assert_array_equal(dataset.graphs[0].arrival, (year > 2005).astype(int) + (year > 2007))
    assert notes_with(dataset, "1 nodes are in no split")


def test_unlabelled_nodes_arrive_with_their_category():
    y, region = np.arange(200) % 3, np.repeat(list("acegi"), 40)
    y[::20], region[0] = UNLABELLED, "b"
    (graph,) = own(INDUCTIVE, *held_out("c", "g"), domain="region", region=region, fields={"y": y}).graphs
    assert graph.arrival.tolist() == [{"c": 1, "g": 2, "b": 2}.get(one, 0) for one in region]


def test_unlabelled_nodes_arrive_with_their_own_split():
    Path("g").mkdir()
    split = np.repeat(["train", "id_val", "ood_val", "ood_test"], 10)
    label = np.resize(["a", "b", ""], 40)
    pd.DataFrame({"id": range(40), "label": label, "split": split, "f": range(40)}).to_csv("g/nodes.csv", index=False)
    Path("g/edges.csv").write_text("source,target\n0,39\n")
    assert load("g", set=[INDUCTIVE]).graphs[0].arrival.tolist() == [0] * 20 + [1] * 10 + [2] * 10


def test_inductive_needs_ood_nodes():
    with pytest.raises(UsageError, match="has none"):
        own(INDUCTIVE, domain=None)


def test_an_arrival_that_contradicts_the_split_is_refused():
    dataset = own(INDUCTIVE, year=YEARS)
    with pytest.raises(UsageError, match="ood_val split must have the arrival 1"):
        check_dataset(replace(dataset, graphs=(replace(dataset.graphs[0], arrival=np.zeros(200, int)),)), "g")


def test_arrival_is_in_the_fingerprint_and_groups_and_notes_are_not():
    plain = own(year=YEARS)
    assert fingerprint(own(INDUCTIVE, year=YEARS)) != fingerprint(plain)
    assert fingerprint(replace(plain, graphs=(replace(plain.graphs[0], group=None),), notes=())) == fingerprint(plain)


def test_induced_and_join_carry_arrival_and_groups():
    (graph,) = own(INDUCTIVE, year=YEARS).graphs
    late = induced(replace(graph, is_target=True), YEARS >= 2007)
    both = join([NodeData(**small_fields(10)), late])
    assert (late.is_target, both.is_target) == (True, False)
    assert both.arrival.tolist() == [0] * 10 + [1] * 20 + [2] * 40
    assert both.group.tolist() == [""] * 30 + ["2008"] * 20 + ["2009"] * 20


def test_export_keeps_arrival_groups_and_notes_until_the_split_is_made_anew():
    dataset = own(INDUCTIVE, *held_out(2006, "2007,2008"), year=YEARS, arrival=YEARS * 2, group=YEARS * 3)
    export_npz(dataset, Path("out.npz"))
    again = load("out.npz")
    assert (fingerprint(again), again.notes) == (fingerprint(dataset), dataset.notes) and dataset.notes
    np.testing.assert_array_equal(again.graphs[0].group, dataset.graphs[0].group)
    np.testing.assert_array_equal(again.graphs[0].columns["arrival"], YEARS * 2)
    anew = load("out.npz", shift_type="no_shift")
    assert (anew.graphs[0].arrival, anew.graphs[0].group) == (None, None)
    assert anew.notes == ("In graph.npz, not used: arrival, group.",)


def days(start, count):
    return np.datetime64(start) + np.arange(count)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([2021.0, 2020.0, 2021.0]), {"2020": 1, "2021": 2}),
        (np.array([0.12341, 0.12349]), {"0.1234": 1, "0.1235": 1}),
        (np.arange(100), {f"{low} to {low + 19}": 20 for low in range(0, 100, 20)}),
        (np.concatenate([np.zeros(80, int), np.arange(1, 21)]), {"0": 80, "1 to 20": 20}),
        (days("2020-01-01", 1096), {"2020": 366, "2021": 365, "2022": 365}),
        (days("2020-12-01", 90), {"2020-12": 31, "2021-01": 31, "2021-02": 28}),
        (days("2020-12-01", 2), {"2020-12-01": 1, "2020-12-02": 1}),
        (np.array(list("abcdefghijkabcdefghijkxyz")), {**dict.fromkeys("abcdefghijk", 2), "3 others": 3}),
    ],
)
def test_group_names(values, expected):
    assert pd.Series(group_names(values, np.ones(len(values), bool))).value_counts().to_dict() == expected


def test_groups_are_the_test_nodes_domain_values():
    (graph,) = own(year=YEARS).graphs
    assert graph.group.tolist() == [str(year) if year >= 2008 else "" for year in YEARS]
    assert own(domain=None, fields=good_masks(200)).graphs[0].group is None


def test_any_data_set_takes_any_metric_that_is_defined():
    assert load("SpuriousSBM", metric="roc_auc", set=["dataset.nodes=200"]).metric == "roc_auc"
    y = np.where(YEARS >= 2008, 1, np.arange(200) % 3)
    for metric in ("roc_auc", "average_precision"):
        with pytest.raises(UsageError, match="ood_test split holds one class only"):
            own(f"dataset.metric={metric}", year=YEARS, fields={"y": y})
