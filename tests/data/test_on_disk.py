"""Arrays that stay on disk give what they give in memory."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from good_backbones import NodeData, UsageError, memory
from good_backbones.api import mapped
from good_backbones.api.dataset import join
from good_backbones.config import IN_MEMORY, resolve
from good_backbones.data import cache, induced
from good_backbones.data.checks import fingerprint
from good_backbones.data.describe import describe
from good_backbones.data.formats.export import export_npz
from good_backbones.data.loading import load_dataset
from good_backbones.storage.datasets import read_dataset, write_dataset
from support.memory import memory_cap

NODES = 300


@pytest.fixture
def little_memory(monkeypatch):
    """Once it is called, arrays over 25 kB are large."""

    def begin(gigabytes=4e-4):
        monkeypatch.setenv("GOODB_MEMORY_GB", str(gigabytes))
        monkeypatch.setattr(mapped, "VALUES_PER_BLOCK", 700)

    return begin


def arrays(**changes):
    rng = np.random.default_rng(0)
    x = rng.integers(50, size=(NODES, 40)).astype(np.float32)
    x[::9, 3] = -9999
    graph = {"x": x, "edge_index": rng.integers(NODES, size=(2, 3000)), "y": np.arange(NODES) % 3}
    graph |= {"year": np.arange(NODES) // 20}
    graph |= {name: change(graph) for name, change in changes.items()}
    return {name: value for name, value in graph.items() if value is not None}


def folder(fields, name="graph"):
    Path(name).mkdir(exist_ok=True)
    for key, value in fields.items():
        np.save(f"{name}/{key}.npy", value)
    return name


def npz(fields, save=np.savez):
    save("graph.npz", **fields)
    return "graph.npz"


def compressed(fields):
    return npz(fields, np.savez_compressed)


def load(name, **options):
    return load_dataset(resolve({"dataset": {"dataset_name": str(name), "offline": True, **options}}))


def entries():
    return sorted(memory.cache_folder().glob("derived/*/*.npz"))


def is_on_disk(graph):
    return all(
        isinstance(one, np.memmap) and one.mode == "r" and one.flags.c_contiguous and one.flags.aligned
        for one in (graph.x, graph.edge_index)
    )


LAYOUTS = {
    "standard": {},
    "wide types": {"x": lambda g: g["x"].astype(float), "edge_index": lambda g: g["edge_index"].astype(float)},
    "narrow types": {"x": lambda g: g["x"].astype(np.int16), "edge_index": lambda g: g["edge_index"].astype(np.int32)},
    "big-endian": {"x": lambda g: g["x"].astype(">f4")},
    "Fortran": {"x": lambda g: np.asfortranarray(g["x"]), "edge_index": lambda g: np.asfortranarray(g["edge_index"])},
    "pairs": {"edges": lambda g: g["edge_index"].T.copy(), "edge_index": lambda g: None},
    "ends": {"src": lambda g: g["edge_index"][0], "dst": lambda g: g["edge_index"][1], "edge_index": lambda g: None},
    "other name": {"node_feat": lambda g: g["x"].astype(np.float16), "x": lambda g: None},
}


@pytest.mark.parametrize("save", [folder, npz, compressed])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_mapped_with_the_same_values(save, layout, little_memory):
    name = save(arrays(**LAYOUTS[layout]))
    expected, files = load(name), set(Path().glob("graph*/*"))
    assert not isinstance(expected.graphs[0].x, np.memmap) and not memory.cache_folder().exists()
    little_memory()
    for _ in range(2):
        data = load(name)
        assert is_on_disk(data.graphs[0]) and data.graphs[0].x.dtype == np.float32
        assert (fingerprint(data), data.notes) == (fingerprint(expected), expected.notes)
    assert set(Path().glob("graph*/*")) == files


@pytest.mark.parametrize(
    "options",
    [
        *({"domain": domain} for domain in ("degree", "word", "year", "popularity", "locality", "density")),
        {"domain": "year", "inductive": True},
        {"domain": "degree", "shift_type": "concept"},
        {"directed": False},
        {"repeated_edges": "sum"},
        {"directed": False, "repeated_edges": "sum"},
        {"target": "other"},
    ],
    ids=str,
)
def test_splits_and_descriptions_are_those_in_memory(options, little_memory):
    name, _ = folder(arrays()), folder(arrays(x=lambda g: g["x"] + 1), "other")
    expected = load(name, **options)
    facts = describe(expected, options.get("domain"))
    assert any("-9999" in note for note in facts["notes"]) or "target" in options
    little_memory()
    for _ in range(2):
        data = load(name, **options)
        assert all(map(is_on_disk, data.graphs)) and Path(data.graphs[0].x.filename) == Path("graph/x.npy").resolve()
        assert fingerprint(data) == fingerprint(expected)
        assert describe(data, options.get("domain")) == facts


def test_subsets_and_joins_stay_on_disk(little_memory):
    name, keep = folder(arrays()), np.arange(NODES) % 7 > 0
    sparse = NodeData(sp.eye(5, 40, dtype=np.float32, format="csr"), np.array([[0], [1]]), np.zeros(5, np.int64))
    (whole,) = load(name).graphs
    expected = [induced(whole, keep), join([whole, whole]), join([whole, sparse])]
    little_memory()
    (graph,) = load(name).graphs
    for found, one in zip([induced(graph, keep), join([graph, graph]), join([graph, sparse])], expected, strict=True):
        assert is_on_disk(found)
        assert np.array_equal(found.x, sp.csr_matrix(one.x).toarray())
        assert np.array_equal(found.edge_index, one.edge_index)
    assert induced(graph, keep & False).edge_index.shape == (2, 0)
    assert not list(memory.cache_folder().iterdir())


def test_our_own_files_are_mapped_in_place(little_memory):
    little_memory()
    data = load(folder(arrays()), domain="year")
    export_npz(data, Path("export.npz"))
    write_dataset(Path("copy.npz"), data)
    for name, read in (("export.npz", load), ("copy.npz", read_dataset)):
        again = read(Path(name))
        assert is_on_disk(again.graphs[0]) and Path(again.graphs[0].x.filename).name == name
        assert fingerprint(again) == fingerprint(data)
    assert np.array_equal(np.load("export.npz")["x"], arrays()["x"])


def test_a_callers_map_is_kept_and_an_array_in_memory_is_moved(little_memory):
    little_memory()
    fields, config = arrays(), resolve({"dataset": {"dataset_name": IN_MEMORY}})
    x = np.load(f"{folder(fields)}/x.npy", mmap_mode="r")
    assert load_dataset(config, fields | {"x": x}).graphs[0].x is x
    assert is_on_disk(load_dataset(config, fields).graphs[0])


def test_no_pass_holds_the_features():
    load(npz(arrays()))  # its imports are not what is measured
    name = folder({"edge_index": arrays()["edge_index"], "y": np.arange(50_000) % 3})
    np.lib.format.open_memmap("graph/x.npy", "w+", np.float32, (50_000, 1500))[:, 0] = np.arange(50_000)
    with memory_cap(300 + 200):  # this cap counts the map itself
        assert describe(load(name, domain="word"), "word")["features"] == 1500


def test_an_edit_replaces_the_converted_copy_and_a_removal_ends_it(little_memory):
    little_memory()
    fields = arrays(x=lambda g: g["x"].astype(float))
    load(folder(fields))
    (first,), before = entries(), Path("graph/x.npy").stat()
    np.save("graph/x.npy", fields["x"] + 1)
    os.utime("graph/x.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert np.array_equal(load("graph").graphs[0].x, fields["x"] + 1)
    assert len(entries()) == 1 and not first.exists()
    shutil.rmtree("graph")
    load(folder(fields, "other"))
    assert len(entries()) == 1


@pytest.mark.parametrize("damage", [lambda old: old[:-999], lambda old: old[:999] + b"\x55" * 8 + old[1007:]])
def test_a_damaged_copy_is_made_again(damage, little_memory):
    little_memory()
    expected = fingerprint(load(name := compressed(arrays())))
    for entry in entries():
        entry.write_bytes(damage(entry.read_bytes()))
    assert fingerprint(load(name)) == expected


def test_parallel_readers_convert_once(little_memory, caplog):
    little_memory()
    caplog.set_level("INFO")
    name = folder(arrays(x=lambda g: g["x"].astype(float)))
    with ThreadPoolExecutor(4) as pool:
        assert len({fingerprint(data) for data in pool.map(load, [name] * 4)}) == 1
    assert caplog.text.count("Copying 'x'") == 1


def test_without_a_cache_what_fits_is_loaded_and_the_rest_refused(little_memory, caplog):
    expected = fingerprint(load(name := compressed(arrays())))
    memory.cache_folder().write_text("in the way")
    little_memory()
    assert fingerprint(load(name)) == expected and "Cannot cache in" in caplog.text
    little_memory(5e-5)
    with pytest.raises(UsageError, match=r"too large for memory.*GOODB_CACHE"):
        load(name)


def test_a_full_disk_is_named(little_memory, monkeypatch, caplog):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    little_memory()
    monkeypatch.setattr(cache, "write_members", fail)
    load(compressed(arrays()))
    assert "No space left" in caplog.text and not entries()


def with_value(name, value):
    def change(graph):
        array = graph[name].astype(type(value))
        array[-1, -2] = value
        return array

    return {name: change}


@pytest.mark.parametrize(
    "changes",
    [
        *(with_value("x", value) for value in (np.nan, -1e30)),
        *(with_value("edge_index", value) for value in (NODES, -1, 0.5)),
        {"x": lambda g: g["x"].astype(complex)},
        {"y": lambda g: None},
    ],
)
def test_refusals_are_those_in_memory(changes, little_memory):
    name = folder(arrays(**changes))
    with pytest.raises(UsageError) as expected:
        load(name)
    little_memory()
    with pytest.raises(UsageError) as found:
        load(name)
    assert str(found.value) == str(expected.value)


def test_conflicting_weights_are_named_by_their_places(little_memory):
    little_memory()
    edges = np.stack([np.arange(3000) % 100, 100 + np.arange(3000) // 100])
    edges[:, -1] = edges[::-1, 1234]
    name = folder(arrays(edge_index=lambda g: edges, edge_weight=lambda g: np.arange(3000.0)))
    with pytest.raises(UsageError, match="edges 1234 and 2999 join"):
        load(name, directed=False)


@pytest.mark.parametrize(("save", "file"), [(folder, "graph/x.npy"), (npz, "graph.npz")])
def test_a_damaged_file_is_refused(save, file, little_memory):
    little_memory()
    name = save(arrays())
    Path(file).write_bytes(Path(file).read_bytes()[:-50])
    with pytest.raises(UsageError, match="damaged, cut short"):
        load(name)


def test_a_structural_domain_that_cannot_fit_is_refused_at_once(little_memory):
    little_memory(1e-4)
    with pytest.raises(UsageError, match="'density' needs the 3,000 edges in memory"):
        load(folder(arrays()), domain="density")
