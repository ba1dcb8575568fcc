import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from good_backbones.data.cache import cache_folder, cached_arrays


class Source:
    def __init__(self, path):
        self.path, self.parses = path, 0
        path.write_text("1 2")

    def parse(self):
        self.parses += 1
        return {"values": np.loadtxt(self.path)}

    def read(self, *_):
        return cached_arrays("numbers", [self.path], self.parse)["values"].tolist()


@pytest.fixture
def source(tmp_path):
    return Source(tmp_path / "numbers.txt")


def test_parallel_readers_parse_once(source):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(source.read, range(8))) == [[1, 2]] * 8
    assert source.parses == 1


def test_the_key_is_the_content(source):
    source.read()
    stat = source.path.stat()
    source.path.write_text("1 3")
    os.utime(source.path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert source.read() == [1, 3]
    source.path = source.path.rename("moved.txt")
    assert (source.read(), source.parses) == ([1, 3], 2)


@pytest.mark.parametrize("kept", [0, 100])
def test_a_damaged_entry_is_made_again(source, kept):
    source.read()
    (entry,) = cache_folder().rglob("*.npz")
    entry.write_bytes(entry.read_bytes()[:kept])
    assert (source.read(), source.read(), source.parses) == ([1, 2], [1, 2], 2)


def test_an_unwritable_cache_only_warns(source, monkeypatch, caplog):
    monkeypatch.setenv("GOODB_CACHE", str(source.path / "inside a file"))
    assert source.read() == [1, 2]
    assert "GOODB_CACHE" in caplog.text


def test_arrays_come_back_as_they_were_parsed(monkeypatch):
    monkeypatch.setenv("GOODB_MEMORY_GB", "1e-6")
    for _ in range(2):
        large = cached_arrays("large", [], lambda: {"x": np.eye(30)})["x"]
        assert large.flags.writeable and np.array_equal(large, np.eye(30))
        assert cached_arrays("objects", [], lambda: {"x": np.array([1, None])})["x"].tolist() == [1, None]
