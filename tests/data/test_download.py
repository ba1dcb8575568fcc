import hashlib
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock, create_autospec

import gdown
import pytest

from good_backbones import UsageError
from good_backbones.cli import invoke
from good_backbones.data.formats import download
from good_backbones.data.formats.download import Archive, fetch_file, fetch_member
from good_backbones_plugins.datasets import hashes, planetoid, twitch
from support.data_files import load, loopback_server, reply, twitch_files, with_parents, write_planetoid, zipped

BODY = b"0,1\n" * 50_000
HTML = b"\n <!DOCTYPE html><html><title>Quota exceeded</title></html>"
FILES = {"top/a.csv": b"1,2\n", "top/b.csv": BODY}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "sleep", Mock())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with loopback_server() as running:
        yield running


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data" / "set"


def archive_at(url):
    return Archive(url, "set.zip", {f"raw/{name}": [name] for name in ("a.csv", "b.csv")})


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_a_file_is_fetched_once_with_progress(server, folder, caplog, monkeypatch):
    monkeypatch.setattr(download, "_SECONDS_BETWEEN_REPORTS", 0)
    caplog.set_level(logging.INFO, "good_backbones")
    server.replies["/e"] = [reply(BODY)]
    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(lambda _: fetch_file(f"{server.url}/e", folder / "e.csv", False), range(4)))
    assert [path.read_bytes() for path in paths] == [BODY] * 4
    assert (server.requests, files_in(folder)) == (["/e"], ["e.csv"])
    assert "e.csv: 0.1 of 0.2 MB" in caplog.text


@pytest.mark.parametrize("as_archive", [False, True])
@pytest.mark.parametrize(
    ("answer", "reason", "attempts"),
    [
        pytest.param(reply(b"no", 403), "403", 1, id="403"),
        pytest.param(reply(b"no", 404), "404", 1, id="404"),
        pytest.param(reply(b"no", 503), "503", 3, id="503"),
        pytest.param(reply(BODY[:999], length=len(BODY)), "cut", 3, id="cut"),
        pytest.param(reply(b""), "empty", 3, id="empty"),
        pytest.param(reply(HTML), "HTML", 1, id="html"),
        pytest.param(reply(b"version https://git-lfs.github.com/spec/v1\n"), "LFS", 1, id="lfs"),
        pytest.param(reply(zipped(FILES)[:999], length=None), "truncated", 3, id="truncated"),
    ],
)
def test_a_failure_says_what_to_do_and_leaves_nothing(server, folder, answer, reason, attempts, as_archive):
    server.replies["/e"], url = [answer], f"{server.url}/e"
    with pytest.raises(UsageError, match=reason) as error:
        if as_archive:
            fetch_member(archive_at(url), folder, "raw/a.csv", False)
        else:
            fetch_file(url, folder / "set.zip", False)
    assert f"Download {url} and put it in {folder} as set.zip." in str(error.value)
    assert (len(server.requests), files_in(folder)) == (attempts, [])


def test_a_passing_failure_is_retried(server, folder):
    server.replies["/e"] = [reply(status=500), reply(BODY[:9], length=len(BODY)), reply(BODY)]
    assert fetch_file(f"{server.url}/e", folder / "e.csv", False).read_bytes() == BODY


def test_a_download_with_another_hash_is_not_kept(server, folder):
    right, edited = hashlib.sha256(BODY).hexdigest(), BODY.replace(b"1", b"2", 1)
    server.replies["/e"] = [reply(edited), reply(BODY)]
    server.replies["/z"] = [reply(zipped({**FILES, "top/b.csv": edited})), reply(zipped(FILES))]
    archive = replace(archive_at(f"{server.url}/z"), sha256={"raw/b.csv": right})
    fetches = (
        lambda: fetch_file(f"{server.url}/e", folder / "e.csv", False, sha256=right),
        lambda: fetch_member(archive, folder, "raw/b.csv", False),
    )
    for fetch in fetches:
        with pytest.raises(UsageError, match=f"SHA-256 is {hashlib.sha256(edited).hexdigest()}, not {right}"):
            fetch()
    assert files_in(folder) == []
    assert [fetch().read_bytes() for fetch in fetches] == [BODY, BODY]


def test_offline_makes_no_request(server, folder):
    with pytest.raises(UsageError, match="--offline"):
        fetch_file(f"{server.url}/e", folder / "e.csv", True)
    with pytest.raises(UsageError, match="--offline"):
        fetch_member(archive_at(f"{server.url}/e"), folder, "raw/a.csv", True)
    assert not server.requests and not folder.exists()


def test_an_archive_gives_only_its_listed_members_and_replaces_nothing(server, folder, tmp_path):
    outside = {"../escaped.csv": b"1", str(tmp_path / "absolute.csv"): b"1", "top/other.csv": b"1"}
    server.replies["/z"] = [reply(zipped({"../../a.csv": b"1,2\n", "top/b.csv": BODY, **outside}))]
    with_parents(folder / "raw/b.csv").write_text("mine")
    assert fetch_member(archive_at(f"{server.url}/z"), folder, "raw/a.csv", False).read_bytes() == b"1,2\n"
    assert sorted(tmp_path.rglob("*.csv")) == [folder / "raw/a.csv", folder / "raw/b.csv"]
    assert (folder / "raw/b.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        pytest.param(zipped(FILES).replace(b"0,1\n0,1", b"0,1\n0,2", 1), "damaged", id="checksum"),
        pytest.param(zipped({"top/b.csv": BODY}), "holds no a.csv", id="lacking"),
        pytest.param(zipped({**FILES, "top/b.csv": b""}), "b.csv is unusable", id="empty member"),
    ],
)
def test_nothing_is_unpacked_from_a_bad_archive(server, folder, content, reason):
    server.replies["/z"] = [reply(content)]
    with pytest.raises(UsageError, match=reason):
        fetch_member(archive_at(f"{server.url}/z"), folder, "raw/a.csv", False)
    assert files_in(folder) == []


def test_an_archive_placed_by_hand_is_unpacked_offline(server, folder):
    with_parents(folder / "set.zip").write_bytes(zipped(FILES))
    assert fetch_member(archive_at(server.url), folder, "raw/b.csv", True).read_bytes() == BODY
    assert files_in(folder) == ["raw/a.csv", "raw/b.csv", "set.zip"]


def test_a_page_saved_by_hand_is_recognised_and_kept(server, folder):
    with_parents(folder / "e.csv").write_bytes(HTML)
    with pytest.raises(UsageError, match=r"e\.csv: it is an HTML page"):
        fetch_file(server.url, folder / "e.csv", False)
    assert (folder / "e.csv").read_bytes() == HTML


def test_a_folder_that_cannot_be_made_is_explained(server, folder):
    with_parents(folder).write_text("a file in the way")
    with pytest.raises(UsageError, match="writable --dataset_root"):
        fetch_file(server.url, folder / "e.csv", False)


def test_google_drive_is_asked_by_id(folder, monkeypatch):
    stand_in = create_autospec(gdown.download)
    monkeypatch.setattr(gdown, "download", stand_in)
    monkeypatch.setattr(download, "sleep", Mock())
    archive = archive_at(f"{download.DRIVE}abc")
    stand_in.side_effect = gdown.exceptions.FileURLRetrievalError("Too many users")
    with pytest.raises(UsageError, match=r"Google Drive.*Too many users.*\n.*id=abc"):
        fetch_member(archive, folder, "raw/a.csv", False)
    stand_in.side_effect = lambda **given: Path(given["output"]).write_bytes(zipped(FILES))
    assert fetch_member(archive, folder, "raw/a.csv", False).read_bytes() == b"1,2\n"
    assert stand_in.call_args.kwargs["id"] == "abc"


def test_gdown_is_retried_after_a_cut_and_after_a_silence(server, folder, monkeypatch):
    server.replies["/e"] = [reply(BODY[:999], length=len(BODY)), reply(BODY)]
    real = gdown.download
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = iter([f"{server.url}/e", f"http://127.0.0.1:{silent.getsockname()[1]}/e", f"{server.url}/e"])

        def from_loopback(id, timeout, **rest):
            url = next(urls)
            return real(url, timeout=timeout if url.startswith(server.url) else timeout / 300, **rest)

        monkeypatch.setattr(gdown, "download", from_loopback)
        assert fetch_file(f"{download.DRIVE}abc", folder / "e.csv", False).read_bytes() == BODY
    assert (server.requests, files_in(folder)) == (["/e", "/e"], ["e.csv"])


def test_download_command(server, folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(planetoid, "URL", server.url)
    command = ["data", "download", "--dataset", "cora", "--dataset-root", str(folder)]
    assert invoke(command) == 2
    assert f"{server.url}/ind.cora.x" in capsys.readouterr().err
    write_planetoid(tmp_path / "served")
    server.replies = {f"/{path.name}": [reply(path.read_bytes())] for path in tmp_path.rglob("ind.*")}
    for path in tmp_path.rglob("ind.*"):
        monkeypatch.setitem(
            hashes.SHA256, f"Planetoid/Cora/raw/{path.name}", hashlib.sha256(path.read_bytes()).hexdigest()
        )
    server.replies["/ind.cora.x"].insert(0, reply(server.replies["/ind.cora.x"][0][1][:-9], length=None))
    assert (invoke(command), files_in(folder)) == (2, [])
    assert "cut short" in capsys.readouterr().err
    assert invoke(command) == 0
    assert files_in(folder) == files_in(tmp_path / "served")


def test_twitch_is_downloaded_on_first_use(server, folder, monkeypatch):
    server.replies["/z"] = [reply(zipped({f"twitch/{name}": text for name, text in twitch_files(".json").items()}))]
    monkeypatch.setattr(twitch, "ARCHIVE", replace(twitch.ARCHIVE, url=f"{server.url}/z"))
    assert len(load("TwitchE", folder, offline=False).graphs) == 7
    assert (server.requests, files_in(folder / "twitch")) == (["/z"], sorted(twitch_files()))
