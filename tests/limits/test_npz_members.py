import zipfile
from pathlib import Path

import numpy as np
import pytest

from good_backbones.data.formats.npz import read_npz
from support.memory import memory_cap
from support.studies import as_json

NODES = 200


def write_graph(name, shape, dtype):
    """With a further member of 200 MB."""
    rng = np.random.default_rng(0)
    graph = {"x": rng.random((NODES, 3)), "edge_index": rng.integers(NODES, size=(2, 500)), "y": np.arange(NODES) % 2}
    np.savez("g.npz", **graph, year=np.arange(NODES)[:, None] // 20, site=np.array(["a", "b"] * 100))
    with (
        zipfile.ZipFile("g.npz", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(f"{name}.npy", "w") as member,
    ):
        np.lib.format.write_array_header_1_0(member, {"descr": dtype, "fortran_order": False, "shape": shape})
        for _ in range(200):
            member.write(bytes(10**6))
    return Path("g.npz")


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("embeddings", (NODES, 250_000), "<f4"),
        ("edge_attr", (500, 100_000), "<f4"),
        ("attr_matrix", (NODES, 250_000), "<f4"),
        ("texts", (NODES,), "<U250000"),
    ],
)
def test_an_unused_member_is_not_loaded(name, shape, dtype, caplog):
    path = write_graph(name, shape, dtype)
    with memory_cap(100):
        (graph,) = read_npz(path).graphs
    assert {key: values[-1] for key, values in graph.columns.items()} == {"year": 9, "site": "b"}
    assert ("edge_attr is not used" in caplog.text) == (name == "edge_attr")


def test_a_domain_can_still_name_a_column(capsys):
    path = write_graph("extra", (50_000_000,), "<f4")
    assert "year" in str(as_json(capsys, "data", "describe", "--dataset", path, "--domain", "year"))
