"""Fetch the files that a data set lacks. A file appears whole and checked, or not at all."""

import logging
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import DataAbsent, UsageError
from ..files import atomic_path
from .cache import one_at_a_time

log = logging.getLogger(__name__)

DRIVE = "https://drive.google.com/uc?id="
RETRIES = 2
_TIMEOUT = 30
_SECONDS_BETWEEN_REPORTS = 2
_WORTH_RETRYING = (408, 429)


class _Unusable(Exception):
    """Says what is wrong with a response or a file."""


class _MayPass(_Unusable, ValueError):
    """Pooch tries again after a `ValueError`."""


@dataclass(frozen=True)
class Archive:
    """A zip file on the web."""

    url: str
    name: str
    members: Mapping[str, Sequence[str]]
    """For each file to unpack, by its path in the data set's folder, what its path in the archive may end with."""
    sha256: Mapping[str, str] = field(default_factory=dict)
    """The hashes that a download's files must have, under the keys of `members`."""


def fetch_file(
    url: str, path: Path, offline: bool, read: Callable[[Path], object] | None = None, sha256: str | None = None
) -> Path:
    """`path`, downloaded from `url` if it is missing. A download that `read` or `sha256` refuses is not kept."""
    if not path.exists():
        remedy = f"Download {url} and put it in {path.parent} as {path.name}."
        _refuse_offline(offline, path, remedy)
        with _explained(f"Cannot download {path.name}", remedy), one_at_a_time(str(path)):
            if not path.exists():
                with atomic_path(path) as temporary:
                    _download(url, temporary, path.name)
                    if read is not None:
                        _check_readable(temporary, read)
                    _check_hash(temporary, sha256)
    return _checked(path)


def fetch_member(archive: Archive, folder: Path, member: str, offline: bool) -> Path:
    """`folder / member`. If it is missing, the archive is unpacked: the one in `folder`, or else a download."""
    path, by_hand = folder / member, folder / archive.name
    if path.exists():
        return _checked(path)
    remedy = f"Download {archive.url} and put it in {folder} as {archive.name}."
    if by_hand.exists():
        with _explained(f"Cannot unpack {by_hand}", remedy):
            _check_content(by_hand)
            _unpack(by_hand, archive, folder, member, {})
        return path
    _refuse_offline(offline, path, remedy)
    with _explained(f"Cannot download {archive.name}", remedy), one_at_a_time(str(by_hand)):
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".partial", dir=folder) as scratch:
                _download(archive.url, Path(scratch, archive.name), archive.name)
                _unpack(Path(scratch, archive.name), archive, folder, member, archive.sha256)
    return path


def _refuse_offline(offline: bool, path: Path, remedy: str) -> None:
    if offline:
        raise DataAbsent(f"{path} is missing, and --offline forbids a download.\n{remedy} Or check --dataset_root.")


@contextmanager
def _explained(failure: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except _Unusable as error:
        raise UsageError(f"{failure}: {error}.\n{remedy}") from error
    except OSError as error:
        raise UsageError(f"{failure}: {error}.\n{remedy} Or give a writable --dataset_root.") from error


def _checked(path: Path) -> Path:
    try:
        _check_content(path)
    except (_Unusable, OSError) as error:
        raise UsageError(f"Cannot use {path}: {error}. Replace it, or delete it to have it downloaded.") from error
    return path


def _check_content(path: Path, suffix: str = "") -> None:
    with path.open("rb") as file:
        start = file.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start:
        raise _MayPass("it is empty")
    if start.startswith(b"<"):  # none of the formats read here starts so
        raise _Unusable("it is an HTML page in place of the data")
    if start.startswith(b"version https://git-lfs"):
        raise _Unusable("it is a Git LFS pointer in place of the data")
    if ((suffix or path.suffix) in (".zip", ".npz") or start.startswith(b"PK\x03\x04")) and not zipfile.is_zipfile(
        path
    ):
        raise _MayPass("the archive is truncated or damaged")


def _check_readable(path: Path, read: Callable[[Path], object]) -> None:
    try:
        read(path)
    except UsageError as error:
        raise _Unusable("it is cut short or not in the expected format") from error


def _check_hash(path: Path, expected: str | None) -> None:
    import pooch

    if expected is not None and (found := pooch.file_hash(str(path))) != expected.lower():
        raise _Unusable(f"it is not the published file (its SHA-256 is {found}, not {expected})")


def _download(url: str, path: Path, name: str) -> None:
    import pooch

    def attempt(url: str, output: str, _: object) -> None:
        log.info("Downloading %s from %s", name, url)
        Path(output).unlink()  # as pooch has made it, only its owner could read it
        if url.startswith(DRIVE):
            _from_drive(url, output)
        else:
            _from_web(url, Path(output), name)
        _check_content(Path(output), Path(name).suffix)

    # In a folder of its own, since gdown leaves a partial file behind when it fails.
    with tempfile.TemporaryDirectory(prefix=".partial", dir=path.parent) as scratch, _quiet_pooch():
        source = pooch.Pooch(Path(scratch), "", {name: None}, {name: url}, retry_if_failed=RETRIES)
        Path(source.fetch(name, downloader=attempt)).replace(path)


@contextmanager
def _quiet_pooch() -> Iterator[None]:
    """It would print the paths of temporary files."""
    import pooch

    def drop(_: logging.LogRecord) -> bool:
        return False

    pooch.get_logger().addFilter(drop)
    try:
        yield
    finally:
        pooch.get_logger().removeFilter(drop)


def _from_web(url: str, path: Path, name: str) -> None:
    import pooch
    from requests import RequestException

    progress = _Progress(name)
    # Without compression the announced length is the file's own.
    download = pooch.HTTPDownloader(progress, 2**16, timeout=_TIMEOUT, headers={"Accept-Encoding": "identity"})
    try:
        download(url, str(path), None)
    except RequestException as error:
        if error.response is None:
            raise _MayPass(f"the connection failed or was cut ({type(error).__name__})") from error
        status = error.response.status_code
        may_pass = status >= 500 or status in _WORTH_RETRYING
        raise (_MayPass if may_pass else _Unusable)(f"the server answered {status} {error.response.reason}") from error
    if (size := path.stat().st_size) < progress.total:
        raise _MayPass(f"the connection was cut after {size} of {progress.total} bytes")


def _from_drive(url: str, output: str) -> None:
    import gdown
    from requests import RequestException

    try:
        gdown.download(id=url.removeprefix(DRIVE), output=output, use_cookies=False, timeout=_TIMEOUT)
    except (gdown.exceptions.DownloadError, RequestException) as error:
        reason = " ".join(str(error).split())[:200].rstrip(".")
        raise _MayPass(f"Google Drive did not give it ({reason})") from error


class _Progress:
    """What pooch expects of a progress bar. It writes lines, which also suit the log of a cluster job."""

    def __init__(self, name: str) -> None:
        self.name, self.total = name, 0
        self._done, self._reported = 0, time.monotonic()

    def update(self, size: int) -> None:
        self._done += size
        if time.monotonic() - self._reported >= _SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            of_total = f" of {self.total / 1e6:.1f}" if self.total else ""
            log.info("%s: %.1f%s MB", self.name, min(self._done, self.total or self._done) / 1e6, of_total)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        pass


def _unpack(path: Path, archive: Archive, folder: Path, needed: str, hashes: Mapping[str, str]) -> None:
    """Into a scratch folder first. From there, only the members that are looked for go to their fixed places."""
    import pooch

    def matching(names: Iterable[str], endings: Sequence[str]) -> list[str]:
        return [name for name in names if f"/{name}".endswith(tuple(f"/{ending}" for ending in endings))]

    with tempfile.TemporaryDirectory(prefix=".partial", dir=folder) as scratch, _quiet_pooch():
        try:
            with zipfile.ZipFile(path) as opened:
                names = opened.namelist()
            if not matching(names, archive.members[needed]):
                raise _Unusable(f"the archive holds no {archive.members[needed][0]}")
            wanted = {member: endings for member, endings in archive.members.items() if not (folder / member).exists()}
            members = matching(names, [ending for endings in wanted.values() for ending in endings])
            pooch.Unzip(members, str(Path(scratch).resolve()))(str(path), "download", None)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise _Unusable(f"the archive is truncated or damaged ({error})") from error
        unpacked = sorted(file.relative_to(scratch).as_posix() for file in Path(scratch).rglob("*"))
        found = {member: name for member, endings in wanted.items() for name in matching(unpacked, endings)}
        for member, name in found.items():
            try:
                _check_content(Path(scratch, name))
                _check_hash(Path(scratch, name), hashes.get(member))
            except _Unusable as error:
                raise _Unusable(f"its member {name} is unusable: {error}") from error
        for member, name in found.items():
            (folder / member).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).replace(folder / member)
