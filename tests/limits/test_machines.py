"""Full disks, read-only installs, narrow encodings and forks."""

import errno
import io
import multiprocessing
import os
import runpy
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import good_backbones
from good_backbones import UsageError
from good_backbones.cli import COMMANDS, invoke
from good_backbones.data.cache import cached_arrays
from good_backbones.files import atomic_path, explaining_write_errors, write_text
from good_backbones.ops import compiling, forks
from support.studies import write_runs

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@contextmanager
def files_up_to(size):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@on_linux
@pytest.mark.parametrize(
    "write", [lambda path: path.write_bytes(bytes(9999)), lambda path: save_file({"w": torch.zeros(9999)}, path)]
)
def test_a_write_without_room_names_the_file_and_keeps_the_old_one(write):
    write_text(path := Path("run", "weights"), "old")
    with pytest.raises(UsageError, match=r"Cannot write run/weights: .*Free some space"):  # noqa: SIM117
        with files_up_to(1000), atomic_path(path) as temporary:
            write(temporary)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_a_full_disk_ends_a_command_with_the_remedy_and_only_warns_for_a_cache(code, monkeypatch, capsys, caplog):
    def fail(_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fail)
    assert invoke(["run", "--offline", "--max_epoch", "1", "--set", "dataset.nodes=300"]) == 2
    assert f"config.yaml: {os.strerror(code)}. Free some space" in capsys.readouterr().err
    assert cached_arrays("a", [], lambda: {"x": np.ones(1)})["x"] == 1
    assert "Set GOODB_CACHE" in caplog.text


def test_other_errors_pass_unchanged():
    with pytest.raises(FileNotFoundError), explaining_write_errors(Path("a")):
        Path("absent").read_text()


def test_kernels_work_without_a_writable_folder(monkeypatch):
    """A file in each folder's place stops even root."""
    for name in ("__pycache__", "home"):
        Path(name).touch()
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(Path("home").resolve()))
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    copy = runpy.run_path(shutil.copy(compiling.__file__, Path.cwd()), run_name="read_only")
    assert copy["split_mix"](0, 1) >> 33 == 0xE220A8397B1DCDAF >> 33  # SplitMix64's published first value


def printed_as(encoding, monkeypatch, *words):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    assert invoke(words) == 0
    stream.seek(0)
    return stream.read()


@pytest.mark.parametrize("encoding", ["cp1252", "cp437"])
@pytest.mark.parametrize("words", ["list", "--help", *(f"{command} --help" for command in COMMANDS)])
def test_lists_and_help_are_readable_in_a_narrow_encoding(encoding, words, monkeypatch):
    text = printed_as(encoding, monkeypatch, *words.split())
    assert len(text) > 100 and "\\u" not in text


@pytest.mark.parametrize("kind", ["text", "markdown", "csv"])
def test_names_that_an_encoding_lacks_stay_distinct(kind, monkeypatch):
    for name in ("λNet", "图"):
        write_runs("out", name, {1: 0.5, 2: 0.6})
    text = printed_as("cp1252", monkeypatch, "report", "out", "--format", kind)
    assert "lambdaNet" in text and "\\u56fe" in text and "\\u25" not in text


def history(threads, out):
    result = good_backbones.run(max_epoch=3, threads=threads, out=out, device="cpu", set={"dataset.nodes": 1500})
    return Path(result.runs[0].dir, "history.jsonl").read_text()


def in_a_fork(function, *arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function, arguments).get(timeout=240)


@on_linux
@pytest.mark.parametrize("threads", [1, 2])
def test_a_forked_worker_repeats_its_parents_run(threads):
    expected = history(threads, "parent")
    try:
        assert in_a_fork(history, threads, "child") == expected
    except UsageError:
        assert threads > 1 and not forks._could_stop_threads
    assert history(threads, "again") == expected


def threads_after_fork():
    with pytest.raises(UsageError, match="spawn"):
        forks.check_threads(2)
    return torch.get_num_threads()


@on_linux
def test_a_fork_keeps_to_one_thread_where_openmp_cannot_stop_its_own(monkeypatch):
    if not forks.ThreadpoolController().select(prefix="libgomp").info():
        pytest.skip("needs GNU OpenMP")
    monkeypatch.setattr(forks, "ctypes", type("OldLibraries", (), {"CDLL": staticmethod(str)}))
    assert in_a_fork(threads_after_fork) == 1
    forks.check_threads(2)
