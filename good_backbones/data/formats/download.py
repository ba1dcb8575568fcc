"""Fetch the files that a data set lacks. A file appears whole and checked, or not at all."""

import hashlib
import logging
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic, sleep

from ...errors import DataAbsent, UsageError
from ...files import atomic_path
from ..cache import one_at_a_time, with_content

log = logging.getLogger(__name__)

DRIVE = "https://drive.google.com/uc?id="
RETRIES = 2
_TIMEOUT = 30
_SECONDS_BETWEEN_REPORTS = 2
_WORTH_RETRYING = (408, 429)


class _Unusable(Exception):
    """Says what is wrong with a response or a file."""


class _MayPass(_Unusable):
    """Another attempt may succeed."""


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
                with _scratch(path.parent) as scratch, atomic_path(path) as temporary:
                    _download(url, scratch / path.name).replace(temporary)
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
            with _scratch(folder) as scratch:
                _unpack(_download(archive.url, scratch / archive.name), archive, folder, member, archive.sha256)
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
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UsageError(f"{failure}: the archive is truncated or damaged ({error}).\n{remedy}") from error
    except OSError as error:
        raise UsageError(f"{failure}: {error}.\n{remedy} Or give a writable --dataset_root.") from error


def _checked(path: Path) -> Path:
    try:
        _check_content(path)
    except (_Unusable, OSError) as error:
        raise UsageError(f"Cannot use {path}: {error}. Replace it, or delete it to have it downloaded.") from error
    return path


def _check_content(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start:
        raise _MayPass("it is empty")
    if start.startswith(b"<"):  # none of the formats read here starts so
        raise _Unusable("it is an HTML page in place of the data")
    if start.startswith(b"version https://git-lfs"):
        raise _Unusable("it is a Git LFS pointer in place of the data")
    if (path.suffix in (".zip", ".npz") or start.startswith(b"PK\x03\x04")) and not zipfile.is_zipfile(path):
        raise _MayPass("the archive is truncated or damaged")


def _check_readable(path: Path, read: Callable[[Path], object] | None) -> None:
    try:
        if read is not None:
            read(path)
    except UsageError as error:
        raise _Unusable("it is cut short or not in the expected format") from error


def _check_hash(path: Path, expected: str | None) -> None:
    if expected is not None and (found := with_content(hashlib.sha256(), path).hexdigest()) != expected.lower():
        raise _Unusable(f"it is not the published file (its SHA-256 is {found}, not {expected})")


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """On the disk of `folder`. It also catches the partial file that gdown leaves behind when it fails."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=folder) as scratch:
        yield Path(scratch)


def _download(url: str, path: Path, attempt: int = 1) -> Path:
    log.info("Downloading %s from %s", path.name, url)
    try:
        (_from_drive if url.startswith(DRIVE) else _from_web)(url, path)
        _check_content(path)
    except _MayPass:
        if attempt > RETRIES:
            raise
        path.unlink(missing_ok=True)
        sleep(attempt)
        return _download(url, path, attempt + 1)
    return path


def _from_web(url: str, path: Path) -> None:
    """Progress goes in lines, which also suit the log of a cluster job."""
    import requests

    headers, reported = {"Accept-Encoding": "identity"}, monotonic()  # so the announced length is the file's own
    try:
        with requests.get(url, stream=True, timeout=_TIMEOUT, headers=headers) as response, path.open("wb") as file:
            if not response.ok:
                may_pass = response.status_code >= 500 or response.status_code in _WORTH_RETRYING
                answer = f"the server answered {response.status_code} {response.reason}"
                raise (_MayPass if may_pass else _Unusable)(answer)
            total = int(response.headers.get("Content-Length", 0))
            for chunk in response.iter_content(2**16):
                file.write(chunk)
                if monotonic() - reported >= _SECONDS_BETWEEN_REPORTS:
                    reported = monotonic()
                    log.info("%s: %.1f%s MB", path.name, file.tell() / 1e6, f" of {total / 1e6:.1f}" if total else "")
    except requests.RequestException as error:
        raise _MayPass(f"the connection failed or was cut ({type(error).__name__})") from error
    if (size := path.stat().st_size) < total:
        raise _MayPass(f"the connection was cut after {size} of {total} bytes")


def _from_drive(url: str, path: Path) -> None:
    import gdown
    from requests import RequestException

    try:
        gdown.download(id=url.removeprefix(DRIVE), output=str(path), use_cookies=False, timeout=_TIMEOUT)
    except (gdown.exceptions.DownloadError, RequestException) as error:
        reason = " ".join(str(error).split())[:200].rstrip(".")
        raise _MayPass(f"Google Drive did not give it ({reason})") from error


def _unpack(path: Path, archive: Archive, folder: Path, needed: str, hashes: Mapping[str, str]) -> None:
    """All the missing members or none. The archive's own paths never decide where a file goes."""
    with _scratch(folder) as scratch, zipfile.ZipFile(path) as opened:
        found = {
            member: name
            for member, endings in archive.members.items()
            for name in sorted(opened.namelist())
            if f"/{name}".endswith(tuple(f"/{ending}" for ending in endings)) and not (folder / member).exists()
        }
        if needed not in found and not (folder / needed).exists():
            raise _Unusable(f"the archive holds no {archive.members[needed][0]}")
        for member, name in found.items():
            (scratch / member).parent.mkdir(parents=True, exist_ok=True)
            with opened.open(name) as packed, (scratch / member).open("wb") as file:
                shutil.copyfileobj(packed, file)
            try:
                _check_content(scratch / member)
                _check_hash(scratch / member, hashes.get(member))
            except _Unusable as error:
                raise _Unusable(f"its member {name} is unusable: {error}") from error
        for member in found:
            (folder / member).parent.mkdir(parents=True, exist_ok=True)
            (scratch / member).replace(folder / member)
