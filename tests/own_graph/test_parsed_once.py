"""The cache of large tables."""

import os
from dataclasses import fields

import numpy as np
import pytest

from good_backbones.data import cache
from good_backbones.data.own import read_own_graph, tabular
from good_backbones.memory import cache_folder
from support.own_graph import edge_rows, identity, node_rows, save, with_cell, with_column


@pytest.fixture
def parses(monkeypatch):
    """Every table is large. The list grows with each parse."""
    calls, parse = [], tabular.open_tables
    monkeypatch.setenv("GOODB_MEMORY_GB", "1e-5")
    monkeypatch.setattr(tabular, "open_tables", lambda *given: calls.append(given) or parse(*given))
    return calls


def entries():
    return list(cache_folder().glob("derived/*/*.npz"))


def test_a_small_table_is_not_cached():
    read_own_graph(save())
    assert not cache_folder().exists()


@pytest.mark.parametrize("options", [{}, {"domain": "day"}, {"domain": "region", "directed": True}])
def test_the_cached_data_set_is_the_parsed_one(options, request):
    folder = save(edges=with_column(edge_rows(), "weight", ["2"]))
    expected = read_own_graph(folder, **options)
    parses = request.getfixturevalue("parses")
    for _ in range(2):
        data = read_own_graph(folder, **options)
        assert isinstance(data.graphs[0].x, np.memmap) and identity(data) == identity(expected)
        assert {**vars(data), "graphs": None} == {**vars(expected), "graphs": None}
        for field in fields(data.graphs[0]):
            found, one = (getattr(one.graphs[0], field.name) for one in (data, expected))
            np.testing.assert_equal(found, one)
            assert getattr(found, "dtype", None) == getattr(one, "dtype", None)
    assert len(parses) == 1 and {file.name for file in folder.iterdir()} == {"edges.csv", "nodes.csv"}


def test_messages_are_repeated_even_if_the_first_reader_hid_them(parses, caplog):
    folder = save(with_cell(node_rows(), 0, "label", "antt"))
    read_own_graph(folder)
    assert caplog.text.count("Is it misspelt?") == 1 and "Columns read as" not in caplog.text
    caplog.clear()
    caplog.set_level("INFO")
    read_own_graph(folder)
    assert caplog.text.count("Is it misspelt?") == 1 and "Columns read as" in caplog.text and len(parses) == 1


def test_an_edit_that_keeps_size_and_time_is_seen(parses):
    folder = save(with_cell(node_rows(), 0, "score", "1.00"))
    first, before = read_own_graph(folder), (folder / "nodes.csv").stat()
    save(with_cell(node_rows(), 0, "score", "2.00"))
    os.utime(folder / "nodes.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert identity(read_own_graph(folder)) != identity(first) and len(entries()) == 1


def test_an_edit_during_the_parse_is_not_kept(parses, monkeypatch):
    folder, parse = save(), tabular.open_tables
    monkeypatch.setattr(tabular, "open_tables", lambda *given: save(edges=edge_rows()[1:]) and parse(*given))
    read_own_graph(folder)
    assert not entries()


def test_options_and_encodings_have_entries_of_their_own_up_to_a_limit(parses):
    folder = save()
    found = [read_own_graph(folder, split_seed=seed) for seed in range(cache.VARIANTS_KEPT + 2)]
    assert len({identity(data)[0] for data in found}) == len(found) and len(entries()) == cache.VARIANTS_KEPT
    assert read_own_graph(folder, ignore_columns="price").num_features == found[0].num_features - 1
    parses.clear()
    for data in found[:2] * 2:
        assert np.array_equal(read_own_graph(folder, data.encoding).graphs[0].x, data.graphs[0].x)
    assert len(parses) == 2


def test_new_nodes_are_joined_to_the_graph_at_hand(parses):
    known = save()
    encoding = read_own_graph(known).encoding
    new = save(with_cell(node_rows()[:30], 0, "id", "new")[:1], [{"source": "new", "target": "n9"}] * 99, "new")
    for seed in (1, 2):
        data = read_own_graph(new, encoding, lambda seed=seed: read_own_graph(known, split_seed=seed).graphs[0])
        assert np.array_equal(data.graphs[0].x[:-1], read_own_graph(known, split_seed=seed).graphs[0].x)


def test_a_damaged_or_unwritable_cache_is_passed_over(parses, monkeypatch, caplog):
    folder = save()
    expected = identity(read_own_graph(folder))
    entries()[0].write_bytes(b"damaged")
    assert identity(read_own_graph(folder)) == identity(read_own_graph(folder)) == expected and len(parses) == 2
    monkeypatch.setenv("GOODB_CACHE", str(entries()[0]))
    assert identity(read_own_graph(folder)) == expected and len(parses) == 3
    assert "Cannot cache in" in caplog.text
